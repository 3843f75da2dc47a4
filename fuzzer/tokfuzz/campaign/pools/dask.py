"""Runs units of work on a Dask cluster. Each thread of a Dask worker drives one tokfuzz worker."""

import pickle
import uuid
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import count
from typing import NamedTuple

from tokfuzz.campaign.pools.dask_connection import DaskConnection, ThreadCounts, WorkerReply
from tokfuzz.campaign.pools.portable_assignment import pack
from tokfuzz.campaign.units import Assignment, Failed, Result, Unit, Update
from tokfuzz.events import Listener, Notice


class _Name(NamedTuple):
    address: str
    number: int

    def __str__(self) -> str:
        return self.address


class ClusterPool:
    """Starts a tokfuzz worker on every thread that the cluster has or gains, or on at most `workers` of them."""

    def __init__(self, assignment: Assignment, address: str, workers: int | None, listener: Listener) -> None:
        self._limit, self._emit = workers, listener
        self._campaign = f"tokfuzz-{uuid.uuid4().hex}"
        self._numbers = count(1)
        self._names: dict[str, _Name] = {}
        """The living workers, by the key under which the connection knows them."""
        self._units_sent: Counter[str] = Counter()
        self._refused: set[str] = set()
        self._is_waiting = False
        self._connection = DaskConnection(address, self._campaign, pack(assignment))

    def workers(self) -> Sequence[Hashable]:
        return list(self._names.values())

    def submit(self, worker: Hashable, unit: Unit, update: Update) -> None:
        key = self._key(worker)
        body = pickle.dumps((unit, update))
        self._connection.send(self._names[key].address, key, self._units_sent[key], body)
        self._units_sent[key] += 1

    def results(self, timeout: float) -> list[tuple[Hashable, Result]]:
        results: list[tuple[Hashable, Result]] = []
        for message in self._connection.receive(timeout):
            if not isinstance(message, WorkerReply):
                results += self._update(message)
            elif name := self._names.get(message.key):
                result = _result(message, name, in_set_up=self._units_sent[message.key] == 1)
                if isinstance(result, Failed) and result.worker_lost:
                    self._remove(message.key)
                results.append((name, result))
        return results

    def dismiss(self, worker: Hashable) -> None:
        """No further worker is started on the same Dask worker, since it would have the same fault."""
        if name := self._names.get(self._key(worker)):
            self._refused.add(name.address)
            self._remove(self._key(worker))

    def close(self) -> None:
        self._connection.close(sorted({name.address for name in self._names.values()}))
        self._names.clear()

    def _key(self, worker: Hashable) -> str:
        assert isinstance(worker, _Name)
        return f"{self._campaign}-{worker.number}"

    def _remove(self, key: str) -> None:
        del self._names[key], self._units_sent[key]
        self._connection.release(key)

    def _update(self, thread_counts: ThreadCounts) -> list[tuple[Hashable, Result]]:
        """Remove the workers whose Dask worker has left, and add one for each free thread."""
        lost: list[tuple[Hashable, Result]] = []
        for key, name in list(self._names.items()):
            if name.address not in thread_counts:
                self._remove(key)
                lost.append((name, Failed(f"worker {name} has left", worker_lost=True)))
        self._refused &= thread_counts.keys()
        taken = Counter(name.address for name in self._names.values())
        free = [
            (thread, address)
            for address, threads in thread_counts.items()
            if address not in self._refused
            for thread in range(taken[address], threads)
        ]
        for _, address in sorted(free)[: self._limit and self._limit - len(self._names)]:
            name = _Name(address, next(self._numbers))
            self._names[self._key(name)] = name
        if not self._names and not self._is_waiting:
            self._emit(Notice(f"Waiting for a Dask worker to join {self._connection.address}"))
        self._is_waiting = not self._names
        return lost


def _result(answer: WorkerReply, name: _Name, *, in_set_up: bool) -> Result:
    if isinstance(answer.body, bytes):
        result: Result = pickle.loads(answer.body)
        return result
    # A worker that could not be set up would fail again, so it is refused. One that failed later is replaced.
    if in_set_up:
        return Failed(answer.body, expected=True)
    return Failed(f"worker {name} was lost: {answer.body}", worker_lost=True)
