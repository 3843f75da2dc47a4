"""Finds wrong splits on a vocabulary of byte pairs, and carries each one back to the model's own vocabulary.

`dense_texts` puts many kinds of character side by side. `shape_of` reduces a text that differs to the characters
that matter. `Tokens.fitted_into` then finds real tokens that span each place in that shape.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import compress, islice
from typing import NamedTuple

import regex

from tokfuzz_strategies.characters import CLASSES, classmates, groups, scalar, span
from tokfuzz_strategies.dice import Dice
from tokfuzz_strategies.mixes import FRAGMENTS
from tokfuzz_strategies.vocabulary import Vocabulary
from tokfuzz_strategies.words import contraction

Differs = Callable[[Sequence[str]], Sequence[bool]]
"""Says for each text whether the backend's ids on the vocabulary of pairs differ from the reference's."""

_CLASSES = tuple(CLASSES.values())
_COMMON_CLASSES = 9
"""The first so many of `CLASSES` are those that nearly every split pattern names."""
_NOT_LITERAL = regex.compile(r"\\[pP]\{[^}]*\}|\\[a-zA-Z]|\(\?[a-z]*[:!=<>]+|\{[\d,]*\}|[][(){}|?*+^$\\]")
_TEXTS_PER_ALPHABET = 12
_MAX_PROBED = 8
_PROBES_PER_CLASS = 6
_FITS_PER_PLACE, _RANDOM_FILLINGS = 300, 1000
_SEPARATOR = "\ud800"
"""Stands between tokens when they are searched as one string. No token and no slot holds a surrogate."""


def literals_in(pattern: str) -> list[str]:
    """The strings and characters that a regex names, and the neighbours of those that may be the ends of a range."""
    strings = list(filter(None, _NOT_LITERAL.split(pattern)))
    chars = "".join(strings)
    beside = [scalar(ord(char) + step) for char in chars if not char.isascii() for step in (-1, 1)]
    return list(dict.fromkeys([*strings, *chars, *beside]))


def dense_texts(dice: Dice, vocabulary: Vocabulary, literals: Sequence[str]) -> list[str]:
    """Texts over one small random alphabet. Between them, they hold most sequences of three of its members."""
    alphabet = [dice.pick(members) for members in dice.picks(_CLASSES[:_COMMON_CLASSES], dice.between(2, 5))]
    alphabet += [dice.pick(members) for members in dice.picks(_CLASSES, 2)]
    alphabet += [dice.pick(dice.pick(list(_members().values()))), dice.pick(alphabet) * dice.between(2, 9)]
    alphabet += [dice.pick(literals)] if literals and dice.chance(0.5) else []
    alphabet += [
        kind(dice, vocabulary)[:24] for kind in (contraction, *dice.picks(FRAGMENTS, 1)) if dice.chance(0.5)
    ]
    # The short ones are there because a pattern may treat the ends of a text specially.
    return ["".join(dice.picks(alphabet, dice.pick((3, 24, 48)))) for _ in range(_TEXTS_PER_ALPHABET)]


@cache
def _members() -> dict[str, str]:
    """The characters beyond ASCII by class. The key is the class in the syntax of `regex`."""
    by_class = {r"\p{Han}": groups()["han"], r"[\p{White_Space}--\p{ASCII}]": CLASSES["wide space"]}
    for name in (name for name in groups() if len(name) == 2):
        by_class[rf"[\p{{{name}}}--\p{{Han}}--\p{{White_Space}}--\p{{ASCII}}]"] = groups()[name]
    found = {key: "".join(regex.findall(key, chars, regex.V1)) for key, chars in by_class.items()}
    return {key: chars for key, chars in found.items() if chars}


class Slot(NamedTuple):
    """One place in a shape, and what can stand there while the text still differs."""

    original: str
    chars: str
    classes: tuple[str, ...]
    """Keys of `_members`."""

    @property
    def pattern(self) -> str:
        escapes = (rf"\U{ord(char):08x}" for char in self.chars)
        return f"[{''.join([*escapes, *self.classes])}]"

    def filling(self, dice: Dice) -> str:
        if self.classes and dice.chance(0.6):
            return dice.pick(_members()[dice.pick(self.classes)])
        return dice.pick(self.chars) if dice.chance(0.5) else self.original


class Shape:
    """A short text that is split wrongly, with the other characters that could stand in each of its places."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        self.slots = slots
        self.text = "".join(slot.original for slot in slots)
        self.search = regex.compile("".join(slot.pattern for slot in slots), regex.V1).search


