"""Keeps track of a pool's workers: who is set up, who is busy, and what each has been told."""

import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from tokfuzz.campaign.pools.base import Pool
from tokfuzz.campaign.units import Failed, Filtered, Ready, Result, Searched, Settle, SetUp, Unit, Update
from tokfuzz.errors import TokfuzzError
from tokfuzz.events import Listener, Notice

_MAX_LOST_IN_SET_UP = 12
"""A campaign gives up once this many workers in a row die while they start. The size of the pool is added, since
a machine that leaves a cluster takes all of its workers with it."""


@dataclass
class _State:
    findings_sent: int = 0
    entries_sent: int = 0
    unit: Unit | None = None
    since: float = 0.0
    is_ready: bool = False
    holds: int = 0
    """How many divergences the worker has neither explained nor handed to triage."""
    is_crowded: bool = False
    settled_at: Hashable = None
    """The campaign's state and `holds` at the worker's last `Settle` unit. Another is useless until they change."""


class WorkerStates:
    def __init__(self, pool: Pool, update_since: Callable[[int, int], Update], listener: Listener) -> None:
        self.pool, self._update_since, self._emit = pool, update_since, listener
        self._states: dict[Hashable, _State] = {}
        self._refusals: dict[str, bool] = {}
        """The warnings about refused workers, each with whether it has been emitted yet."""
        self._lost_in_set_up = self._largest = 0
        self.ready: Ready | None = None
        """The first answer to `SetUp`. A worker whose answer has other backends or versions is refused."""

    @property
    def size(self) -> int:
        return len(self._states)

    @property
    def any_ready(self) -> bool:
        return any(worker.is_ready for worker in self._states.values())

    def units(self) -> list[Unit]:
        """The units of work that are under way, not counting `SetUp`."""
        return [w.unit for w in self._states.values() if w.unit is not None and w.is_ready]

    def assign(self, next_unit: Callable[[], Unit | None]) -> None:
        self.assign_each(lambda _name, _is_crowded: next_unit())

    def assign_each(self, next_unit: Callable[[Hashable, bool], Unit | None]) -> None:
        """`next_unit` is told an idle worker's name, and whether it is crowded (see `Filtered.is_crowded`)."""
        alive = self.pool.workers()
        self._largest = max(self._largest, len(alive))
        for name in alive:
            worker = self._states.setdefault(name, _State())
            if worker.unit is None and (
                unit := next_unit(name, worker.is_crowded) if worker.is_ready else SetUp()
            ):
                self._submit(name, worker, unit)

    def assign_settling(self, unit: Settle, state: Hashable) -> None:
        """Give `unit` to each idle worker that holds divergences, unless nothing has changed since its last try."""
        for name in self.pool.workers():
            worker = self._states.get(name)
            if worker and worker.unit is None and worker.holds and worker.settled_at != (state, worker.holds):
                worker.settled_at = (state, worker.holds)
                self._submit(name, worker, unit)

    def _submit(self, name: Hashable, worker: _State, unit: Unit) -> None:
        sent = (worker.findings_sent, worker.entries_sent)
        update = self._update_since(*sent) if worker.is_ready else Update()
        worker.findings_sent += len(update.findings)
        worker.entries_sent += len(update.entries)
        worker.unit, worker.since = unit, time.monotonic()
        self.pool.submit(name, unit, update)

    def results(self, timeout: float) -> Iterator[tuple[Unit, Result, float]]:
        """Finished units, each with the seconds that it took."""
        results = self.pool.results(timeout)
        # All our workers on one Dask worker are lost together, with the same message. It is shown once.
        for loss in dict.fromkeys(r.message for _, r in results if isinstance(r, Failed) and r.worker_lost):
            self._emit(Notice(loss, "warning"))
        for name, result in results:
            worker = self._states.get(name)
            if worker is None:
                continue
            unit, worker.unit = worker.unit, None
            if isinstance(result, Failed) and result.worker_lost:
                del self._states[name]
            if isinstance(result, Searched | Filtered):
                filtered = result.divergences if isinstance(result, Searched) else result
                worker.holds, worker.is_crowded = filtered.held, filtered.is_crowded
            if isinstance(unit, SetUp):
                self._set_up(name, worker, result)
            elif unit is not None:
                yield unit, result, time.monotonic() - worker.since

    def _set_up(self, name: Hashable, worker: _State, result: Result) -> None:
        if isinstance(result, Ready):
            self.ready = self.ready or result
            problem = _mismatch(self.ready, result)
            worker.is_ready, self._lost_in_set_up = not problem, 0
        elif isinstance(result, Failed) and result.worker_lost:
            self._lost_in_set_up += 1
            if self._lost_in_set_up > _MAX_LOST_IN_SET_UP + self._largest:
                raise TokfuzzError("workers keep dying while they start; the machine may be out of memory")
            return
        else:
            assert isinstance(result, Failed)
            problem = result.message
            if self.ready is None and len(self._states) == 1:
                raise TokfuzzError(problem)
        if problem:
            self._refusals.setdefault(f"worker {name} is refused: {problem}", False)
            del self._states[name]
            self.pool.dismiss(name)
        # Until some worker is ready, the settings may be at fault, which is raised above as one error instead.
        if self.ready is not None:
            for notice in [notice for notice, given in self._refusals.items() if not given]:
                self._refusals[notice] = True
                self._emit(Notice(notice, "warning"))


def _mismatch(first: Ready, other: Ready) -> str:
    """How a worker differs from the first one, if it does. One campaign must not mix releases of a backend."""
    theirs = {(b.spec, b.is_reference): b for b in other.backends}
    for ours in first.backends:
        backend = theirs.get((ours.spec, ours.is_reference))
        if backend is None or (backend.version, backend.operations) != (ours.version, ours.operations):
            has = (backend.problem or f"version {backend.version}") if backend else "missing"
            return f"the campaign has {ours.spec} {ours.version}, and there it is {has}"
    return "" if first.sweeps == other.sweeps else "its sweeps differ, as under another version of Python"
