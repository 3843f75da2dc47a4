"""Decides when to give up on a call that has not answered, and whether that is a hang or a slow stream."""

import time

from tokfuzz.model.case import Call
from tokfuzz.model.outcome import Failure

_WALL_CLOCK_FACTOR = 10
"""A call is given up after this many times its limit, however little CPU time it was given."""
_LONGEST_STEP_SECONDS = 0.5
"""Readings come every 50 ms. A longer gap means that tokfuzz was suspended, so it counts as only this much."""
_SLOWING_DOWN = 0.6
"""A stream slows down if the second half of its time yields less than this share of the first half's pieces.
The share is 1 for linear work and 0.41 for quadratic work."""


class CallClock:
    """A call is late once it has used its limit in CPU time, or has stopped using the CPU at all.

    So a call that only waits for its turn on a busy machine does not count as a hang.
    """

    def __init__(self, limit: float, cpu: float, pieces: int) -> None:
        self._limit = limit
        self._last_reading = time.monotonic()
        self._waited = self._cpu_moved = self._stream_moved = 0.0
        self._cpu_began = self._cpu = cpu
        self._stream: list[tuple[float, int]] = [(cpu, pieces)]
        """Pairs of a CPU time and the number of pieces that a stream had given by then."""

    def failure(self, cpu: float, pieces: int, call: Call) -> Failure | None:
        """Takes a reading of the instance's CPU time and of a stream's progress. None means "keep waiting"."""
        previous, self._last_reading = self._last_reading, time.monotonic()
        self._waited += min(self._last_reading - previous, _LONGEST_STEP_SECONDS)
        waited, worked, limit = self._waited, cpu - self._cpu_began, self._limit
        if cpu != self._cpu:
            self._cpu, self._cpu_moved = cpu, waited
        if pieces != self._stream[-1][1]:
            self._stream.append((cpu, pieces))
            self._stream_moved = waited
        overdue = waited > _WALL_CLOCK_FACTOR * limit
        if not overdue and not (waited > limit and (worked > limit or waited - self._cpu_moved > limit / 2)):
            return None
        if len(self._stream) == 1 or waited - self._stream_moved > limit / 2:
            return Failure("timeout", f"no answer after {limit:.1f} s")
        halfway = max(done for at, done in self._stream if at <= self._cpu_began + worked / 2)
        if worked > limit and pieces - halfway < _SLOWING_DOWN * (halfway - self._stream[0][1]):
            done = f"{pieces:,} of {len(call.payload):,} ids"
            return Failure("slow", f"the stream slows down as it goes: {done} in {worked:.1f} s")
        return Failure("unavailable", "a stream too long for the backend's steady pace") if overdue else None
