"""How far campaigns have come through the sweeps and the imported cases, so that the next one goes on from there."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from tokfuzz.store.campaigns import SweepPosition
from tokfuzz.store.corpus import Entry

_IMPORTS = "imported cases"
"""The position in the imported cases is stored among the positions of the sweeps, under this name."""


class SweepProgress:
    def __init__(
        self, sweeps: Mapping[str, tuple[int, str]], stored: Mapping[str, SweepPosition], repeat: bool = False
    ) -> None:
        self._sweeps = sweeps
        # The stored name says what the sweep covers, so a sweep whose definition has changed starts again.
        self._names = {family: f"{family}: {claim} ({units})" for family, (units, claim) in sweeps.items()}
        starts = {family: stored.get(name, SweepPosition()) for family, name in self._names.items()}
        if repeat:
            starts = {f: s if s.position < sweeps[f][0] else SweepPosition() for f, s in starts.items()}
        self._on_older_code = {family for family, start in starts.items() if repeat and start.position}
        """These sweeps were begun by an earlier campaign, and a backend's code may have changed since."""
        self._next = {family: start.position for family, start in starts.items()}
        self._unclean = {family: set(start.incomplete_backends) for family, start in starts.items()}
        self._under_way: dict[str, set[int]] = {family: set() for family in sweeps}
        self._again: dict[str, list[int]] = {family: [] for family in sweeps}

    def take(self, family: str) -> int | None:
        if self._next[family] >= self._sweeps[family][0]:
            return None
        self._under_way[family].add(self._next[family])
        self._next[family] += 1
        return self._next[family] - 1

    def done(self, family: str, index: int, incomplete_backends: Collection[str]) -> None:
        """`incomplete_backends` are the backends that missed a case of this unit, or did not agree on one."""
        self._under_way[family].discard(index)
        self._unclean[family].update(incomplete_backends)

    def give_back(self, family: str, index: int) -> None:
        self._again[family].append(index)

    def leftover(self) -> tuple[str, int] | None:
        """The family and index of a unit of work that failed and must be done again, if there is one."""
        return next(((family, units.pop()) for family, units in self._again.items() if units), None)

    def is_done(self, family: str) -> bool:
        return self._position(family) >= self._sweeps[family][0]

    def all_done(self) -> bool:
        return all(map(self.is_done, self._sweeps))

    def positions(self) -> dict[str, SweepPosition]:
        return {
            name: SweepPosition(self._position(family), tuple(sorted(self._unclean[family])))
            for family, name in self._names.items()
        }

    def sentences(self, backends: Sequence[str], *, alone: bool = False) -> tuple[str, ...]:
        """With `alone`, the backends had no second implementation to agree with."""
        sentences, result = [], "pass the checks of a lone library" if alone else "agree"
        for family, (units, claim) in self._sweeps.items():
            clean = [spec for spec in backends if spec not in self._unclean[family]]
            if self._position(family) >= units and clean and family not in self._on_older_code:
                only_on = "" if len(clean) == len(backends) else f" on {', '.join(clean)}"
                sentences.append(f"{claim} {result}{only_on}")
        return tuple(sentences)

    def _position(self, family: str) -> int:
        return min(self._under_way[family], default=self._next[family])


class ImportProgress:
    def __init__(self, imported: Sequence[Entry], stored: Mapping[str, SweepPosition]) -> None:
        """Once every case has been tried, the next campaign starts at the first one again."""
        self._imported = imported
        reached = stored.get(_IMPORTS, SweepPosition()).position
        self._reached = reached if reached < len(imported) else 0
        self._done: set[int] = set()

    @property
    def left(self) -> int:
        return len(self._imported) - self._reached

    def waiting(self) -> Sequence[Entry]:
        """All the imported cases, beginning with those that no campaign has reached."""
        return (*self._imported[self._reached :], *self._imported[: self._reached])

    def done(self, entries: Iterable[Entry]) -> None:
        self._done.update(map(id, entries))
        while self.left and id(self._imported[self._reached]) in self._done:
            self._reached += 1

    def position(self) -> dict[str, SweepPosition]:
        return {_IMPORTS: SweepPosition(self._reached)} if self._imported else {}
