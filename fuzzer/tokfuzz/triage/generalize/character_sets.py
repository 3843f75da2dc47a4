"""Finds by experiment which characters can stand in one place of a minimal text.

A bug that loses text or fails shows on every character that sets it off. Its characters can be found exactly, and
must be, or its finding would also explain other bugs of that kind. A wrong split shows only where a token spans the
cut, so a few hits (characters that show the bug) are taken to stand for their whole class.
"""

import string
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, groupby, pairwise
from typing import Any

from tokfuzz.model.characters import class_members, class_name, class_ranges, fine_class
from tokfuzz.model.text import quote
from tokfuzz.triage.experiment import Probed
from tokfuzz_strategies.characters import NEAR_SPACES, SPACES

Probe = Callable[[Sequence[str]], list[Probed]]
"""Tries each character in the place under study."""
Results = Mapping[str, Probed]

ASCII = "".join(map(chr, range(0x80)))
ASCII_CLASSES = {
    "small ASCII letters": string.ascii_lowercase,
    "capital ASCII letters": string.ascii_uppercase,
    "ASCII digits": string.digits,
    "ASCII punctuation": string.punctuation,
    "ASCII controls": "".join(c for c in ASCII if not c.isprintable() and c not in string.whitespace),
    "ASCII whitespace": string.whitespace,
}
FEW_PROBES = "ab Z0.\né中"
DENSE = (range(0x80, 0x3400), range(0xA000, 0xAC00), range(0xF900, 0x10000), range(0x1F000, 0x1FB00))
"""The parts of Unicode in which neighbouring code points often belong to different categories."""
_ASCII_CLASS_OF = {char: name for name, members in ASCII_CLASSES.items() for char in members}
_NEIGHBOURS = 24
_SMALL_CLASS, _CLASS_SAMPLE = 200, 48
_WHOLE = 0.85
_SCATTERED = 3
"""This many separate stretches of hits in one family are taken for one bug. Only two might be two bugs."""
_NEAR = 8
_REFINING_ROUNDS, _REFINING_PROBES = 20, 3000
_MAX_STRAYS = 4


@dataclass
class Members:
    """The characters that can fill one slot of a trigger. `classes` holds `fine_class` names, for non-ASCII only."""

    chars: set[str]
    classes: set[str] = field(default_factory=set)
    ranges: list[tuple[int, int]] = field(default_factory=list)
    strays: list[str] = field(default_factory=list)
    """Characters that also diverge, but are too unlike the others to be members. They are triaged separately."""

    def add_class(self, name: str) -> None:
        if name in ASCII_CLASSES:
            self.chars.update(ASCII_CLASSES[name])
        else:
            self.classes.add(name)

    def data(self) -> dict[str, Any]:
        chars = sorted(c for c in self.chars if c.isascii() or fine_class(c) not in self.classes)
        ranges = {"ranges": [list(span) for span in self.ranges]} if self.ranges else {}
        return {"chars": "".join(chars), "classes": sorted(self.classes)} | ranges

    @property
    def breadth(self) -> int:
        """Roughly how often text holds a member."""
        of_chars = sum(10 if char.isascii() else 1 for char in self.chars)
        return of_chars + 20 * len(self.classes) + 5 * len(self.ranges)

    def describe(self, own: str) -> str:
        if self.chars.issuperset(string.printable.strip()):
            return "almost any character"
        names = [name for name, members in ASCII_CLASSES.items() if self.chars.issuperset(members)]
        named = {own, *(c for name in names for c in ASCII_CLASSES[name])}
        single = [quote(c, ascii_only=True) for c in sorted(self.chars - named)]
        single += [f"U+{low:04X} to U+{high:04X}" for low, high in self.ranges]
        names += single[:8] + ["..."] * (len(single) > 8)
        if self.classes:
            class_names = dict.fromkeys(map(class_name, sorted(self.classes)))
            names.append(f"some {', '.join(class_names)} beyond ASCII")
        return ", ".join(names)


def class_of(char: str) -> str:
    return _ASCII_CLASS_OF.get(char) or fine_class(char)


def family_of(char: str) -> str:
    """A wide group that a tokenizer's code tends to treat alike, such as all letters or all whitespace."""
    category = unicodedata.category(char)
    if char.isspace():
        return "whitespace"
    return "P" if char in string.punctuation else category if category[0] == "C" else category[0]


