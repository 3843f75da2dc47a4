"""The words, ids and numbers that mutations insert: the tokenizer's, the subjects' and Unicode's."""

import string
import unicodedata
from collections.abc import Iterable, Sequence
from random import Random
from typing import TYPE_CHECKING, Any, TypeVar

from tokfuzz.engines.atheris.inputs import spell_ids
from tokfuzz.model.text import utf8

if TYPE_CHECKING:
    from tokfuzz_strategies.vocabulary import Vocabulary

T = TypeVar("T")

_SAMPLE = 20_000
_NAMED_MARKERS = 24
_LONGEST_WORD = 256
_PLANES_IN_USE = 0x20000
_CODE_POINTS = 0x110000


def extract(vocabulary: "Vocabulary", seed: int) -> dict[str, Any]:
    """What a `Dictionary` needs of a vocabulary, as plain data. Each seed takes another sample of tokens."""
    random = Random(seed)

    def sample(items: Sequence[T]) -> list[T]:
        return random.sample(items, _SAMPLE) if len(items) > _SAMPLE else list(items)

    markers, runs = list(vocabulary.markers), vocabulary.longest_runs
    ids = (vocabulary.special_ids, vocabulary.added_ids, vocabulary.reserved_ids, vocabulary.partial_ids)
    return {
        "markers": markers[:_NAMED_MARKERS] + random.sample(markers, min(len(markers), _NAMED_MARKERS)),
        "tokens": sample(vocabulary.tokens),
        "focus": [*vocabulary.focus, *map(chr, vocabulary.missing_bytes)],
        "units": [unit for unit, _ in runs],
        "lengths": sorted({count for _, count in runs}),
        "size": vocabulary.size,
        "ids": [sample(group) for group in ids if group],
    }


class Dictionary:
    def __init__(
        self, extracted: dict[str, Any], constants: Iterable[str | bytes | int], random: Random
    ) -> None:
        """`constants` are those in the subjects' code."""
        self._random = random
        self._size: int = extracted["size"]
        self._id_groups: list[list[int]] = extracted["ids"]
        self.lengths: list[int] = extracted["lengths"]
        """Of the vocabulary's longest runs."""
        constants = list(constants)
        self.numbers = [value for value in constants if isinstance(value, int) and value > 0]
        """That the subjects may compare a length, an id or a code point with."""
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
            (2, extracted["markers"]),
            (4, extracted["tokens"]),
            (3, extracted["focus"]),
            (1, extracted["units"]),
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
