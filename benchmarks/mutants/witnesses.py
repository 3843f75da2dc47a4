"""Proves that a mutant changes something, by an input that is constructed with knowledge of its fault.

No campaign ever sees these inputs. A witness is a list of calls, each a method's name and its arguments.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, islice, product
from random import Random

from .catalogue import CONTROL, Mutant
from .draws import spanned_pairs
from .patterns import compiled
from .planted import plant
from .vocabularies import Vocabulary, vocabulary

Witness = list[tuple]

_CHARACTERS = (
    " \n\r\t\f\v\x00\x08\x1c\x85\xa0\u2028\u3000\ufeff\u200b'’.,_/:@{<。saZ19²Ⅳ٣éǅʰ中々あ\u0301\u093e"
)
_CONTEXTS = ("", " ", "  ", "\n", "\t", "\r", "a", "A", "1", ".", "'", "中", "\u0301", "é")
_RUN_UNITS = ("a", "1", " ", "\n", "-", "я", "ab", "\t", "the", "=", "中", "ст", "—", "…")


def _filler(size: int) -> str:
    return ("word and " * size)[: size - 1] + "x" if size > 0 else ""


@cache
def _tokens_by_shape(name: str) -> list[list[str]]:
    """The texts of all tokens, grouped by their sequence of character classes."""
    class_of = cache(
        lambda each: each if each in " \n\r\t'’_" else unicodedata.category(each) + "*" * each.isascii()
    )
    by_shape: dict[tuple, list[str]] = {}
    for text in vocabulary(name).texts:
        classes = list(map(class_of, text))
        shape = tuple(each for place, each in enumerate(classes) if classes[place - 2 : place] != [each] * 2)
        by_shape.setdefault((shape, "一" <= text[-1:] <= "鿿"), []).append(text)
    return list(by_shape.values())


@cache
def _short_texts(name: str) -> list[str]:
    """Short mixes of characters, and in every context some tokens of each shape."""
    tokens = [text for texts in _tokens_by_shape(name) for text in dict.fromkeys((texts[0], texts[-1]))]
    ends = ("s", "t", "re", "ve", "m", "ll", "d")
    words = [
        stem + mark + case(end) + rest
        for stem, mark, end, rest in product(
            ("", "it", "IT", "I", "中"), "'’", ends, ("", "e", "E", "ing", "t")
        )
        for case in (str.lower, str.upper, str.title)
    ]
    runs = [
        a + unit * n + b
        for unit in (*_RUN_UNITS, "A")
        for n in (3, 5, 9, 17, 33, 301)
        for a, b in product(_CONTEXTS[:9], repeat=2)
    ]
    mixes = ("".join(mix) for length in (1, 2, 3) for mix in product(_CHARACTERS, repeat=length))
    placed = (
        text for context in _CONTEXTS for token in tokens for text in (context + token, token + context)
    )
    return list(dict.fromkeys(chain(words, placed, runs, mixes)))


def _split_otherwise(real: Vocabulary, old: str, new: str) -> Iterator[str]:
    """Short texts that the two patterns split differently, and then those in more contexts and beside tokens."""
    right, wrong, differing = compiled(old).findall, compiled(new).findall, []
    for text in chain(_short_texts(real.name), real.texts):
        if right(text) != wrong(text):
            differing.append(text)
            yield text
    shortest = Random(0).sample(differing, min(len(differing), 40)) + sorted(differing, key=len)[:40]
    for text, before, after in product(
        shortest, _CONTEXTS, (*_CONTEXTS, "'s", "'sa", "\n\n", "\na", "  a", "..", "11")
    ):
        yield from (each for each in [before + text + after] if right(each) != wrong(each))
    halves = {half for text in shortest[-40:] for i in range(len(text) + 1) for half in (text[:i], text[i:])}
    few = Random(0).sample(sorted(halves), min(len(halves), 24))
    tokens = [text for texts in _tokens_by_shape(real.name) for text in texts[:12]]
    for half, token in product(few, tokens):
        yield from (text for text in (half + token, token + half) if right(text) != wrong(text))


def _texts(real: Vocabulary, fault: str, given: dict) -> Iterable[str]:
    marker, size = given.get("marker", real.markers[0]), given.get("size") or 2 ** given.get("bits", 0)
    match fault:
        case "pattern":
            return _split_otherwise(real, **given)
        case "block_normalized" | "block_not_normalized":
            block = map(chr, range(given["first"], given["first"] + size))
            return (a + each + b for each in block for a, b in product(_CONTEXTS, repeat=2))
        case "marker_flag":
            disguised = (marker, marker.lower(), marker[0] + "\x01" + marker[1:], marker.replace("<", "＜"))
            return (a + each + b for each in disguised for a, b in product(_CONTEXTS, repeat=2))
        case "merge_moved" | "score_scaled":
            text = real.texts[real.tokens.index(given["token"])]
            holders = [each for each in real.texts if text in each]
            return chain(holders, (each for token in real.texts for each in (text + token, token + text)))
        case "chunks":
            place, texts = re.compile(given["place"]), chain(real.markers[:1], _short_texts(real.name))
            cuts = ((text[: m.start()], text[m.start() :]) for text in texts for m in place.finditer(text))
            harmful = islice((cut for cut in cuts if real.changes_when_cut(*cut)), 30)
            return (_filler(size - len(left)) + left + right for left, right in harmful)
        case "chunk_edge":
            left, right = spanned_pairs(real.name)[given["before"], given["after"]]
            return (_filler(size - len(left.encode()) - 1) + end + left + right for end in ".\n x")
        case "ascii_path":
            texts = _texts(real, given["slip"], given["parameters"])
            heads = (_filler(given["n"]), _filler(given["n"] - 1) + "\n")
            return (head + text for text in texts for head in heads)
        case "run_cut" | "run_truncated" | "full_run_buffer" | "run_length_wraps":
            return (
                a + unit * (size + more) for unit in _RUN_UNITS for more in (0, 1, 7) for a in ("", " ", "x")
            )
        case "full_buffer":
            return [_filler(size)]
        case "output_capped":
            return ["a " * (size + 1)]
        case "marker_window" | "marker_offset_wraps":
            return [_filler(size - 1) + marker, _filler(size) + marker]
        case "marker_count_wraps":
            return [marker * size]
    return chain(
        ("a" * length for length in range(98, 103)), _short_texts(real.name)[::7], _CHARACTERS, ["a\x01b"]
    )


def _id_lists(real: Vocabulary, fault: str, given: dict) -> Iterable[list[int]]:
    encode = real.library.encode
    match fault:
        case "wrong_entries":
            return [[given["first"]]]
        case "repeats_collapsed" | "skips_only_some":
            return ([number] * (given["most"] + 1) for number in real.library.markers.values())
        case "decode_window":
            return (encode("a") * (given["size"] - 1) + encode(each) for each in "𒀀ꙮ")
        case "token_length_wraps":
            return [[max(range(len(real.tokens)), key=lambda number: len(real.tokens[number]))]]
    texts = (" a ", "\ufeff", "\r\n", "do n't ?", "\0a", "▁Ġ ##<0x0A>\xad\U00100000", given.get("marker", ""))
    return map(encode, texts)


def _histories(real: Vocabulary, fault: str, given: dict) -> Iterator[Witness]:
    if fault == "generation_wraps":
        between = [("encode", "1", True)] * (2 ** given["bits"] - 1)
        yield [("encode", "the", True), *between, ("encode", "this", True)]
        return
    for head in ("x." * 4 * given["n"], "x" * (8 * given["n"] + 1)):
        for pair in (("ab", "ba"), ("a", "A"), ("é", "e\u0301"), ("a", "š")):
            yield [("encode", head + each + head, True) for each in pair]
    yield [("encode", text, True) for text in ("a", "a\0")]
    yield [("encode", text, True) for text in (head, head + " ")]
    yield [("encode", head + real.markers[0], markers) for markers in (True, False)]
    if given["key"] == "short hash":
        yield [("encode", f"{number * 7919} {number}", True) for number in range(200_000)]


def _candidates(real: Vocabulary, mutant: Mutant) -> Iterable[Witness]:
    fault, given = mutant.fault, mutant.parameters
    if fault in ("cache", "generation_wraps"):
        return _histories(real, fault, given)
    if (
        mutant.kind == "decoder"
        or fault in ("decode_window", "token_length_wraps")
        or given.get("flag") == "special"
    ):
        return ([("decode", ids, skip)] for ids in _id_lists(real, fault, given) for skip in (False, True))
    return ([("encode", text, True)] for text in _texts(real, fault, given))


def witness_of(mutant: Mutant) -> Witness | None:
    """Calls on one instance, of which the last gets another answer from the mutant than from the real library."""
    real = vocabulary(mutant.vocabulary)
    planted = plant(real.source, mutant.fault, mutant.parameters)
    for calls in _candidates(real, mutant):
        for place, (method, *arguments) in enumerate(calls):
            if getattr(planted, method)(*arguments) != getattr(real.library, method)(*arguments):
                return calls[: place + 1]
    return None


def verify(mutants: Sequence[Mutant], left_out: Mapping[str, str]) -> bool:
    """Prints each witness. False if a mutant that should change nothing has one."""
    proven, refuted = set(), set()
    for mutant in mutants:
        if witness := witness_of(mutant):
            (refuted if mutant.name in left_out or mutant.kind == CONTROL else proven).add(mutant.name)
            print(
                f"{mutant.name}: {len(witness)} call(s), ending in {ascii(witness[-1][1])[-60:]}", flush=True
            )
        else:
            print(f"{mutant.name}: no witness; {left_out.get(mutant.name, mutant.description)}", flush=True)
    argued = sum(mutant.name in left_out for mutant in mutants)
    print(
        f"Of {len(mutants)} mutants, {len(proven)} have a witness and {argued} an argument that they change nothing."
    )
    for name in sorted(refuted):
        print(f"{name} should change nothing, but has a witness.")
    return not refuted
