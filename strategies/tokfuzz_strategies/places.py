"""Asks a tokenizer where a text must not be cut, and makes long texts that have such a place at every offset.

A library that cuts long text, for threads, a buffer or a cache, chooses the cut by the characters around it. So
places are told apart by the classes of the two characters that meet there.
"""

import string
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from tokfuzz_strategies.boundaries import MOTIFS
from tokfuzz_strategies.characters import CLASSES, MEMBERS
from tokfuzz_strategies.parts import Parts
from tokfuzz_strategies.tokens import tokens_of
from tokfuzz_strategies.vocabulary import Vocabulary

Encode = Callable[[Sequence[str]], Sequence[Sequence[int]]]
"""Gives the ids of each text, or no ids for a text that fails."""

GLUE = "1"
"""What stands between two places in a text. Nearly every split pattern makes a digit a piece of its own."""
COMMON = " \na.1'\r"
"""A member of each class that code which looks for a safe cut is likeliest to ask about."""
MAIN = COMMON + "A\téя中"
"""Those, and the other classes that much of the world's text is made of."""
_MEMBERS = (*MEMBERS, "я")
_STAND_INS = {char: members[0] for members in CLASSES.values() for char in members if char.isascii()}
_COARSE = str.maketrans("/_É", "..é")
_BY_RANGE = {"é": range(0xC0, 0x250), "я": range(0x400, 0x500), "中": range(0x4E00, 0xA000)}
_BY_CATEGORY = {"Lm": "ʰ", "So": "😀", "L": "あ", "M": "\u0301", "N": "٣", "Z": "\xa0", "C": "\u200d"}
_CONTRACTIONS = ("s", "t", "re", "ve", "m", "ll", "d", "S", "LL")
_SEQUENCES = (
    "e\u0323\u0301",
    "e\u0301\u0323",
    "\u1100\u1161\u11a8",
    "👍\u200d❤\ufe0f",
    "aΣa",
    "𠀀𠀀",
    "123456",
)
"""Texts that a normalizer, or a count of digits, treats as a whole."""
_TRIES = 4
_LONGEST_TOKEN = 16
_CONTEXT = 8
"""How many characters before a cut are sent along when it is tested within a longer text."""


class Place(NamedTuple):
    """Two texts whose ids, put together, are not those of the joined text."""

    before: str
    after: str

    @property
    def text(self) -> str:
        return self.before + self.after

    @property
    def classes(self) -> str:
        return stand_in(self.before[-1]) + stand_in(self.after[0])

    @property
    def coarse_classes(self) -> str:
        """Like `classes`, but all ASCII punctuation except the apostrophe is one class, as are all accented letters."""
        return self.classes.translate(_COARSE)


@cache
def stand_in(char: str) -> str:
    """The character that stands for this one's class."""
    if char in _STAND_INS:
        return _STAND_INS[char]
    category = unicodedata.category(char)
    script = next((member for member, codes in _BY_RANGE.items() if ord(char) in codes), None)
    if script and category[0] == "L":
        return "É" if script == "é" and char.isupper() else script
    return _BY_CATEGORY.get(category) or _BY_CATEGORY.get(category[0], "。")


def are_sensitive(places: Sequence[Place], encode: Encode) -> list[bool]:
    """For each place, whether a cut there changes the ids."""
    texts = list(dict.fromkeys(text for place in places for text in (*place, place.text)))
    ids = dict(zip(texts, encode(texts), strict=True))
    return [bool(ids[p.text]) and [*ids[p.before], *ids[p.after]] != list(ids[p.text]) for p in places]


def _cuts(text: str) -> Iterator[Place]:
    """Every way to cut the text in two. A digit at an end gets a letter beside it, to keep it apart from `GLUE`."""
    start, end = "a" * text[:1].isnumeric(), "a" * text[-1:].isnumeric()
    return (Place(start + text[:at], text[at:] + end) for at in range(1, len(text)))