def _scalars(codes: Iterable[int]) -> str:
    return "".join(chr(code) for code in codes if 0 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF)


def first_probes(char: str, *, few: bool) -> list[str]:
    members, reach = class_members(), 1 if few else _NEIGHBOURS
    near = "" if char.isascii() else _scalars(range(ord(char) - reach, ord(char) + reach + 1))
    own = ASCII_CLASSES[class_of(char)] if char.isascii() else members.get(fine_class(char), "")
    some_of_own = own if len(own) < 8 else own[::3]
    far = FEW_PROBES + some_of_own if few else ASCII + SPACES + NEAR_SPACES + "".join(members.values())
    return [c for c in dict.fromkeys(near + far) if c != char and not "\ud800" <= c <= "\udfff"]


def _share_of_hits(results: Iterable[Probed]) -> float:
    answers = [result for result in results if result is not None]
    return sum(answers) / max(1, len(answers))


def almost_any(results: Results) -> Members | None:
    answered = sum(result is not None for result in results.values())
    is_wide = answered * 2 > len(results) and _share_of_hits(results.values()) > 0.8
    ascii_too = _share_of_hits(result for char, result in results.items() if char.isascii()) > 0.6
    return Members(set(ASCII), set(class_ranges())) if is_wide and ascii_too else None


def of_another_bug(char: str, hits: Sequence[str]) -> list[str]:
    """The hits to triage separately. Code seldom treats whitespace and just one other family alike."""
    families = set(map(family_of, [char, *hits]))
    is_odd_pair = len(families) == 2 and "whitespace" in families
    return [hit for hit in hits if family_of(hit) != family_of(char)] if is_odd_pair else []


def generous_members(hits: Iterable[str]) -> Members:
    """The members of a slot for a wrong split, where a few hits bring in their whole class.

    Split patterns often name single punctuation marks and whitespace characters, so those classes need more hits.
    """
    members = Members(set(hits))
    by_class = defaultdict(list)
    for char in members.chars:
        by_class[class_of(char)].append(char)
    for name, found in by_class.items():
        needed = {"ASCII punctuation": 6, "ASCII whitespace": 5, "ASCII digits": 2}.get(name, 3)
        if len(found) >= (needed if name in ASCII_CLASSES else 2 - (len(by_class) > 2)):
            members.add_class(name)
    # Split patterns name whole families, such as all letters, so hits in several classes bring in their family.
    classes_hit = Counter(family_of(found[0]) for found in by_class.values())
    families = {family for family, count in classes_hit.items() if count >= _SCATTERED}
    if len(families - {"whitespace"}) > 1:
        families |= {"L", "M", "N", "P", "S", "Cc", "Cf", "Cn", "Co"}
    for name, examples in (ASCII_CLASSES | class_members()).items():
        if family_of(examples[0]) in families:
            members.add_class(name)
    members.chars.update(SPACES if "whitespace" in families else "")
    return members


def exact_members(
    char: str, results: dict[str, Probed], probe: Probe, reads_alike: Probe, *, alone: bool, few: bool
) -> Members:
    """The members of the slot that holds `char`, for a bug that shows on every character that sets it off.

    `alone` says that the text has no other slot, and `few` that probes are costly.

    `reads_alike` tells the characters that the reference normalizes to the same ids as this one.
    """
    results[char] = True

    def extend(chars: Iterable[str]) -> None:
        fresh = [c for c in dict.fromkeys(chars) if c not in results][:_REFINING_PROBES]
        results.update(zip(fresh, probe(fresh), strict=True))

    if not few:
        classes_hit = sorted({fine_class(c) for c in _hits(results) if not c.isascii()})
        extend("".join(map(_sample, classes_hit)))
    whole = _whole_classes(results)
    for _ in range(_REFINING_ROUNDS):
        before = len(results)
        extend(_between_hits_and_misses(results, whole, char if few else None))
        if len(results) == before:
            break
    stretches = _stretches(results)
    mine = _joined_with_near(char, stretches)
    relatives = [s for s in stretches if any(family_of(c) == family_of(char) for c in s)]
    families = {family_of(c) for c in _hits(results) if class_of(c) in whole}
    if not alone and (len(families) > 1 or len({family_of(s[0]) for s in stretches}) >= _SCATTERED):
        mine = stretches
    elif class_of(char) in whole or len(relatives) >= _SCATTERED:
        mine += [stretch for stretch in relatives if stretch not in mine]
    others = [stretch for stretch in stretches if stretch not in mine]
    mine += compress(others, reads_alike([stretch[0] for stretch in others]))
    members = Members({char}, strays=[s[0] for s in stretches if s not in mine][:_MAX_STRAYS])
    for name in whole.intersection(class_of(c) for stretch in mine for c in stretch):
        members.add_class(name)
    for stretch in mine:
        members.chars.update(c for c in stretch if c.isascii())
        wide = [c for c in stretch if not c.isascii()]
        rest = [c for c in wide if fine_class(c) not in members.classes]
        if rest and ord(wide[-1]) - ord(wide[0]) > 1:
            members.ranges.append((ord(wide[0]), ord(wide[-1])))
        else:
            members.chars.update(rest)
    if any(low <= ord(char) <= high for low, high in members.ranges):
        members.chars.discard(char)
    return members


