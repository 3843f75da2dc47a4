"""Keeps track of a pool's workers: who is set up, who is busy, and what each has been told."""

import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from tokfuzz.campaign.pools.local import Pool
from tokfuzz.campaign.units import Failed, News, Ready, Result, Searched, Settle, SetUp, Sorted, Unit
from tokfuzz.errors import TokfuzzError
from tokfuzz.events import Listener, Notice

_MAX_LOST_IN_SET_UP = 12
"""In a row, beyond one for each worker: a machine that leaves a cluster takes many along."""
Cursor = tuple[int, int]
"""How many findings and corpus entries a worker has been sent."""


@dataclass
class _Member:
    cursor: Cursor = (0, 0)
    unit: Unit | None = None
    since: float = 0.0
    is_ready: bool = False
    holds: int = 0
    """Divergences that it has neither explained nor handed to triage."""
    settled_at: Hashable = None
    """The state of the campaign in which its last `Settle` unit got nowhere."""


class WorkerStates:
    def __init__(
        self, pool: Pool, news_since: Callable[[Cursor], tuple[News, Cursor]], listener: Listener
    ) -> None:
        self._pool, self._news_since, self._emit = pool, news_since, listener
        self._members: dict[Hashable, _Member] = {}
        self._refused: set[Hashable] = set()
        self._refusals: dict[str, bool] = {}
        """Each notice, and whether it has been given."""
        self._lost_in_set_up = self._largest = 0
        self.ready: Ready | None = None
        """The first worker's answer, which every other one must match."""

    @property
    def size(self) -> int:
        return len(self._members)

    def expects_workers(self) -> bool:
        """Whether the pool has any that have not been refused."""
        return not self._refused.issuperset(self._pool.workers())

    def units(self) -> list[Unit]:
        """Those under way, set-up aside."""
        return [m.unit for m in self._members.values() if m.unit is not None and m.is_ready]

    def assign(self, next_unit: Callable[[], Unit | None]) -> None:
        alive = self._pool.workers()
        self._largest = max(self._largest, len(alive))
        for name in alive:
            if name in self._refused:
                continue
            member = self._members.setdefault(name, _Member())
            if member.unit is None and (unit := next_unit() if member.is_ready else SetUp()):
                self._submit(name, member, unit)

    def assign_settling(self, unit: Settle, state: Hashable) -> None:
        """To each idle worker that holds divergences, unless it has already tried in vain in this `state`."""
        for name in self._pool.workers():
            member = self._members.get(name)
            if member and member.unit is None and member.holds and member.settled_at != (state, member.holds):
                member.settled_at = (state, member.holds)
                self._submit(name, member, unit)

    def _submit(self, name: Hashable, member: _Member, unit: Unit) -> None:
        news, member.cursor = self._news_since(member.cursor) if member.is_ready else (News(), (0, 0))
        member.unit, member.since = unit, time.monotonic()
        self._pool.submit(name, unit, news)

    def results(self, timeout: float) -> Iterator[tuple[Unit, Result, float]]:
        """Finished units, each with the seconds that it took."""
        results = self._pool.results(timeout)
        # The seats of one Dask worker go together, with the same message.
        for loss in dict.fromkeys(r.message for _, r in results if isinstance(r, Failed) and r.worker_lost):
            self._emit(Notice(loss, "warning"))
        for name, result in results:
            member = self._members.get(name)
            if member is None:
                continue
            unit, member.unit = member.unit, None
            if isinstance(result, Failed) and result.worker_lost:
                del self._members[name]
            if isinstance(result, Searched | Sorted):
                member.holds = (result.sorted if isinstance(result, Searched) else result).held
            if isinstance(unit, SetUp):
                self._set_up(name, member, result)
            elif unit is not None:
                yield unit, result, time.monotonic() - member.since

    def _set_up(self, name: Hashable, member: _Member, result: Result) -> None:
        if isinstance(result, Ready):
            self.ready = self.ready or result
            problem = _mismatch(self.ready, result)
            member.is_ready, self._lost_in_set_up = not problem, 0
        elif isinstance(result, Failed) and result.worker_lost:
            self._lost_in_set_up += 1
            if self._lost_in_set_up > _MAX_LOST_IN_SET_UP + self._largest:
                raise TokfuzzError("workers keep dying while they start; the machine may be out of memory")
            return
        else:
            assert isinstance(result, Failed)
            problem = result.message
            if self.ready is None and len(self._members) == 1:
                raise TokfuzzError(problem)
        if problem:
            self._refusals.setdefault(f"worker {name} is refused: {problem}", False)
            self._refused.add(name)
            del self._members[name]
            self._pool.dismiss(name)
        # While no worker is ready, the fault may be the campaign's, which is said once, as an error.
        if self.ready is not None:
            for notice in [notice for notice, given in self._refusals.items() if not given]:
                self._refusals[notice] = True
                self._emit(Notice(notice, "warning"))


def _mismatch(first: Ready, other: Ready) -> str:
    """Outcomes from different releases must not be mixed in one campaign."""
    theirs = {(b.spec, b.is_reference): b for b in other.backends}
    for ours in first.backends:
        backend = theirs.get((ours.spec, ours.is_reference))
        if backend is None or (backend.version, backend.operations) != (ours.version, ours.operations):
            has = (backend.problem or f"version {backend.version}") if backend else "missing"
            return f"the campaign has {ours.spec} {ours.version}, and there it is {has}"
    return "" if first.sweeps == other.sweeps else "its sweeps differ, as under another version of Python"
