"""How far campaigns have come through the imported cases, so that the next one goes on from there."""

from collections.abc import Iterable, Mapping, Sequence

from tokfuzz.store.campaigns import SweepPosition
from tokfuzz.store.corpus import Entry

_NAME = "imported cases"
"""Its position is stored with those of the sweeps, under this name."""


class ImportProgress:
    def __init__(self, imported: Sequence[Entry], stored: Mapping[str, SweepPosition]) -> None:
        """Once every case has been tried, the next campaign starts at the first one again."""
        self._imported = imported
        reached = stored.get(_NAME, SweepPosition()).position
        self._reached = reached if reached < len(imported) else 0
        self._done: set[int] = set()

    @property
    def left(self) -> int:
        return len(self._imported) - self._reached

    def waiting(self) -> Sequence[Entry]:
        """Those that no campaign has reached, then the others."""
        return (*self._imported[self._reached :], *self._imported[: self._reached])

    def done(self, entries: Iterable[Entry]) -> None:
        self._done.update(map(id, entries))
        while self.left and id(self._imported[self._reached]) in self._done:
            self._reached += 1

    def position(self) -> dict[str, SweepPosition]:
        return {_NAME: SweepPosition(self._reached)} if self._imported else {}
