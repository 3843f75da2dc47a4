"""The spaces that sweeps enumerate."""

import string
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from tokfuzz.engines.cut_places import cut_places
from tokfuzz.engines.engine import Context, Probe
from tokfuzz.model.case import Call, Case, Options
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.payloads import IDS
from tokfuzz.model.results import END_OF_TEXT
from tokfuzz.model.text import byte_length
from tokfuzz_strategies.characters import MEMBERS, POPULATED, REVEALING, span
from tokfuzz_strategies.names import NAMES
from tokfuzz_strategies.parts import join
from tokfuzz_strategies.places import repeated
from tokfuzz_strategies.sizes import LADDER


class Space(NamedTuple):
    claim: str
    weight: float
    tiers: Sequence[Sequence[int]]
    """The numbers of the space's items, in groups by priority. Each group is finished before the next starts."""
    per_unit: int
    cases: Callable[[int], Iterable[Case]]
    """The cases of one item."""
    min_size: int
    """The space is left out if texts must be shorter than this."""
    derived_cases: Callable[[Probe, int], Iterable[Case]] | None = None
    """Takes the place of `cases` if they are made by asking the reference."""


_BLOCK = 256
_KEYBOARD = string.digits + string.ascii_letters + string.punctuation + " \t\n\r"
_LONGEST_RUN = 2_500
_CUT_UNITS = 64
_JOINS_PER_CALL = 64


def _encode(texts: Iterable[str]) -> list[Case]:
    return [(Call("encode", text),) for text in texts]


def packed(texts: Sequence[str], before: str, after: str, max_size: int) -> list[Case]:
    """Put many texts into one call, each between `before` and `after`. Use several calls if one would be too long."""
    text = before + (after + before).join(texts) + after
    if len(text) * 4 <= max_size or byte_length(text) <= max_size or len(texts) == 1:
        return _encode([text])
    half = len(texts) // 2
    return packed(texts[:half], before, after, max_size) + packed(texts[half:], before, after, max_size)


def _is_populated(block: int) -> bool:
    """Whether Unicode has characters in the block. The first and last block of every plane count too."""
    return any(block * _BLOCK in codes for codes in POPULATED) or block % 0x100 in (0, 0xFF)


