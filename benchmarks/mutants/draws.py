"""Draws one mutant of each kind: its vocabulary, its fault and the fault's parameters."""

import math
import re
import unicodedata
from functools import cache
from random import Random

from . import patterns
from .optimizations import CACHE_KEYS, CLASSES, RUNS
from .slips import in_form
from .vocabularies import ALL, BYTE_LEVEL, NORMALIZING, RANKS, vocabulary

Draw = tuple[str, str, dict]

_WHITESPACE_PLACES = (
    r"(?<=\n)",
    r"(?=\n)",
    r"(?<=\n\n)",
    r"(?<=\n)(?=[^\n])",
    r"(?<=\n)(?= )",
    r"(?<=\r\n)",
    r"(?= )",
    r"(?<= )",
    r"(?<=\. )",
    r"(?<=\S)(?=\s)",
    r"(?<=\s)(?=\S)",
    r"(?=\t)",
    r"(?<=[.!?])(?=\n)",
)
_OTHER_PLACES = (
    r"(?<=[.!?])",
    r"(?<=,)",
    r"(?<=。)",
    r"(?<=\w)(?=\W)",
    r"(?<=[a-z])(?=[^a-z])",
    r"(?<=[\x00-\x7f])(?=[^\x00-\x7f])",
    r"(?<=[^\x00-\x7f])(?=[\x00-\x7f])",
    r"(?=<)",
    r"(?<=[0-9])(?=[^0-9])",
)
_WRONG_ASCII_CLASSES = (
    {"s": r"\t\n\f\r "},
    {"s": r"\t\n\r "},
    {"s": r"\t-\r\x1c- "},
    {"s": r"\x00- "},
    {"s": r"\x08-\r "},
    {"N": "0-:"},
    {"N": "/-9"},
    {"N": "0-8"},
    {"L": "A-z", "Lu": "A-`"},
    {"L": "a-z@-Z", "Lu": "@-Z"},
    {"L": "a-{A-Z", "Ll": "a-{"},
    {"L": "a-zA-Y", "Lu": "A-Y"},
)
_CLEAN_UPS = (
    (r"\A ", ""),
    (r"\A\ufeff", ""),
    (r" \Z", ""),
    (r"\n\Z", ""),
    (r"\r\n", "\n"),
    (r" n't", "n't"),
    (r" \?", "?"),
    (r"(?s)\x00.*", ""),
    ("▁", " "),
    ("Ġ", " "),
    (" ##", ""),
    (r"<0x0A>", "\n"),
    (r"\xad", ""),
    (r"[\U00100000-\U0010ffff]", "\ufffd"),
)


def _log_uniform(random: Random, least: int, most: int) -> int:
    return round(math.exp(random.uniform(math.log(least), math.log(most))))


def _size(random: Random, least: int, most: int) -> int:
    """Half of all sizes are powers of two, as people choose them, and the others are arbitrary."""
    size = _log_uniform(random, least, most)
    return 2 ** round(math.log2(size)) if random.random() < 0.5 else size


def _pattern(slips_of):
    def draw(random: Random) -> Draw:
        name = random.choice(("kimi", *BYTE_LEVEL))  # Kimi's pattern is twice as long as any other.
        old = vocabulary(name).pattern
        return name, "pattern", {"old": old, "new": random.choice(list(slips_of(old)))}

    return draw


@cache
def _changed_by(form: str) -> list[int]:
    """The code points that a form, or a vocabulary's normalizer, changes. Hangul would outnumber the rest."""
    characters = [chr(point) for point in range(0x1FC00) if not 0xAC00 <= point < 0xF900]
    characters = [each for each in characters if unicodedata.ucd_3_2_0.category(each) != "Cn"]
    if form == "removed":
        return [
            ord(each) for each in characters if unicodedata.ucd_3_2_0.category(each) in ("Cc", "Cf", "Zs")
        ]
    if form in NORMALIZING:
        normalize = vocabulary(form).library.tokenizer.normalizer.normalize_str
        return [ord(each) for each in characters if normalize(each).strip() != each]
    return [ord(each) for each in characters if in_form(form, each) != each]


