"""The sweep engine, which tries every case of a finite space. Every process divides a space into the same units."""

from collections.abc import Mapping
from functools import partial
from itertools import chain

from tokfuzz.engines.batches import compare_all
from tokfuzz.engines.engine import Context, Engine, Probe
from tokfuzz.engines.sweeps.spaces import spaces
from tokfuzz.engines.sweeps.tables import table_spaces


class SweepEngine(Engine):
    """A unit of work runs all of its cases, unless the probe expires first."""

    def __init__(self, context: Context) -> None:
        self._spaces = {**spaces(context), **table_spaces(context)}

    def families(self) -> Mapping[str, float]:
        total = sum(space.weight for space in self._spaces.values())
        return {name: space.weight / total for name, space in self._spaces.items()}

    def units(self, family: str) -> int:
        """How many units of work cover the sweep. A unit with a higher index does nothing."""
        space = self._spaces[family]
        return sum(-(-len(tier) // space.per_unit) for tier in space.tiers)

    def claim(self, family: str) -> str:
        """What a finished sweep has covered, as a noun phrase."""
        return self._spaces[family].claim

    def run(self, family: str, index: int, probe: Probe) -> None:
        space = self._spaces[family]
        cases = partial(space.derived_cases, probe) if space.derived_cases else space.cases
        for tier in space.tiers:
            units = -(-len(tier) // space.per_unit)
            if index < units:
                # A unit takes every n-th item, so that an unfinished sweep has still sampled the whole tier.
                compare_all(chain.from_iterable(map(cases, tier[index::units])), probe)
                return
            index -= units