def _code_points(contexts: Sequence[tuple[str, str]], where: str, weight: float, max_size: int) -> Space:
    def cases(block: int) -> Iterator[Case]:
        chars = span(block * _BLOCK, (block + 1) * _BLOCK)
        for before, after in contexts:
            yield from packed(chars, before, after, max_size)

    blocks = [block for block in range(0x110000 // _BLOCK) if not 0xD800 <= block * _BLOCK < 0xE000]
    tiers = [[block for block in blocks if _is_populated(block) == wanted] for wanted in (True, False)]
    claim = f"all {len(blocks) * _BLOCK:,} code points, {where}"
    return Space(claim, weight, tiers, 96 // len(contexts), cases, 8)


def _strings(alphabet: Sequence[str], lengths: range, what: str, weight: float) -> Space:
    """Every string over the alphabet. Each gets its own call, since splitters often go wrong at a text's ends."""
    stems = ["".join(chars) for length in lengths for chars in product(alphabet, repeat=length - 1)]
    return Space(
        f"all {len(stems) * len(alphabet):,} {what}",
        weight,
        [range(len(stems))],
        5000 // len(alphabet),
        lambda item: _encode([stems[item] + char for char in alphabet]),
        lengths[-1],
    )


def _ascii_triples(max_size: int) -> Space:
    def cases(item: int) -> list[Case]:
        first, second = divmod(item, len(_KEYBOARD))
        return packed(_KEYBOARD, "\n" + _KEYBOARD[first] + _KEYBOARD[second], "", max_size)

    claim = f"all {len(_KEYBOARD) ** 3:,} triples of printable ASCII, tabs and line ends"
    return Space(claim, 1, [range(len(_KEYBOARD) ** 2)], 500, cases, 4)


def _run_lengths(max_size: int) -> Space:
    def cases(item: int) -> list[Case]:
        member, length = divmod(item, longest)
        return _encode([MEMBERS[member] * (length + 1)])

    longest = max(1, min(_LONGEST_RUN, max_size // max(map(byte_length, MEMBERS))))
    claim = f"all runs of 1 to {longest:,} characters, in {len(MEMBERS)} classes"
    return Space(claim, 1.5, [range(longest * len(MEMBERS))], 150, cases, 1)


def _cuts(context: Context) -> Space:
    """The tokenizer's own sensitive places, shifted a byte at a time, so that a cut at any fixed offset meets each."""
    small, large = (min(size, context.max_size) for size in (2 * LADDER[0], LADDER[-1]))

    def cases(probe: Probe, item: int) -> Iterator[Case]:
        motifs = cut_places(context.vocabulary, probe).motifs
        for motif, size in ((motifs[0], large), *((motif, small) for motif in motifs[1:])):
            shifts = range(item, byte_length(motif), _CUT_UNITS)
            yield from _encode(join(repeated(motif, shift, size)) for shift in shifts)

    claim = f"cuts that change ids, at every offset of {small:,} bytes (the common ones of {large:,})"
    return Space(claim, 1, [range(_CUT_UNITS)], 1, lambda _: (), 1_000, cases)


def _tokens(tokens: Sequence[str]) -> Space:
    claim = f"all {len(tokens):,} vocabulary entries that are whole text, alone"
    longest = max(map(byte_length, tokens))
    return Space(claim, 2, [range(len(tokens))], 5000, lambda item: _encode([tokens[item]]), longest)


def _joined_tokens(tokens: Sequence[str], max_size: int) -> Space:
    def cases(item: int) -> list[Case]:
        numbers = range(item * _JOINS_PER_CALL, min(len(tokens), (item + 1) * _JOINS_PER_CALL))
        joins = [tokens[i] * 2 + tokens[(i * 7919 + 1) % len(tokens)].lstrip(" ") for i in numbers]
        return packed(joins, "", "\n", max_size)

    claim = f"all {len(tokens):,} vocabulary entries that are whole text, doubled and joined to another"
    calls = range(-(-len(tokens) // _JOINS_PER_CALL))
    return Space(claim, 1, [calls], 150, cases, 3 * max(map(len, tokens)) + 1)


def _markers(markers: Sequence[str], operations: Sequence[str]) -> Space:
    def cases(item: int) -> list[Case]:
        marker = markers[item]
        texts = [marker, marker * 2, marker[1:], marker[:-1]]
        texts += [member + marker for member in MEMBERS] + [marker + member for member in MEMBERS]
        return [(Call(op, text),) for op in operations for text in texts]

    claim = f"all markers ({len(markers):,}), alone and beside {len(MEMBERS)} character classes"
    return Space(claim, 1, [range(len(markers))], 40, cases, 2 * max(map(len, markers)))


def _names() -> Space:
    def cases(item: int) -> list[Case]:
        return _encode(
            before + NAMES[item] + after for before in ("", " ", "a.", "\n") for after in ("", "()")
        )

    claim = f"{len(NAMES)} words that mean something to a programming language"
    return Space(claim, 2, [range(len(NAMES))], len(NAMES), cases, 32)


def _message_places() -> Space:
    """Code that renders a conversation often expects each role in its usual place."""
    dialogues = (("user",), ("user", "assistant", "user"))
    orders = [
        (*roles[:place], extra, *roles[place:])
        for roles in dialogues
        for place in range(len(roles) + 1)
        for extra in ("system", "developer", "user", "assistant")
    ]

    def cases(item: int) -> list[Case]:
        return [
            (Call("chat", [{"role": role, "content": f"Text {i}"} for i, role in enumerate(orders[item])]),)
        ]

    claim = "short conversations with a message of each role in each place"
    return Space(claim, 2, [range(len(orders))], len(orders), cases, 32)


def _ids(count: int) -> Space:
    def cases(id_: int) -> list[Case]:
        return [(Call("decode", [id_]),), (Call("decode", [id_], {"skip_special_tokens": True}),)]

    claim = f"all {count:,} ids, decoded with and without special tokens"
    return Space(claim, 1, [range(count)], 2500, cases, 1)


def _ids_in_every_call(count: int, operations: Sequence[str]) -> Space:
    """Tables end at the vocabulary's size or at a power of two, so the ids around those come first."""
    powers = (2**bits + step for bits in range(8, 33) for step in (-2, -1, 0, 1))
    beyond = sorted({*range(count, count + _BLOCK * 4), *(i for i in powers if count <= i < END_OF_TEXT)})

    def cases(item: int) -> list[Case]:
        id_ = item if item < count else beyond[item - count]
        options: tuple[Options, ...] = ({}, {"skip_special_tokens": True})
        return [(Call(op, [id_], each),) for op in operations for each in options]

    claim = f"all {count:,} ids and {len(beyond):,} beyond the vocabulary, in {', '.join(operations)}"
    last = max(0, count - _BLOCK * 4)
    return Space(claim, 8, [range(last, count + len(beyond)), range(last)], 1200, cases, 1)


def spaces(context: Context) -> Mapping[str, Space]:
    """The spaces that this campaign's operations, vocabulary and size limit allow."""
    vocabulary, max_size = context.vocabulary, context.max_size
    found = {}
    if "encode" in context.operations:
        more = f"in {len(REVEALING) - 1} more contexts"
        classes, typeable = (
            f"{len(MEMBERS)} character classes",
            [char for char in MEMBERS if char in _KEYBOARD],
        )
        found = {
            "unicode": _code_points(REVEALING[:1], "in one context", 6, max_size),
            "unicode_contexts": _code_points(REVEALING[1:], more, 3, max_size),
            "class_strings": _strings(MEMBERS, range(1, 5), f"strings of up to 4 from {classes}", 2),
            "ascii_class_strings": _strings(typeable, range(5, 6), "strings of 5 from the ASCII classes", 1),
            "ascii_pairs": _strings(span(0, 0x80), range(1, 3), "ASCII characters and pairs", 2),
            "ascii_triples": _ascii_triples(max_size),
            "run_lengths": _run_lengths(max_size),
            "cuts": _cuts(context),
            "names": _names(),
        }
        if vocabulary.tokens:
            found["vocabulary"] = _tokens(vocabulary.tokens)
            found["vocabulary_joins"] = _joined_tokens(vocabulary.tokens, max_size)
        if vocabulary.markers:
            operations = [op for op in OPERATIONS if OPERATIONS[op].plain_encode and op in context.operations]
            found["marker_contexts"] = _markers(vocabulary.markers, operations)
    if "chat" in context.operations:
        found["message_places"] = _message_places()
    if "decode" in context.operations and context.all_alone:
        decoders = [op.name for op in OPERATIONS.values() if "decode" in (op.name, op.simpler)]
        offered = [op for op in decoders if op in context.operations and OPERATIONS[op].payload_type is IDS]
        found["all_ids"] = _ids_in_every_call(vocabulary.size, offered)
    if "decode" in context.operations:
        found["ids"] = _ids(vocabulary.size)
    return {name: space for name, space in found.items() if space.min_size <= max_size}
