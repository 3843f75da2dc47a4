"""Detects time that grows much faster than the text. It reads CPU time, so a busy machine raises no alarm."""

from tokfuzz.backends.client import Host
from tokfuzz.model.case import Call
from tokfuzz.model.outcome import Failure
from tokfuzz.model.payloads import TEXT

SLOW_SECONDS = 0.08
"""A call that takes less time than this is never reported: it does no harm, and its timing is mostly noise."""
STEP = 4
STEP_RATIO = 9.0
"""Time grows too fast if `STEP` times the input takes this many times as long. Linear is 4, and quadratic 16."""
_FIRST_LENGTH = 2048
_REPEATS = 3
_CLEAR_RATIO = 12.0
"""Growth by this much at both steps, in two repeats, is not noise. A third repeat is then left out."""
_DOUBLING_RATIO = 2.6
_LONGEST_SECONDS = 1.0


def cpu_seconds(host: Host, call: Call) -> float | None:
    """The CPU time for encoding a text. For any other payload, the elapsed time. None if the call gave no answer."""
    if call.holds(TEXT):
        (outcome,) = host.run([Call("cpu_time", call.payload)])
        return outcome / 1e9 if isinstance(outcome, int) else None
    before = host.busy_seconds
    (outcome,) = host.run([call])
    return None if isinstance(outcome, Failure) and outcome.kind != "error" else host.busy_seconds - before


def _cut(call: Call, length: int) -> Call:
    return call.with_payload(call.payload[: max(0, length)])


def timings(host: Host, call: Call) -> list[float] | None:
    """The best times for a sixteenth, a quarter and all of the input, if they grow too fast at both steps.

    A single step would not be proof, because a library may switch from a fast path to a slower path that is linear.
    """
    best = [float("inf")] * 3
    for repeat in range(_REPEATS):
        for i, share in enumerate((STEP * STEP, STEP, 1)):
            # Each repeat is a little shorter, so that no cache has seen it.
            seconds = cpu_seconds(host, _cut(call, len(call.payload) // share - repeat - 1))
            if seconds is None:
                return None
            # A time of zero means that the clock is too coarse for this call, so it is ignored.
            best[i] = min(best[i], seconds or best[i])
        if best[2] < SLOW_SECONDS or best[2] < STEP_RATIO * best[1]:
            return None
        if repeat and min(best[2] / best[1], best[1] / best[0]) >= _CLEAR_RATIO:
            break
    # The shortest time is judged last, since a fresh host spends its first call warming up.
    return best if best[1] >= STEP_RATIO * 0.8 * best[0] else None


def first_slow_prefix(host: Host, call: Call) -> Call | None:
    """The call with its input cut to the first length at which time grows too fast, or None.

    The length is doubled until the time can be measured. A linear cost can hide a quadratic cost at first, so the
    doubling goes on for as long as the time clearly more than doubles. On a sound backend it stops early.
    """
    length, before = _FIRST_LENGTH if call.holds(TEXT) else _FIRST_LENGTH // 8, 0.0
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


GROWTH_UNITS = (
    "a", " ", "\n", ".", "1", "中", "ab", "a ", " \n", "A", "\u0301", "😀", "\t", "é", "'", "\r\n", "aA", "<",
)  # fmt: skip
"""Strings to repeat into long texts: one for each kind of text that splitting or merging treats differently."""
