"""Characters, grouped by the properties that splitters and normalizers branch on.

A uniform draw almost never lands in a class of a dozen members, so a group is picked first.
"""

import string
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache

from tokfuzz_strategies.unicode_8 import BOUNDS

SPACES = " \t\n\r\x0b\x0c\x85\xa0\u1680" + "".join(map(chr, range(0x2000, 0x200B)))
SPACES += "\u2028\u2029\u202f\u205f\u3000"
NEAR_SPACES = "\x1c\x1d\x1e\x1f\u180e\u200b\u200c\u200d\u2060\ufeff\u2800\u3164\u2581"
"""Characters that only some programming languages or versions of Unicode count as whitespace."""
CONTROLS = "".join(map(chr, [*range(0x20), *range(0x7F, 0xA0)]))

CLASSES: Mapping[str, str] = {
    "lower": string.ascii_lowercase,
    "upper": string.ascii_uppercase,
    "digit": "1234567890",
    "space": " ",
    "newline": "\n",
    "return": "\r",
    "tab": "\t\x0b\x0c",
    "punctuation": "." + "".join(c for c in string.punctuation if c not in ".'/_"),
    "apostrophe": "'",
    "slash": "/",
    "underscore": "_",
    "control": "".join(c for c in CONTROLS if c not in SPACES),
    "wide space": SPACES[7:] + "\x85",
    "accented": "éßñяαü",
    "accented upper": "ÉЯΣÜİ",
    "han": "中文的一𠀀",
    "other letter": "あア한אبกक",
    "modifier letter": "ʰーǅ々",
    "mark": "\u0301\u0323\u093e\ufe0f\u20e3",
    "other number": "٣²½Ⅷ１",
    "wide punctuation": "。，’—€",
    "emoji": "😀👍🇺❤",
    "format": "\u200d\u200b\xad\ufeff\u202e",
}
"""The classes that split patterns tell apart, each with its simplest member first."""

MEMBERS = tuple(members[0] for members in CLASSES.values())
NEIGHBOURS = ("",) * 8 + ("a", " ") * 4 + ("\n", "  ", "A", "1", ".") * 2 + MEMBERS
"""Text to put next to a fragment. The empty string and common characters are listed often, to be picked often."""

REVEALING = (
    (" ", "'s"),  # A letter leaves the contraction whole; a symbol takes the apostrophe.
    ("\nab", "ing"),  # Inside a word.
    (" 1", "234"),  # A number moves the groups of digits.
    (".\n  ", "  x"),  # A space joins the run.
    (" E\u0345", "\u0334"),  # A mark is reordered between the highest and the lowest combining class.
)
"""Pairs of text to put before and after a character. A rare character gets the same ids whatever class a library
takes it for, so the class shows only in how these neighbours are split."""

POPULATED = (range(0xD800), range(0xE000, 0x34000), range(0xE0000, 0xE0200))
"""The ranges of code points in which Unicode has assigned characters, or is assigning new ones."""

_CATEGORIES = "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Cc Cf Co Cn"
_LONG_RANGE = 1024
_BMP_EDGES = (0x7F, 0x80, 0xFF, 0x100, 0x7FF, 0x800, 0xFFF, 0x1000, 0xD7FF, 0xE000, 0xFFFD, 0xFFFF)
_ASTRAL_EDGES = (0x10000, 0x3FFFF, 0x40000, 0xFFFFF, 0x100000, 0x10FFFF)


def is_recent(char: str) -> bool:
    """True if Unicode 8.0 had not assigned it: it came later, or is still unassigned."""
    return bisect_right(BOUNDS, ord(char)) % 2 == 0


def scalar(code: int) -> str:
    """The character at `code`, or U+FFFD if that is a surrogate or out of range."""
    return chr(code) if 0 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF else "\ufffd"


def span(start: int, stop: int) -> str:
    """The scalar values in a range of code points."""
    return "".join(map(chr, [*range(start, min(stop, 0xD800)), *range(max(start, 0xE000), stop)]))


