"""Finds the sizes at which a backend changes its ways, from steps in the CPU time and the threads of its calls.

A threshold is only a place to search. A false one wastes some time, and cannot cause a finding.
"""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise

from tokfuzz.backends.client import Host
from tokfuzz.compare.bench import Bench
from tokfuzz.model.case import Call
from tokfuzz.model.threshold import Threshold

SIZES = tuple(3 << power for power in range(6, 18))
"""Doubling sizes from 192 bytes to 384 KB. They lie between the powers of two, where thresholds are likeliest."""
STEP = 1.3
"""One more byte must change the time by this factor."""
_LONGEST_NANOSECONDS = 30_000_000
"""Once a call takes this long, no larger size is timed."""
_THREAD_NANOSECONDS = 20_000
_CONFIRMATIONS = 3
_LETTERS = "etaoinshrdlu"

Measure = Callable[[int], float]
"""A reading for a text of the given size."""


class _NoReading(Exception):
    """The call failed. Finding out why is left to the families that compare."""


def threshold_of_threads(uses_threads: Callable[[int], bool], sizes: tuple[int, ...]) -> int | None:
    """The least size that uses other threads, if the smallest of `sizes` does not."""
    high = next(filter(uses_threads, sizes[::3] + sizes[-1:]), None)
    if high is None or high == sizes[0]:
        return None
    low = sizes[0]
    while high > low + 1:
        middle = (low + high) // 2
        low, high = (low, middle) if uses_threads(middle) else (middle, high)
    return high if not any(uses_threads(high * 7 // 8) for _ in range(_CONFIRMATIONS)) else None


def steps_in_time(nanoseconds: Measure, sizes: tuple[int, ...]) -> Iterator[int | None]:
    """Each size at which one more byte changes the time by `STEP`. Between them come Nones, as chances to pause."""
    rates: dict[int, float] = {}
    for size in sizes:
        rates[size] = nanoseconds(size) / size
        yield None
        if rates[size] * size > _LONGEST_NANOSECONDS:
            break
    for low, high in pairwise(rates):
        if _ratio(rates[low], rates[high]) > STEP:
            yield _step_between(nanoseconds, (low, rates[low]), (high, rates[high]))


def _step_between(nanoseconds: Measure, low: tuple[int, float], high: tuple[int, float]) -> int | None:
    """Bisects between two sizes, each with its time for a byte. A gradual change fades as they come closer."""
    while high[0] > low[0] + 1:
        size = (low[0] + high[0]) // 2
        middle = (size, nanoseconds(size) / size)
        if _ratio(low[1], middle[1]) > _ratio(middle[1], high[1]):
            high = middle
        else:
            low = middle
        if _ratio(low[1], high[1]) < STEP:
            return None
    slower, faster = (high[0], low[0]) if high[1] > low[1] else (low[0], high[0])
    is_step = all(nanoseconds(slower) > STEP * nanoseconds(faster) for _ in range(_CONFIRMATIONS))
    return high[0] if is_step else None


def _ratio(first: float, second: float) -> float:
    return max(first, second) / min(first, second)


class ThresholdSearch:
    """Measures each local candidate once, a little at a time."""

    def __init__(self, bench: Bench) -> None:
        self.found: list[Threshold] = []
        self._bench = bench
        self._random = random.Random(0)
        self._steps = self._all_steps()

    def go_on(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for threshold in self._steps:
            if threshold and not any(map(threshold.is_like, self.found)):
                self.found.append(threshold)
            if time.monotonic() > deadline:
                return

    def _all_steps(self) -> Iterator[Threshold | None]:
        for sign in ("threads", "piece", "prefix", "text"):
            for spec, host in list(self._bench.candidates.items()):
                limit = min(filter(None, (SIZES[-1], self._bench.lineup.max_size, host.backend.max_size)))
                sizes = tuple(size for size in SIZES if size <= limit)
                if not sizes or host.backend.slow_calls or not host.backend.has_cpu_time:
                    continue
                with suppress(_NoReading):
                    for size in self._sizes(host, sign, sizes):
                        yield Threshold(spec, size, sign) if size else None

    def _sizes(self, host: Host, sign: str, sizes: tuple[int, ...]) -> Iterator[int | None]:
        if sign == "threads":
            yield threshold_of_threads(partial(self._uses_threads, host), sizes)
        else:
            yield from steps_in_time(partial(self._nanoseconds, host, sign), sizes)

    def _uses_threads(self, host: Host, size: int) -> bool:
        calls = (Call("other_threads_time", self._words(size)) for _ in range(2))
        return all(self._readings(host, [call])[0] > _THREAD_NANOSECONDS for call in calls)

    def _nanoseconds(self, host: Host, sign: str, size: int) -> float:
        """The best of a few readings. Each has a text of its own, which no cache has seen."""
        repeats = range(4 if size < 1 << 13 else 2)
        if sign == "prefix":
            texts = [
                start + ending for _ in repeats for start in [self._words(size)] for ending in ("1", "2")
            ]
        else:
            texts = [self._words(size) if sign == "text" else self._word(size) for _ in repeats]
        readings = self._readings(host, [Call("cpu_time", text) for text in texts])
        return max(1, min(readings[1::2] if sign == "prefix" else readings))

    def _readings(self, host: Host, calls: list[Call]) -> list[int]:
        if host not in self._bench.candidates.values():
            raise _NoReading
        readings = [each for each in host.run_aside(calls, max_deaths=1) if isinstance(each, int)]
        if len(readings) < len(calls):
            raise _NoReading
        return readings

    def _word(self, size: int) -> str:
        return ("".join(self._random.choices(_LETTERS, k=min(size, 1021))) * (size // 1021 + 1))[:size]

    def _words(self, size: int) -> str:
        line = " the cat sat on a mat.\nIt"
        return (self._word(6) + line * (size // len(line) + 1))[:size]
