"""The sweep engine: what can be enumerated, in units that are the same in every process."""

from collections.abc import Mapping
from itertools import chain

from tokfuzz.engines.batches import compare_all
from tokfuzz.engines.engine import Context, Probe
from tokfuzz.engines.sweeps.spaces import spaces


class SweepEngine:
    """A unit is complete unless the probe expired during it."""

    def __init__(self, context: Context) -> None:
        self._spaces = spaces(context)

    def families(self) -> Mapping[str, float]:
        total = sum(space.weight for space in self._spaces.values())
        return {name: space.weight / total for name, space in self._spaces.items()}

    def units(self, family: str) -> int:
        """How many units cover the sweep. Later ones are empty."""
        space = self._spaces[family]
        return sum(-(-len(tier) // space.per_unit) for tier in space.tiers)

    def claim(self, family: str) -> str:
        """What a finished sweep has covered, as a noun phrase."""
        return self._spaces[family].claim

    def run(self, family: str, index: int, probe: Probe) -> None:
        space = self._spaces[family]
        for tier in space.tiers:
            units = -(-len(tier) // space.per_unit)
            if index < units:
                # Striding makes each unit a sample of the whole tier.
                compare_all(chain.from_iterable(map(space.cases, tier[index::units])), probe)
                return
            index -= units

    def close(self) -> None:
        pass
