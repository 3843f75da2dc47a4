"""What a family of the Hypothesis engine works with during one unit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from tokfuzz.engines.engine import Context, Probe
from tokfuzz.engines.hypothesis.draws import draw
from tokfuzz.model.case import NO_OPTIONS, Call, Case
from tokfuzz_strategies.dice import Dice, strategy

T = TypeVar("T")
CallKind = tuple[str, Mapping[str, Any]]
"""An operation on a text, with its options."""

ENCODE: CallKind = ("encode", NO_OPTIONS)
_WAYS: Mapping[str, Sequence[CallKind]] = {
    "encode": [ENCODE] * 11,
    "encode_ordinary": [("encode_ordinary", NO_OPTIONS)] * 3,
    "add_special_tokens": [("encode", {"add_special_tokens": True})],
    "encode_offsets": [("encode_offsets", NO_OPTIONS)],
}
TEXT_OPERATIONS = frozenset(_WAYS)

_strategy = lru_cache(maxsize=64)(strategy)


class CaseGenerator:
    def __init__(self, context: Context, family: str, index: int, probe: Probe) -> None:
        self.context, self.index, self.probe = context, index, probe
        self.vocabulary, self.max_size = context.vocabulary, context.max_size
        self.dice = Dice(f"{context.seed}/{family}/{index}")
        self.ways = [way for name, ways in _WAYS.items() if name in context.operations for way in ways]
        self.distinct_ways = [ways[0] for name, ways in _WAYS.items() if name in context.operations]

    def draw(self, recipe: Callable[..., T], *arguments: Any) -> T:
        """A shape from Hypothesis. It costs as much as dozens of short cases, so multiply it."""
        shape: T = draw(_strategy(recipe, self.vocabulary, *arguments), self.dice.random)
        return shape

    def roll(self, recipe: Callable[..., T], *arguments: Any) -> T:
        """A value of the same recipe from the seeded dice."""
        return recipe(self.dice, self.vocabulary, *arguments)

    def sizes(self, low: int, high: int) -> tuple[int, int]:
        return min(low, self.max_size), min(high, self.max_size)

    def singles(self, texts: Iterable[str], way: CallKind | None = None) -> list[Case]:
        """A case for each text, all of one operation."""
        op, options = way or self.dice.pick(self.ways)
        limit, new = self.max_size, tuple.__new__
        # A named tuple's own constructor is a Python function, and would double the cost.
        return [(new(Call, (op, text[:limit], options)),) for text in texts]

    def sequence(self, texts: Iterable[str], way: CallKind | None = None) -> Case:
        """One case that encodes the texts in a row."""
        return tuple(call for (call,) in self.singles(texts, way))