def _block(random: Random, form: str) -> dict:
    size = random.choice((1, 1, 4) if form == "removed" else (1, 16, 128))
    return {"first": random.choice(_changed_by(form)) // size * size, "size": size}


def normalizer(random: Random) -> Draw:
    roll = random.random()
    if roll < 0.2:
        key = random.choice(("clean_text", "handle_chinese_chars", "strip_accents"))
        return "bert", "setting", {"part": "normalizer", "key": key, "value": False}
    if roll < 0.5:
        name = random.choice(NORMALIZING)
        return name, "block_not_normalized", _block(random, name)
    form = random.choice(("NFC", "NFD", "NFKC", "lower", "removed"))
    return random.choice(BYTE_LEVEL), "block_normalized", {"form": form, **_block(random, form)}


def added_token(random: Random) -> Draw:
    name = random.choice(ALL)
    flags = ["special"]
    flags += ["lstrip", "rstrip"] if name in BYTE_LEVEL else ["normalized"]
    flags += [] if name in RANKS else ["single_word"]
    markers = vocabulary(name).markers
    marker = markers[_log_uniform(random, 1, len(markers)) - 1]
    flag = random.choice(flags)
    if flag == "special" and "reserved" in marker:  # Whether those are skipped is a matter of policy.
        return added_token(random)
    return name, "marker_flag", {"marker": marker, "flag": flag}


def merge(random: Random) -> Draw:
    name = random.choice((*BYTE_LEVEL, *BYTE_LEVEL, *NORMALIZING))
    if name == "bert":
        return (
            name,
            "setting",
            {"part": "model", "key": "max_input_chars_per_word", "value": random.choice((99, 101, 200))},
        )
    tokens = vocabulary(name).tokens
    token = tokens[_log_uniform(random, 400, len(tokens) - 400)]
    if name == "t5":
        return name, "score_scaled", {"token": token, "factor": random.choice((0.5, 2))}
    return name, "merge_moved", {"token": token, "factor": random.choice((None, 0.1, 0.5, 2, 10))}


def decoder(random: Random) -> Draw:
    name, roll = random.choice(ALL), random.random()
    if roll < 0.45:
        old, new = random.choice(_CLEAN_UPS)
        return random.choice(BYTE_LEVEL), "output_rewritten", {"old": old, "new": new}
    if roll < 0.65:
        first = random.randrange(400, len(vocabulary(name).tokens) - 400)
        return name, "wrong_entries", {"first": first, "size": random.choice((1, 16))}
    if roll < 0.8:
        return name, "repeats_collapsed", {"most": _log_uniform(random, 1, 300)}
    if roll < 0.9:
        return name, "skips_only_some", {"most": _log_uniform(random, 1, 64)}
    name, key = random.choice((("bert", "cleanup"), ("t5", "prepend_scheme")))
    return name, "setting", {"part": "decoder", "key": key, "value": False if name == "bert" else "never"}


def chunks(random: Random) -> Draw:
    place = random.choice((*_WHITESPACE_PLACES, *_OTHER_PLACES))
    name = random.choice(BYTE_LEVEL if place in _WHITESPACE_PLACES else (*BYTE_LEVEL, "t5"))
    return name, "chunks", {"size": _size(random, 64, 1 << 17), "place": place}


def cache_key(random: Random) -> Draw:
    key, by_word = random.choice(CACHE_KEYS), random.random() < 0.35
    name = random.choice(
        BYTE_LEVEL if by_word or key in ("lower case", "stripped", "NFC", "padded with NUL") else ALL
    )
    n = _size(random, 4, 16 if by_word else 256)
    return name, "cache", {"key": key, "n": n, "capacity": _size(random, 64, 1 << 14), "by_word": by_word}


def ascii_path(random: Random) -> Draw:
    name = random.choice(ALL)
    check = random.choice(("whole", "whole", "whole", "head", "whole blocks", "Latin-1"))
    n = random.choice((1, 8, 16, 32, 64)) if check in ("whole", "Latin-1") else _size(random, 8, 1024)
    if name == "t5":
        slip, parameters = "no_normalizer", {}
    elif name == "bert":
        key = "clean_text" if check == "whole" else "strip_accents"
        slip, parameters = "setting", {"part": "normalizer", "key": key, "value": False}
    else:
        old, wrong = vocabulary(name).pattern, random.choice(_WRONG_ASCII_CLASSES) if check == "whole" else {}
        slip, parameters = "pattern", {"old": old, "new": patterns.ascii_pattern(old, **wrong)}
    return name, "ascii_path", {"check": check, "n": n, "slip": slip, "parameters": parameters}


def buffer(random: Random) -> Draw:
    name, of = random.choice(BYTE_LEVEL), random.choice(list(RUNS))
    return random.choice(
        (
            (name, "run_cut", {"of": of, "size": _size(random, 16, 1 << 14)}),
            (name, "run_truncated", {"of": of, "size": _size(random, 16, 1 << 16)}),
            (name, "full_run_buffer", {"of": of, "size": _size(random, 8, 512)}),
            (random.choice(ALL), "full_buffer", {"size": _size(random, 32, 1 << 13)}),
            (random.choice(ALL), "output_capped", {"size": _size(random, 512, 1 << 17)}),
            (random.choice(ALL), "marker_window", {"size": _size(random, 64, 1 << 16)}),
            (name, "decode_window", {"size": _size(random, 16, 1 << 13)}),
        )
    )


def counter(random: Random) -> Draw:
    name, of = random.choice(BYTE_LEVEL), random.choice(list(RUNS))
    return random.choice(
        (
            (name, "run_length_wraps", {"of": of, "bits": random.choice((7, 8, 12, 15, 16))}),
            (random.choice(ALL), "marker_count_wraps", {"bits": random.choice((7, 8, 10, 12))}),
            (random.choice(ALL), "marker_offset_wraps", {"bits": random.choice((8, 15, 16))}),
            (name, "token_length_wraps", {"bits": random.choice((4, 5, 6))}),
            (random.choice(ALL), "generation_wraps", {"bits": random.choice((8, 12, 16))}),
        )
    )


@cache
def spanned_pairs(name: str) -> dict[tuple[str, str], tuple[str, str]]:
    """The pairs of classes between which a cut changes the ids of some token's text, each with such a cut."""
    class_of = cache(lambda each: next((key for key in CLASSES if re.match(CLASSES[key], each)), None))
    pairs = {}
    for text in vocabulary(name).texts:
        for place in range(1, len(text)):
            pair, halves = (class_of(text[place - 1]), class_of(text[place])), (text[:place], text[place:])
            if all(pair) and pair not in pairs and vocabulary(name).changes_when_cut(*halves):
                pairs[pair] = halves
    return pairs


def chunk_edge(random: Random) -> Draw:
    name = random.choice(BYTE_LEVEL)
    before, after = random.choice([pair for pair in sorted(spanned_pairs(name)) if pair[0] != pair[1]])
    return (
        name,
        "chunk_edge",
        {"size": _log_uniform(random, 1 << 10, 1 << 18), "before": before, "after": after},
    )


# Each kind, with its draw and the number of its mutants in each half.
KINDS = {
    "pattern-class": (_pattern(patterns.class_slips), 11),
    "pattern-quantifier": (_pattern(patterns.quantifier_slips), 8),
    "pattern-order": (_pattern(patterns.order_slips), 5),
    "pattern-flag": (_pattern(patterns.flag_slips), 7),
    "normalizer": (normalizer, 9),
    "added-token": (added_token, 8),
    "merge": (merge, 8),
    "decoder": (decoder, 8),
    "chunks": (chunks, 11),
    "cache": (cache_key, 9),
    "ascii": (ascii_path, 8),
    "buffer": (buffer, 9),
    "counter": (counter, 7),
    "chunk-edge": (chunk_edge, 10),
}
