"""The words, ids and numbers that mutations insert. They come from the tokenizer, the user's code and Unicode."""

import string
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import TypeVar

from tokfuzz.engines.atheris.inputs import spell_ids
from tokfuzz.model.text import utf8
from tokfuzz_strategies.vocabulary import Vocabulary

T = TypeVar("T")

_SAMPLE = 20_000
_NAMED_MARKERS = 24
_LONGEST_WORD = 256
_PLANES_IN_USE = 0x20000
_CODE_POINTS = 0x110000


def sample_of(vocabulary: Vocabulary, seed: int) -> Vocabulary:
    """A sample of the vocabulary that is small enough to send to a child. Each seed gives another sample."""
    random = Random(seed)

    def sample(items: Sequence[T]) -> list[T]:
        return random.sample(items, _SAMPLE) if len(items) > _SAMPLE else list(items)

    markers = list(vocabulary.markers)
    return replace(
        vocabulary,
        markers=markers[:_NAMED_MARKERS] + random.sample(markers, min(len(markers), _NAMED_MARKERS)),
        tokens=sample(vocabulary.tokens),
        special_ids=sample(vocabulary.special_ids),
        added_ids=sample(vocabulary.added_ids),
        reserved_ids=sample(vocabulary.reserved_ids),
        partial_ids=sample(vocabulary.partial_ids),
    )


class Dictionary:
    def __init__(
        self, vocabulary: Vocabulary, constants: Sequence[str | bytes | int], random: Random
    ) -> None:
        """`constants` are the values found in the user's Python code."""
        self._random = random
        self._size = vocabulary.size
        ids = (vocabulary.special_ids, vocabulary.added_ids, vocabulary.reserved_ids, vocabulary.partial_ids)
        self._id_groups = [group for group in ids if group]
        self.lengths = sorted({count for _, count in vocabulary.longest_runs})
        """The lengths of the vocabulary's longest runs."""
        self.numbers = [value for value in constants if isinstance(value, int) and value > 0]
        """Numbers with which the user's code may compare a length, an id or a code point."""
        literals = [value for value in constants if not isinstance(value, int)]
        categories: dict[str, list[str]] = {}
        for char in map(chr, range(0x80, _PLANES_IN_USE)):
            categories.setdefault(unicodedata.category(char), []).append(char)
        self._categories = list(categories.values())
        spaces = [*string.whitespace, "\x85", *categories["Zs"], *categories["Zl"], *categories["Zp"]]
        groups: list[tuple[int, Sequence[str | bytes]]] = [
            (4, [" ", " ", "\n", "\r", "\t", "\r\n"]),
            (1, spaces),
            (3, string.ascii_letters),
            (1, string.digits),
            (2, string.punctuation),
            (1, [*map(chr, range(0x20)), "\x7f"]),
            (2, vocabulary.markers),
            (4, vocabulary.tokens),
            (3, [*vocabulary.focus, *map(chr, vocabulary.missing_bytes)]),
            (1, [unit for unit, _ in vocabulary.longest_runs]),
            (8, literals),
            (1, [chr(number) for number in self.numbers if number < _CODE_POINTS]),
        ]
        self._groups = [words for share, words in groups if words for _ in range(share)]

    def word(self) -> bytes:
        random = self._random
        draw = random.random()
        if draw < 0.18:
            return utf8(random.choice(random.choice(self._categories)))
        if draw < 0.2:
            return utf8(chr(random.randrange(_CODE_POINTS)))
        word = random.choice(random.choice(self._groups))[:_LONGEST_WORD]
        return word if isinstance(word, bytes) else utf8(word)

    def id(self) -> bytes:
        random = self._random
        draw = random.random()
        if draw < 0.4 and self._id_groups:
            return spell_ids([random.choice(random.choice(self._id_groups))])
        if draw < 0.5:
            return spell_ids([random.choice([0, self._size - 1, self._size, *self.numbers])])
        return spell_ids([random.randrange(self._size if draw < 0.8 else min(self._size, 512))])
