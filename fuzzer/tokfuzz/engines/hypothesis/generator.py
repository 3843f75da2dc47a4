"""The random choices and helpers that a family of the Hypothesis engine uses during one unit of work."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from tokfuzz.engines.engine import Context, Probe
from tokfuzz.model.case import NO_OPTIONS, Call, Case, Options
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.payloads import TEXT
from tokfuzz_strategies.dice import Dice

T = TypeVar("T")
CallKind = tuple[str, Options]
"""The name of an operation that takes one text, and the options to call it with."""

ENCODE: CallKind = ("encode", NO_OPTIONS)
_TUNED_WEIGHTS = {"encode": 11, "encode_ordinary": 3, "add_special_tokens": 1}
_WEIGHTS = _TUNED_WEIGHTS | {
    name: _TUNED_WEIGHTS.get(name, 1)
    for name, operation in OPERATIONS.items()
    if operation.payload_type is TEXT and not (operation.looks_up or operation.changed_by)
}
"""How often a text is sent to each operation that takes one text."""
TEXT_OPERATIONS = frozenset(_WEIGHTS)


def _call_kind(name: str) -> CallKind:
    return ("encode", {name: True}) if name == "add_special_tokens" else (name, NO_OPTIONS)


class CaseGenerator:
    def __init__(self, context: Context, family: str, index: int, probe: Probe) -> None:
        self.context, self.index, self.probe = context, index, probe
        self.vocabulary, self.max_size = context.vocabulary, context.max_size
        self.dice = Dice(f"{context.seed}/{family}/{index}")
        offered = [name for name in _WEIGHTS if name in context.operations]
        self.call_kinds = [_call_kind(name) for name in offered]
        self._weighted_call_kinds = [_call_kind(name) for name in offered for _ in range(_WEIGHTS[name])]

    def roll(self, recipe: Callable[..., T], *arguments: Any) -> T:
        """A value of the recipe, from the seeded dice."""
        return recipe(self.dice, self.vocabulary, *arguments)

    def any_call_kind(self) -> CallKind:
        return self.dice.pick(self._weighted_call_kinds)

    def sizes(self, low: int, high: int) -> tuple[int, int]:
        return min(low, self.max_size), min(high, self.max_size)

    def singles(self, texts: Iterable[str], call_kind: CallKind | None = None) -> list[Case]:
        """A case of one call for each text. All use `call_kind`, or else one kind that is picked at random."""
        op, options = call_kind or self.any_call_kind()
        limit, new = self.max_size, tuple.__new__
        # A named tuple's own constructor is a Python function, and would double the cost.
        return [(new(Call, (op, text[:limit], options)),) for text in texts]

    def sequence(self, texts: Iterable[str], call_kind: CallKind | None = None) -> Case:
        """One case with a call for each text, in order."""
        return tuple(call for (call,) in self.singles(texts, call_kind))