@cache
def groups() -> Mapping[str, str]:
    """Characters by property: "Lu", "recent Mn", "combining", "canonical", "range edge" and so on."""
    # The Unicode tables of `regex` are newer than those of `unicodedata`.
    import regex

    found: defaultdict[str, list[str]] = defaultdict(list)
    ranges = "|".join(rf"(?P<{name}>\p{{{name}}}+)" for name in _CATEGORIES.split())
    for match in regex.finditer(ranges, "".join(span(r.start, r.stop) for r in POPULATED)):
        category, members = str(match.lastgroup), match[0]
        if len(members) > 2:
            found["long range edge" if len(members) > 200 else "range edge"] += members[0], members[-1]
        if category == "Cn":
            found["just unassigned"] += members[:32]
        if category in ("Cn", "Co") or len(members) > _LONG_RANGE:
            members = members[:16] + members[16:-16:211] + members[16:][-16:]
        found[category] += members
        if category != "Cn":
            for char in members:
                for name in _properties(char, category):
                    found[name].append(char)
    assigned = "".join("".join(found[name]) for name in _CATEGORIES.split()[:-2])
    for name, pattern in (
        ("han", r"\p{Han}"),
        ("han, not a letter", r"[\p{Han}--\p{Lo}]"),
        ("alphabetic, not a letter", r"[\p{Alphabetic}--\p{L}]"),
        ("cased, not a cased letter", r"[\p{Cased}--\p{Lu}--\p{Ll}]"),
        ("ignorable", r"\p{Default_Ignorable_Code_Point}"),
        ("pictograph", r"\p{Extended_Pictographic}"),
    ):
        found[name] = regex.findall(pattern, assigned, flags=regex.V1)
    plane_ends = [plane * 0x10000 + low for plane in range(17) for low in (0xFFFE, 0xFFFF)]
    found["noncharacter"] = [*span(0xFDD0, 0xFDF0), *map(chr, plane_ends)]
    found["encoding edge"] = list(map(chr, _BMP_EDGES + _ASTRAL_EDGES))
    # Characters that a cast to one byte would turn into ASCII, or into a notable Latin-1 character.
    highs = (0x100, 0x400, 0x2000, 0x4E00, 0x10000, 0x20000)
    found["alias"] = [chr(high + low) for high in highs for low in b"\0\t\n\r '0Aa\x85\xa0\xad\xbf\xff"]
    return {name: "".join(members) for name, members in found.items() if members}


def _properties(char: str, category: str) -> Iterator[str]:
    recent = is_recent(char)
    if recent:
        yield f"recent {category}"
    if category[0] == "M" and unicodedata.combining(char):
        yield "recent combining" if recent else "combining"
    if decomposition := unicodedata.decomposition(char):
        yield "compatibility" if decomposition[0] == "<" else "canonical"
        folded = unicodedata.normalize("NFKC", char)
        if recent:
            yield "recent decomposable"
        if len(folded) > 3:
            yield "long decomposition"
        if " " in folded:
            yield "decomposes to a space"
        if unicodedata.normalize("NFC", char) != char:
            yield "never composed"
    if category in ("Lu", "Ll", "Lt"):
        lower, upper = char.lower(), char.upper()
        if len(lower) > 1 or len(upper) > 1 or char.casefold() != lower:
            yield "special casing"
        if len(lower.encode()) != len(upper.encode()):
            yield "case changes width"


@cache
def group_list() -> tuple[str, ...]:
    return tuple(groups().values())


@cache
def _class_by_member() -> Mapping[str, str]:
    return {char: members for members in CLASSES.values() for char in members}


def classmates(char: str) -> str:
    """Characters that a split pattern is likely to treat as it treats `char`."""
    if char.isascii():
        return _class_by_member().get(char, char)
    return SPACES if char in SPACES else groups().get(unicodedata.category(char), "\ufffd")