def _candidates(vocabulary: Vocabulary) -> list[list[Place]]:
    """For each pair of classes, the places that are worth a try, shortest first."""
    texts = [left + right for left, right in product(_MEMBERS, repeat=2)]
    # Patterns look ahead and count, so some cuts matter only with a third character.
    texts += map("".join, product(COMMON + "\t", repeat=3))
    texts += [blank * 2 + member for blank in " \n" for member in _MEMBERS]
    by_classes = _by_classes(texts)
    for classes, places in _by_classes(_token_of_each_shape(vocabulary)).items():
        # The shortest tokens of a pair tend to fail alike, so the tries are spread over the longer ones too.
        by_classes[classes] += places[:2] + places[2 :: len(places) // _TRIES + 1]
    return [sorted(places, key=lambda place: len(place.text)) for places in by_classes.values()]


def _token_of_each_shape(vocabulary: Vocabulary) -> Iterable[str]:
    """The first short token for each sequence of classes."""
    tokens = [token for token in tokens_of(vocabulary) if len(token) <= _LONGEST_TOKEN and "\0" not in token]
    joined = "\0".join(reversed(tokens))
    shapes = joined.translate({ord(char): stand_in(char) for char in set(joined) - {"\0"}}).split("\0")
    return dict(zip(shapes, reversed(tokens), strict=False)).values()


def _by_classes(texts: Iterable[str]) -> defaultdict[str, list[Place]]:
    grouped = defaultdict(list)
    for text in sorted(dict.fromkeys(texts), key=len):
        for place in _cuts(text):
            grouped[place.classes].append(place)
    return grouped


def _at_punctuation(vocabulary: Vocabulary) -> Iterator[list[Place]]:
    """Places to try before and after each ASCII punctuation mark, since code may seek one of them, such as a comma."""
    tokens = (t for t in tokens_of(vocabulary) if len(t) <= 3 and t.isascii() and not t.lstrip().isalnum())
    places = [place for token in sorted(tokens, key=len) for place in _cuts(token)]
    for mark in string.punctuation:
        yield [place for place in places if place.before[-1] == mark][:_TRIES]
        yield [place for place in places if place.after[0] == mark][:_TRIES]


def _first_sensitive(alternatives: Iterable[list[Place]], encode: Encode) -> list[Place]:
    """From each list, the first place that is sensitive between two `GLUE`s."""
    found: list[Place] = []
    untried = list(filter(None, alternatives))
    while untried:
        answers = are_sensitive([Place(GLUE + p.before, p.after + GLUE) for p, *_ in untried], encode)
        found += [places[0] for places, hit in zip(untried, answers, strict=True) if hit]
        untried = [places[1:] for places, hit in zip(untried, answers, strict=True) if places[1:] and not hit]
    return list(dict.fromkeys(found))


def find_places(vocabulary: Vocabulary, encode: Encode) -> list[Place]:
    """A place for each pair of classes that has one, and places at punctuation, in contractions and combining marks.

    The first are those between `COMMON` classes.
    """
    texts = (*(f"it'{ending}" for ending in _CONTRACTIONS), *_SEQUENCES, *MOTIFS)
    alternatives = (
        *_candidates(vocabulary),
        *_at_punctuation(vocabulary),
        *(list(_cuts(text))[::-1] for text in texts),
    )
    order = MAIN + "".join(MEMBERS)
    found = _first_sensitive(alternatives, encode)
    return sorted(found, key=lambda place: sorted(map(order.index, place.classes), reverse=True))


def find_marker_places(vocabulary: Vocabulary, encode: Encode) -> list[Place]:
    """Places inside the shortest named marker, and beside it if it takes the spaces around it."""
    named = vocabulary.markers[: len(vocabulary.markers) - len(vocabulary.reserved_ids)]
    marker = min(named or vocabulary.markers, key=len, default="")
    beside = ([Place("a ", marker)], [Place(marker, " a")]) if marker else ()
    return _first_sensitive((list(_cuts(marker)), *beside), encode)


def motif_of(texts: Iterable[str]) -> str:
    """A text to repeat, in which the places within the given texts stay sensitive."""
    return "".join(text + GLUE for text in dict.fromkeys(texts))


def dense_motif(places: Sequence[Place], encode: Encode) -> str:
    """A shorter motif than `motif_of` gives, with a sensitive place for each of the places' `coarse_classes`.

    To bring each place to an unknown offset takes one long text for each byte of the motif, so every byte counts.
    Places therefore overlap or touch, wherever the tokenizer says that they stay sensitive.
    """
    # A long place goes first, since it may hold some of the short ones.
    shortest = {p.coarse_classes: p for p in sorted(places, key=lambda place: len(place.text.encode()))[::-1]}
    left = sorted(shortest.values(), key=lambda place: -len(place.text))
    motif = GLUE
    cuts: list[int] = []
    while left:
        # Each option is a place, and the text to which it is added.
        options = [(p, motif[:-size]) for size in (2, 1) for p in left if p.before.startswith(motif[-size:])]
        options = [*options[: 2 * _TRIES], *((place, motif) for place in left[:_TRIES])]
        recent = [cut for cut in cuts if cut > len(motif) - _CONTEXT]
        tests = [_at(start + p.text, cut) for p, start in options for cut in (*recent, len(start + p.before))]
        answers, width = are_sensitive(tests, encode), len(recent) + 1
        sound = (option for i, option in enumerate(options) if all(answers[i * width : (i + 1) * width]))
        place, start = next(sound, (left[0], motif + GLUE))
        offsets, motif = range(len(motif), len(start + place.text)), start + place.text
        added = [_at(motif, cut) for cut in offsets]
        hits = zip(offsets, added, are_sensitive(added, encode), strict=True)
        reached = {new.coarse_classes: cut for cut, new, hit in hits if hit}
        cuts += [reached[p.coarse_classes] for p in left if p.coarse_classes in reached]
        left = [p for p in left if p != place and p.coarse_classes not in reached]
    return motif


def _at(motif: str, cut: int) -> Place:
    return Place(motif[max(0, cut - _CONTEXT) : cut], motif[cut:] + GLUE)


def repeated(motif: str, shift: int, size: int) -> Parts:
    """Exactly `size` bytes of the motif over and over, starting `shift` bytes into it.

    As `shift` goes through the motif's bytes, each of its places comes to every offset, in bytes and in characters.
    """
    data = motif.encode()
    head = data[shift % len(data) :][:size]
    count, rest = divmod(size - len(head), len(data))
    return [(_whole_characters(head), 1), (motif, count), (_whole_characters(data[:rest]), 1)]


def _whole_characters(data: bytes) -> str:
    """The bytes as text, with a letter for each byte of a character that is cut."""
    return data.decode(errors="surrogateescape").translate(dict.fromkeys(range(0xDC80, 0xDD00), "a"))
