"""Divides search time among the input sources. Each keeps a minimum, and earns more by adding to the corpus."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tokfuzz.campaign.units import InputSource

FLOOR = 0.7
"""The fraction of its starting share that an input source keeps, however little it yields."""
MAX_BONUS = 1.5
_MEMORY_SECONDS = 2.0
"""The rate at which a source adds corpus entries is averaged over about this much of its search time."""


@dataclass
class _Usage:
    share: float
    clock: float = 0.0
    """The seconds that the source has used, divided by its share. The source with the lowest clock goes next."""
    next_index: int = 0
    unit_seconds: float = 0.1
    novelty_per_second: float = 0.0


class Scheduler:
    def __init__(self, shares: Mapping[InputSource, float], first: Sequence[InputSource] = ()) -> None:
        self._usages = {source: _Usage(share) for source, share in shares.items()}
        for place, source in enumerate(first):
            self._usages[source].clock = 1e-9 * (place - len(first))
        self._first = first
        self._charged: dict[tuple[InputSource, int], float] = {}

    def __bool__(self) -> bool:
        return bool(self._usages)

    def delay(self, delays: Mapping[InputSource, float]) -> None:
        """Let each of these sources wait for about so many seconds of search."""
        for source in delays.keys() & self._usages.keys():
            self._usages[source].clock += delays[source]

    def take(self) -> tuple[InputSource, int]:
        """The next source and unit index. Its clock advances by an estimate now, so other workers get other sources."""
        source = min(self._usages, key=lambda a: (self._usages[a].clock, -self._usages[a].share))
        usage = self._usages[source]
        index, usage.next_index = usage.next_index, usage.next_index + 1
        self._charged[source, index] = usage.unit_seconds / self._share(usage)
        usage.clock += self._charged[source, index]
        return source, index

    def record(self, source: InputSource, index: int, seconds: float, novelty: int) -> None:
        """Replace a unit's estimated time by its real time. `novelty` is how many corpus entries it added."""
        charged = self._charged.pop((source, index), 0.0)
        if (usage := self._usages.get(source)) is None:
            return
        seconds = max(seconds, 0.01)
        if index == 0 and source in self._first:
            seconds = min(seconds, usage.unit_seconds)  # Any time beyond that went into warming up the hosts.
        usage.clock += seconds / self._share(usage) - charged
        usage.unit_seconds = seconds
        weight = min(1.0, seconds / _MEMORY_SECONDS)
        usage.novelty_per_second += weight * (novelty / seconds - usage.novelty_per_second)

    def retire(self, source: InputSource) -> None:
        """Stop scheduling a source. The share of a finished sweep goes to the other sweeps."""
        if (retired := self._usages.pop(source, None)) and source.is_sweep:
            sweeps = [usage for other, usage in self._usages.items() if other.is_sweep]
            total = sum(usage.share for usage in sweeps)
            for usage in sweeps:
                usage.share *= 1 + retired.share / total

    def _share(self, usage: _Usage) -> float:
        mean = sum(a.novelty_per_second for a in self._usages.values()) / len(self._usages)
        # Late in a campaign the mean is near zero. Without the added 1, one new entry would earn the whole bonus.
        return usage.share * (FLOOR + min(MAX_BONUS, (1 - FLOOR) * usage.novelty_per_second / (mean + 1)))
