"""The source of every random choice.

A recipe is a plain function that takes `Dice`. Under `strategy`, Hypothesis makes the recipe's choices and can
shrink each toward its first option. With seeded dice the same recipe runs far faster, but cannot be shrunk.
"""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, TypeVar

from hypothesis import strategies as st

from tokfuzz_strategies.vocabulary import Vocabulary

T = TypeVar("T")

_GENERIC = Vocabulary()


class Dice:
    """Choices from a seeded generator."""

    def __init__(self, seed: int | str) -> None:
        self.random = Random(seed)
        self._uniform = self.random.random

    def below(self, bound: int) -> int:
        return int(self._uniform() * bound)

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._uniform() * len(options))]

    def picks(self, options: Sequence[T], count: int) -> list[T]:
        return self.random.choices(options, k=count)

    def chance(self, probability: float) -> bool:
        return self._uniform() < probability

    def between(self, low: int, high: int) -> int:
        return low + self.below(high - low + 1)

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return self.fork().random.sample(items, len(items))

    def fork(self) -> "Dice":
        """Seeded dice, for making more choices than Hypothesis can record in one example."""
        return self


class _DrawnDice(Dice):
    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw

    def below(self, bound: int) -> int:
        return self._draw(st.integers(0, bound - 1)) if bound > 1 else 0

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def picks(self, options: Sequence[T], count: int) -> list[T]:
        return [self.pick(options) for _ in range(count)] if count <= 8 else self.fork().picks(options, count)

    def chance(self, probability: float) -> bool:
        return self.below(100) >= 100 - round(100 * probability)

    def fork(self) -> Dice:
        return Dice(self.below(2**32))


Fragment = Callable[[Dice, Vocabulary], str]
"""A recipe for a few characters of one kind. It gives no surrogate, so fragments can be joined freely."""


def strategy(
    recipe: Callable[..., T], vocabulary: Vocabulary | None, *arguments: Any
) -> st.SearchStrategy[T]:
    """The values of `recipe(dice, vocabulary, *arguments)`."""
    return _drawn(lambda dice: recipe(dice, vocabulary or _GENERIC, *arguments))


@st.composite
def _drawn(draw: st.DrawFn, recipe: Callable[[Dice], T]) -> T:
    return recipe(_DrawnDice(draw))
