"""Classes of characters, by which cases are simplified, generalized and told apart."""

import unicodedata
from functools import cache
from itertools import groupby, pairwise

from tokfuzz.model.text import byte_length
from tokfuzz_strategies.characters import is_recent
from tokfuzz_strategies.unicode_8 import BOUNDS, RECATEGORIZED

_OWN_CLASS = {" ": "space", "\n": "LF", "\r": "CR", "'": "apostrophe"}
_BY_CATEGORY = {"L": "letter", "M": "mark", "N": "digit", "P": "punctuation", "S": "punctuation"}
_GROWING = ("Lu", "Ll", "Lm", "Lo", "Mn", "Mc", "Nd", "Nl", "No", "Po", "So", "Sm")
"""The categories to which new Unicode versions add characters."""
_LAST_POPULATED = 0x20000
"""From this code point on, new Unicode versions add only ideographs, so the search for new characters ends here."""


def coarse_class(char: str) -> str:
    """A class such as `letter` or `digit`. These are roughly the classes that tokenizers' split patterns tell apart."""
    if char in _OWN_CLASS:
        return _OWN_CLASS[char]
    if char.isspace():
        return "whitespace"
    return _BY_CATEGORY.get(unicodedata.category(char)[0], "control")


def fine_class(char: str) -> str:
    """General category and UTF-8 width, as in `Ll2`; `Mn*` for a character newer than old Unicode tables."""
    return unicodedata.category(char) + ("*" if is_recent(char) else str(byte_length(char)))


def is_unsettled(char: str) -> bool:
    """Whether libraries with different Unicode versions may disagree about the character's category."""
    return is_recent(char) or char in RECATEGORIZED


@cache
def class_ranges() -> dict[str, list[tuple[int, int]]]:
    """For each fine class beyond ASCII, its ranges of code points, each as the first and the last code point."""
    cuts = sorted({0x80, 0x800, 0x10000, 0x110000, *(bound for bound in BOUNDS if bound > 0x80)})
    ranges: dict[str, list[tuple[int, int]]] = {}
    for start, end in pairwise(cuts):
        for _, stretch in groupby(map(unicodedata.category, map(chr, range(start, end)))):
            size = len(list(stretch))
            ranges.setdefault(fine_class(chr(start)), []).append((start, start + size - 1))
            start += size
    for name, spans in _newer_than_python(ranges["Cn*"]).items():
        ranges.setdefault(name, []).extend(spans)
    return ranges


def _newer_than_python(unassigned: list[tuple[int, int]]) -> dict[str, list[tuple[int, int]]]:
    """The characters that Python's `unicodedata` calls unassigned but the `regex` package knows, by fine class."""
    import regex

    text = "".join(chr(c) for low, high in unassigned for c in range(low, min(high + 1, _LAST_POPULATED)))
    found: dict[str, list[tuple[int, int]]] = {}
    for match in regex.finditer("|".join(rf"(?P<{name}>\p{{{name}}})" for name in _GROWING), text):
        found.setdefault(f"{match.lastgroup}*", []).append((ord(match[0]), ord(match[0])))
    return found


@cache
def class_members() -> dict[str, str]:
    """A few members of each fine class beyond ASCII, lowest first and spread over the class."""
    found: dict[str, list[str]] = {}
    planes = (
        range(0x80, 0x3400),
        range(0x3400, 0xA000, 97),
        range(0xA000, 0xAC00),
        range(0xAC00, 0xD800, 97),
    )
    more = (
        range(0xE000, 0xF900, 97),
        range(0xF900, 0x10000),
        range(0x10000, 0x20000, 7),
        range(0xE0001, 0xE0200, 9),
    )
    for codes in (*planes, *more, range(0x20000, 0x110000, 4099)):
        for char in map(chr, codes):
            found.setdefault(fine_class(char), []).append(char)
    return {
        name: "".join(dict.fromkeys(chars[i * (len(chars) - 1) // 4] for i in range(5)))
        for name, chars in found.items()
    }


_CATEGORY_NAMES = {
    "Lu": "capital letters",
    "Ll": "small letters",
    "Zs": "spaces",
    "Cc": "control characters",
    "Cf": "format characters",
    "Co": "private-use characters",
    "Cn": "unassigned code points",
    "L": "other letters",
    "M": "combining marks",
    "N": "numerals",
    "P": "punctuation",
    "S": "symbols",
    "Z": "line separators",
    "C": "surrogates",
}


def class_name(fine: str) -> str:
    return _CATEGORY_NAMES.get(fine[:2]) or _CATEGORY_NAMES[fine[0]]
