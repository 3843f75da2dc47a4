"""Detects time that grows much faster than the text. It reads CPU time, so a busy machine raises no alarm."""

from collections.abc import Sequence

from tokfuzz.backends.client import Host
from tokfuzz.model.case import Call
from tokfuzz.model.outcome import Failure

SLOW_SECONDS = 0.08
"""Below this, growth does no harm and timings are mostly noise."""
STEP = 4
STEP_RATIO = 9.0
"""Linear work costs 4 times as much for 4 times the text, quadratic work 16 times."""
_FIRST_LENGTH = 2048
_REPEATS = 3
_DOUBLING_RATIO = 2.6
_LONGEST_SECONDS = 1.0


def cpu_seconds(host: Host, call: Call) -> float | None:
    """Hosts read their CPU clock only for encoding a text. Any other call is timed as a whole."""
    if isinstance(call.payload, str):
        (outcome,) = host.run([Call("cpu_time", call.payload)])
        return outcome / 1e9 if isinstance(outcome, int) else None
    before = host.busy_seconds
    (outcome,) = host.run([call])
    return None if isinstance(outcome, Failure) and outcome.kind != "error" else host.busy_seconds - before


def _cut(call: Call, length: int) -> Call:
    return call._replace(payload=call.payload[: max(0, length)])


def timings(host: Host, call: Call) -> list[float] | None:
    """The best times for a sixteenth, a quarter and all of the input, if they grow too fast at both steps.

    One step is not enough: it may cross from a fast path to a slower but linear one.
    """
    best = [float("inf")] * 3
    for repeat in range(_REPEATS):
        for i, share in enumerate((STEP * STEP, STEP, 1)):
            # Each repeat is a little shorter, so that no cache has seen it.
            seconds = cpu_seconds(host, _cut(call, len(call.payload) // share - repeat - 1))
            if seconds is None:
                return None
            # A clock that did not move has measured nothing.
            best[i] = min(best[i], seconds or best[i])
        if best[2] < SLOW_SECONDS or best[2] < STEP_RATIO * best[1]:
            return None
    # The shortest time is judged last, since a fresh host spends its first call warming up.
    return best if best[1] >= STEP_RATIO * 0.8 * best[0] else None


def first_slow_prefix(host: Host, call: Call) -> Call | None:
    """The call on a prefix of its input on which growth shows.

    Lengths rise until the time is measurable, and beyond that only while it still outruns them, since a linear
    term hides a quadratic one at first. So this stays cheap on a sound backend.
    """
    length, before = _FIRST_LENGTH if isinstance(call.payload, str) else _FIRST_LENGTH // 8, 0.0
    while length <= len(call.payload) and before < _LONGEST_SECONDS:
        seconds = cpu_seconds(host, _cut(call, length))
        if seconds is None:
            return None
        if seconds > SLOW_SECONDS * 1.5:
            if timings(host, _cut(call, length)):
                return _cut(call, length)
            if seconds < _DOUBLING_RATIO * before:
                return None
        length, before = length * 2, seconds
    return None


GROWTH_UNITS: Sequence[str] = (
    "a", " ", "\n", ".", "1", "中", "ab", "a ", " \n", "A", "\u0301", "😀", "\t", "é", "'", "\r\n", "aA", "<",
)  # fmt: skip
"""One of each class that a splitter or a merge loop treats in its own way."""