def smallest(text: str, differs: Differs) -> str:
    """Delete stretches of the text for as long as it still differs."""
    while True:
        widths = {len(text) >> halvings for halvings in range(1, len(text).bit_length())} | {1, 2, 3}
        shorter = {text[:at] + text[at + w :] for w in widths for at in range(0, len(text), max(1, w // 2))}
        candidates = sorted(shorter - {""}, key=lambda each: (len(each), each))
        if not (found := next(compress(candidates, differs(candidates)), None)):
            return text
        text = found


def shape_of(text: str, differs: Differs, dice: Dice) -> Shape:
    """Try ASCII and some characters of every class in each place of a text that `smallest` has given."""
    if len(text) > _MAX_PROBED:
        # So long a text differs for the length of a run, and any member of the run's class should do.
        return Shape([_slot_of_class(char) for char in text])
    slots = []
    for at, original in enumerate(text):
        probes = [("", char) for char in span(0, 0x80)]
        probes += [
            (key, c) for key, chars in _members().items() for c in dice.picks(chars, _PROBES_PER_CLASS)
        ]
        hits = list(compress(probes, differs([text[:at] + char + text[at + 1 :] for _, char in probes])))
        chars = "".join(dict.fromkeys([original, *(char for _, char in hits)]))
        slots.append(Slot(original, chars, tuple(dict.fromkeys(key for key, _ in hits if key))))
    return Shape(slots)


def _slot_of_class(char: str) -> Slot:
    classes = tuple(key for key in _members() if regex.match(key, char, regex.V1))
    return Slot(char, classmates(char) if char.isascii() else char, classes)


class Tokens:
    """The model's own tokens, ready to be searched for those that fit a shape."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        tokens = Dice(0).shuffled([token for token in vocabulary.tokens if len(token) > 1])
        self._joined = _SEPARATOR.join(["", *tokens, ""])

    def fitted_into(self, shape: Shape, dice: Dice) -> list[str]:
        """Texts of the shape in which a real token may span the wrong split, wherever in the shape that is."""
        texts = [shape.text]
        # Where a run is too long, the wrong split is near its end.
        for place in range(1, len(shape.slots))[-_MAX_PROBED:]:
            texts += self._spanning(shape, place, dice)
        # A token that holds only part of a character cannot be searched for as text, and is met by chance.
        texts += ("".join(slot.filling(dice) for slot in shape.slots) for _ in range(_RANDOM_FILLINGS))
        return list(dict.fromkeys(texts))

    def _spanning(self, shape: Shape, place: int, dice: Dice) -> Iterator[str]:
        """Lay tokens over the shape so that they span `place`. A token may end inside the shape, or beyond it."""
        slots, joined = [slot.pattern for slot in shape.slots], self._joined
        before = after = ""
        for slot in slots[: place - 1]:
            before = f"(?:{_SEPARATOR}|{before}{slot})"
        for slot in reversed(slots[place + 1 :]):
            after = f"(?:{_SEPARATOR}|{slot}{after})"
        left, right = slots[place - 1], slots[place]
        fits = regex.compile(f"{left}(?={right}{after})(?<={before}{left})", regex.V1)
        start = dice.below(len(joined))
        matches = (match for ends in ((start, None), (0, start)) for match in fits.finditer(joined, *ends))
        for match in islice(matches, _FITS_PER_PLACE):
            at = match.end()
            head = joined[joined.rfind(_SEPARATOR, 0, at) + 1 : at]
            tail = joined[at : joined.find(_SEPARATOR, at)]
            yield shape.text[: max(0, place - len(head))] + head + tail + shape.text[place + len(tail) :]
