"""Runs units of work on a Dask cluster. Each thread of a Dask worker is a seat for one of our workers."""

import pickle
import uuid
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from tokfuzz.campaign.pools.dask_connection import Answer, Link, Roster
from tokfuzz.campaign.pools.portable_assignment import pack
from tokfuzz.campaign.units import Assignment, Failed, News, Result, Unit
from tokfuzz.events import Listener, Notice


class _Name(NamedTuple):
    address: str
    number: int

    def __str__(self) -> str:
        return self.address


@dataclass
class _Seat:
    name: _Name
    turn: int = 0
    """How many units it has been sent."""


class ClusterPool:
    """Uses every seat that the cluster has or gains, or at most `workers` of them."""

    def __init__(self, assignment: Assignment, address: str, workers: int | None, listener: Listener) -> None:
        self._limit, self._emit = workers, listener
        self._campaign = f"tokfuzz-{uuid.uuid4().hex}"
        self._numbers = count(1)
        self._seats: dict[str, _Seat] = {}
        self._refused: set[str] = set()
        self._is_waiting = False
        self._link = Link(address, self._campaign, pack(assignment))

    def workers(self) -> Sequence[Hashable]:
        return [seat.name for seat in self._seats.values()]

    def submit(self, worker: Hashable, unit: Unit, news: News) -> None:
        key = self._key(worker)
        seat = self._seats[key]
        self._link.send(seat.name.address, key, seat.turn, pickle.dumps((unit, news)))
        seat.turn += 1

    def results(self, timeout: float) -> list[tuple[Hashable, Result]]:
        results: list[tuple[Hashable, Result]] = []
        for message in self._link.receive(timeout):
            if not isinstance(message, Answer):
                results += self._update(message)
            elif seat := self._seats.get(message.seat):
                result = _result(message, seat)
                if isinstance(result, Failed) and result.worker_lost:
                    self._vacate(message.seat)
                results.append((seat.name, result))
        return results

    def dismiss(self, worker: Hashable) -> None:
        """Its Dask worker gets no new seats, since they would be no different."""
        if seat := self._seats.get(self._key(worker)):
            self._refused.add(seat.name.address)
            self._vacate(self._key(worker))

    def close(self) -> None:
        self._link.close(sorted({seat.name.address for seat in self._seats.values()}))
        self._seats.clear()

    def _key(self, worker: Hashable) -> str:
        assert isinstance(worker, _Name)
        return f"{self._campaign}-{worker.number}"

    def _vacate(self, key: str) -> None:
        del self._seats[key]
        self._link.release(key)

    def _update(self, roster: Roster) -> list[tuple[Hashable, Result]]:
        """Give up the seats of Dask workers that have left, and take the free ones."""
        lost: list[tuple[Hashable, Result]] = []
        for key, seat in list(self._seats.items()):
            if seat.name.address not in roster:
                self._vacate(key)
                lost.append((seat.name, Failed(f"worker {seat.name} has left", worker_lost=True)))
        self._refused &= roster.keys()
        taken = Counter(seat.name.address for seat in self._seats.values())
        free = [
            (thread, address)
            for address, threads in roster.items()
            if address not in self._refused
            for thread in range(taken[address], threads)
        ]
        for _, address in sorted(free)[: self._limit and self._limit - len(self._seats)]:
            name = _Name(address, next(self._numbers))
            self._seats[self._key(name)] = _Seat(name)
        if not self._seats and not self._is_waiting:
            self._emit(Notice(f"Waiting for a Dask worker to join {self._link.address}"))
        self._is_waiting = not self._seats
        return lost


def _result(answer: Answer, seat: _Seat) -> Result:
    if isinstance(answer.body, bytes):
        result: Result = pickle.loads(answer.body)
        return result
    # A seat that could not even be set up would fail again, and one that failed later is in doubt.
    if seat.turn == 1:
        return Failed(answer.body, expected=True)
    return Failed(f"worker {seat.name} was lost: {answer.body}", worker_lost=True)
