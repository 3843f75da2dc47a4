"""Which characters, and how long a run of them, everyday text can hold.

A wrong "no" here could let an everyday bug pass, so every limit is generous.
"""

import re
import unicodedata
from functools import cache
from itertools import filterfalse

import regex

from tokfuzz.model.text import byte_length, to_parts
from tokfuzz.triage.reach.short_texts import short_texts
from tokfuzz_strategies.characters import is_recent

LONGEST_BLANK = 2048
"""Characters of whitespace in a row, as between the paragraphs of a scraped page."""
LONGEST_RULE = 512
"""Signs in a row, as in a rule across a wide table."""
LONGEST_WORD = 1 << 15
"""Letters or digits in a row, as in a gene sequence."""
_MOST_MARKS = 4

_CHARSETS = (
    *(f"cp{number}" for number in (437, 874, *range(1250, 1259))),
    *("gb2312", "big5", "cp932", "euc_kr"),
)
"""The national character sets. Each was drawn up to hold what its country writes."""
_BLOCKS = (
    (0x0218, 0x021B),  # Romanian
    (0x0250, 0x0304),  # Phonetics, and the letters that African and Turkic languages take from it
    (0x0400, 0x045F),  # Cyrillic
    (0x0490, 0x04FF),  # Cyrillic of Central Asia
    (0x0531, 0x058A),  # Armenian
    (0x0660, 0x06D5),  # Arabic digits, and the letters of Persian, Urdu and Pashto
    (0x06F0, 0x06F9),  # Persian digits
    (0x0900, 0x0FBC),  # The scripts of South Asia, Thai, Lao and Tibetan
    (0x1000, 0x104F),  # Burmese
    (0x10D0, 0x10F0),  # Georgian
    (0x1200, 0x137C),  # Ethiopic
    (0x1780, 0x17E9),  # Khmer
    (0x1EA0, 0x1EF9),  # Vietnamese
    (0x2000, 0x203A),  # Spaces, dashes, quotes and direction marks
    (0x2070, 0x208E),  # Superscripts and subscripts
    (0x20A9, 0x20BD),  # Currencies
    (0x2190, 0x22A5),  # Arrows and mathematics
    (0x2500, 0x25FF),  # Box drawing and shapes
    (0xAC00, 0xD7A3),  # Hangul
)
_RUNS = (
    (re.compile(r"\s{64,}"), LONGEST_BLANK),
    (re.compile(r"(?:[^\w\s]|_){64,}+"), LONGEST_RULE),
    (re.compile(r"[^\W_]{64,}"), LONGEST_WORD),
)
_MARKS = regex.compile(r"(?s)(\P{M}?)(\p{M}+)")


@cache
def sample_characters() -> str:
    return "".join(dict.fromkeys("".join(short_texts())))


@cache
def everyday_characters() -> str:
    """Those of the samples, then those of the national character sets, of living scripts, and emoji."""
    codes = [bytes([byte]) for byte in range(0x20, 0x100)]
    pairs = [bytes([lead, trail]) for lead in range(0x81, 0xFA) for trail in range(0x40, 0xFF)]
    found = {
        char
        for charset in _CHARSETS
        for char in b"\n".join(codes + pairs * (charset in _CHARSETS[-4:])).decode(charset, "ignore")
    }
    # What Unicode has added to these scripts in recent years is for scholars and for small languages.
    in_blocks = (chr(code) for low, high in _BLOCKS for code in range(low, high + 1))
    found.update(filterfalse(is_recent, in_blocks))
    found = {char for char in found if unicodedata.category(char) not in ("Cc", "Cn", "Co")}
    # The `regex` package knows newer emoji than Python does.
    found.update(regex.findall(r"\p{Emoji}", "".join(map(chr, [*range(0x3300), *range(0x1F000, 0x1FB00)]))))
    return "".join(dict.fromkeys(sample_characters() + "".join(sorted(found))))


@cache
def representatives() -> str:
    """Two everyday characters of each Unicode category in each script.

    Most scripts fill a block of 128 code points. Han and Hangul fill hundreds, so larger blocks stand for those.
    """
    kinds: dict[tuple[int, str], str] = {}
    for char in everyday_characters():
        code = ord(char)
        kind = code - code % (4096 if 0x3400 <= code < 0xD800 else 128), unicodedata.category(char)
        kinds[kind] = (kinds.get(kind, "") + char)[:2]
    return "".join(kinds.values())


@cache
def _repertoire() -> frozenset[str]:
    return frozenset(everyday_characters())


def is_everyday(text: str) -> bool:
    """Whether the text has only everyday characters, with marks on their own script, in runs of everyday length."""
    if not _repertoire().issuperset(text):
        return False
    if not text.isascii() and not all(_can_carry(*match.groups()) for match in _MARKS.finditer(text)):
        return False
    if any(len(run) > longest for pattern, longest in _RUNS for run in pattern.findall(text)):
        return False
    runs = to_parts(text) if len(text) * 4 > LONGEST_WORD else ()
    return all(count == 1 or byte_length(unit) * count <= LONGEST_WORD for unit, count in runs)


def _can_carry(base: str, marks: str) -> bool:
    """A text may begin with a mark, because texts are cut into chunks anywhere."""
    scripts = {_script(mark) for mark in marks} - {"COMBINING", "VARIATION"}
    return len(marks) <= _MOST_MARKS and (not base or base in "\u200c\u200d" or scripts <= {_script(base)})


def _script(char: str) -> str:
    return unicodedata.name(char, "").partition(" ")[0]