def _hits(results: Results) -> list[str]:
    return [char for char, result in results.items() if result]


def _sample(name: str) -> str:
    """All characters of a small class. For a large class, an even sample and the starts of its ranges."""
    spans = class_ranges().get(name, [])
    codes = [code for low, high in spans for code in range(low, high + 1, 1 + (high - low) // 4096)]
    if len(codes) <= _SMALL_CLASS:
        return _scalars(codes)
    starts = [low for low, _ in spans]
    return _scalars([*codes[:: len(codes) // _CLASS_SAMPLE], *starts[:: 1 + len(starts) // _CLASS_SAMPLE]])


def _whole_classes(results: Results) -> set[str]:
    by_class = defaultdict(list)
    for char, result in results.items():
        if result is not None:
            by_class[class_of(char)].append(result)
    # Each whitespace character tends to have bugs of its own, so that class counts only if all of them are hits.
    return {
        name
        for name, answers in by_class.items()
        if len(answers) > 3 and _share_of_hits(answers) >= (1 if name == "ASCII whitespace" else _WHOLE)
    }


def _between_hits_and_misses(results: Results, whole: set[str], only_around: str | None) -> str:
    """Characters to try next, to find where each stretch of hits ends.

    With `only_around`, probes are costly, so only the two ends of that character's stretch are bisected.
    """
    ordered = sorted(c for c, result in results.items() if result is not None)
    edges = [pair for pair in pairwise(ordered) if results[pair[0]] != results[pair[1]]]
    edges = [(a, b) for a, b in edges if class_of(a if results[a] else b) not in whole]
    if only_around:
        edges = [e for e in edges if e[1] <= only_around][-1:] + [e for e in edges if e[0] >= only_around][:1]
    parts = 2 if only_around else 32
    spans = [(ord(a), ord(b)) for a, b in edges]
    return _scalars(low + (high - low) * i // parts for low, high in spans for i in range(1, parts))


def _stretches(results: Results) -> list[list[str]]:
    """Groups the hits, in order of code point, into stretches that no agreeing character interrupts."""
    ordered = sorted(char for char, result in results.items() if result is not None)
    return [list(chars) for is_hit, chars in groupby(ordered, results.get) if is_hit]


def _joined_with_near(char: str, stretches: list[list[str]]) -> list[list[str]]:
    """The stretch that holds the character, and those of its family that follow it closely on either side."""
    first = last = next(i for i, stretch in enumerate(stretches) if char in stretch)

    def are_near(left: list[str], right: list[str]) -> bool:
        close = ord(right[0]) - ord(left[-1]) <= _NEAR and not left[-1].isascii()
        return close and family_of(left[-1]) == family_of(right[0])

    while first and are_near(stretches[first - 1], stretches[first]):
        first -= 1
    while last + 1 < len(stretches) and are_near(stretches[last], stretches[last + 1]):
        last += 1
    return stretches[first : last + 1]


def dense_blocks(size: int = 64) -> list[str]:
    """The `DENSE` parts of Unicode, cut into texts of `size` characters, so that one probe tries many characters."""
    return [_scalars(range(start, start + size)) for area in DENSE for start in area[::size]]
