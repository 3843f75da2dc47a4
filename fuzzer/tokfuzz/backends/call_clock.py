"""Decides when a call that has not answered yet is given up, and what to call that."""

import time

from tokfuzz.model.case import Call
from tokfuzz.model.outcome import Failure

_WALL_CLOCK_FACTOR = 10
_SLOWING_DOWN = 0.6
"""A stream does as much in the second half of its time as in the first if it is linear, and 0.41 times as much
if it is quadratic."""


class CallClock:
    """A call is late by CPU time or by standing still, so a busy machine is no hang."""

    def __init__(self, limit: float, cpu: float, pieces: int) -> None:
        self._limit = limit
        self._began = self._cpu_moved = self._stream_moved = time.monotonic()
        self._cpu_began = self._cpu = cpu
        self._stream: list[tuple[float, int]] = [(cpu, pieces)]
        """The CPU time at which a stream had given each number of pieces."""

    def failure(self, cpu: float, pieces: int, call: Call) -> Failure | None:
        """Take a reading of the instance's CPU time, and of a stream's progress."""
        now, limit = time.monotonic(), self._limit
        if cpu != self._cpu:
            self._cpu, self._cpu_moved = cpu, now
        if pieces != self._stream[-1][1]:
            self._stream.append((cpu, pieces))
            self._stream_moved = now
        waited, worked = now - self._began, cpu - self._cpu_began
        overdue = waited > _WALL_CLOCK_FACTOR * limit
        if not overdue and not (waited > limit and (worked > limit or now - self._cpu_moved > limit / 2)):
            return None
        if len(self._stream) == 1 or now - self._stream_moved > limit / 2:
            return Failure("timeout", f"no answer after {limit:.1f} s")
        halfway = max(done for at, done in self._stream if at <= self._cpu_began + worked / 2)
        if worked > limit and pieces - halfway < _SLOWING_DOWN * (halfway - self._stream[0][1]):
            done = f"{pieces:,} of {len(call.payload):,} ids"
            return Failure("slow", f"the stream slows down as it goes: {done} in {worked:.1f} s")
        return Failure("unavailable", "a stream too long for the backend's steady pace") if overdue else None
