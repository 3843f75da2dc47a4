"""Makes a divergence show again: with the earlier calls that it needs, in the simplest operation that shows it,
and often enough to measure its rate."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tokfuzz.compare import growth
from tokfuzz.compare.judge import Judge
from tokfuzz.model.case import Call, Case, make_call, texts_of
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.outcome import Failure
from tokfuzz.model.payloads import IDS, TEXT
from tokfuzz.model.results import unpack
from tokfuzz.model.text import from_parts, to_parts
from tokfuzz.model.verdict import DEADLY, Verdict
from tokfuzz.triage.symptom import main_text

FLAKY_TRIES = 12
HANG_MARGIN = 2
"""A shrunk case must hang for this many times the limit, so that it also hangs on a faster machine."""
_SLOW_LENGTH = 1 << 20
_STACK_OVERFLOW = re.compile("SIGSEGV|overflowed its stack")
_DEEP_RUN, _STACK_MARGIN = 5_000, 32
"""A run must be this long to overflow a stack, and is then lengthened by one part in so many."""


class Reproduction(NamedTuple):
    judge: Judge
    case: Case
    verdict: Verdict
    cold: bool = False
    """Whether the case must run in a fresh host."""
    tries: int = 1
    """How often a variation must be run before it counts as agreeing."""


def reproduce_cold(judge: Judge, case: Case, history: Case, kind: str) -> Reproduction | None:
    """Replays the case in fresh hosts: first alone, then after more and more of its history, then repeatedly."""
    recent = (history[-count:] for count in (1, 64, 2048))
    attempts = (case[-1:], case, *((*calls, *case) for calls in recent), (*history, *case))
    for attempt in {len(attempt): attempt for attempt in attempts}.values():
        if (verdict := judge.verdict(attempt, cold=True)).diverged:
            # A race that happened to show on this attempt would look as if it needed the history, so ask again.
            if all(judge.verdict(attempt, cold=True).diverged for _ in range(2 if judge.host.forks else 0)):
                return Reproduction(judge, attempt, verdict, cold=True)
            return Reproduction(judge, attempt, verdict, judge.host.forks, FLAKY_TRIES)
    if kind in DEADLY and history:
        # A backend that dies after a number of calls may die later in a replay than in the search, because the
        # history lacks the calls made for timings and baselines. So the history is run again after the case.
        calls = (*history, *case, *history)
        outcomes = judge.host.run_cold(calls, max_deaths=1)
        if isinstance(last := outcomes[-1], Failure) and last.kind == kind:
            verdict = judge.verdict(calls[: len(outcomes)], cold=True)
            if verdict.diverged:
                return Reproduction(judge, calls[: len(outcomes)], verdict, cold=True)
    for _ in range(FLAKY_TRIES * 4 if kind != "timeout" else 0):
        if (verdict := judge.verdict(case, cold=judge.host.forks)).diverged:
            return Reproduction(judge, case, verdict, judge.host.forks, FLAKY_TRIES)
        if verdict.kind == "timeout" or len(main_text(case[-1])) > 1 << 14:
            break
    return None


def plainest(found: Reproduction) -> Reproduction:
    """Moves to `encode` or `decode` if the bug shows there too, since the other operations are built on those."""
    judge, call = found.judge, found.case[-1]
    if len(found.case) > 1 or judge.check not in ("reference", "itself", "survives"):
        return found
    is_compared = judge.check != "survives" and judge.spec in judge.bench.candidates
    plain = Judge(judge.bench, judge.spec, "reference" if is_compared else "survives")
    for simpler in _simpler_calls(call, found.verdict, judge):
        verdict = plain.verdict((simpler,))
        both_fail = isinstance(verdict.actual, Failure) == isinstance(found.verdict.actual, Failure)
        if verdict.diverged and both_fail:
            return plainest(found._replace(judge=plain, case=(simpler,), verdict=verdict))
    return found


def _simpler_calls(call: Call, verdict: Verdict, judge: Judge) -> list[Call]:
    operation = call.operation
    if operation.simpler:
        return [call._replace(op=operation.simpler)]
    if operation.plain_encode:
        return []
    if operation.changed_by and not call.gives_ids:
        (ids,) = judge.host.run([Call("encode", call.text)])
        skip = call.option("skip_special_tokens")
        decodes = (
            [make_call("decode", unpack(ids), skip_special_tokens=skip)] if isinstance(ids, bytes) else []
        )
        options = {name: value for name, value in call.options.items() if name != "skip_special_tokens"}
        twins = [Call(operation.twin, call.text, options)] if operation.twin else []
        return [Call("encode", call.text), *decodes, *twins]
    texts = sorted(set(texts_of(call)), key=len, reverse=True)[:16]
    if operation.uses_template and isinstance(verdict.expected, bytes):
        texts.append(judge.bench.tokens.join(unpack(verdict.expected)).decode(errors="ignore"))
    return [Call(op.name, text) for op in OPERATIONS.values() if op.plain_encode for text in texts]


def as_growth(judge: Judge, case: Case) -> Reproduction | None:
    """Looks for quadratic growth behind a timeout on long input. Growth shows on shorter input, in less time."""
    if not judge.host.backend.has_cpu_time:
        return None
    call, text = case[-1], main_text(case[-1])
    runs = sorted(to_parts(text), key=lambda part: -len(part[0]) * part[1])[:1]
    units = [unit for unit, count in runs if count > 1]
    texts = [u * (_SLOW_LENGTH // len(u)) for unit in units for u in dict.fromkeys((unit[0], unit))]
    for candidate in [call] if call.holds(IDS) else [Call("encode", each) for each in (*texts, text)]:
        if slow := growth.first_slow_prefix(judge.host, candidate):
            timed = Judge(judge.bench, judge.spec, "growth")
            if (verdict := timed.verdict((slow,))).diverged:
                return Reproduction(timed, (slow,), verdict)
    return None


def first_that_hangs(judge: Judge, steps: Sequence[Case], cold: bool) -> Case | None:
    """The first of the shrinker's `steps`, smallest first, that hangs well past the real time limit.

    Shrinking uses a much shorter limit, so where time grows exponentially its last case is merely slow.
    """
    try:
        for step in (steps[i] for i in (0, 1, 2, 4, 8, 16, 32) if i < len(steps)):
            judge.timeout = judge.host.timeout_for(step[-1]) * HANG_MARGIN
            if judge.verdict(step, cold=cold).diverged:
                return step
    finally:
        judge.timeout = None
    return None


def past_the_stack_limit(case: Case, verdict: Verdict) -> Case:
    """The case with its long run a little longer, if the crash may be a stack overflow.

    Each process has a slightly different amount of stack, so the shortest run that crashes one may not crash another.
    """
    call, message = case[-1], verdict.actual.message if isinstance(verdict.actual, Failure) else ""
    if verdict.kind != "crash" or not call.holds(TEXT) or not _STACK_OVERFLOW.search(message):
        return case
    parts = ((unit, n + n // _STACK_MARGIN * (n >= _DEEP_RUN)) for unit, n in to_parts(call.text))
    return (*case[:-1], call.with_payload(from_parts(tuple(parts))))


def cold_rate(found: Reproduction, case: Case) -> tuple[float, Verdict | None]:
    """The share of replays in fresh hosts that diverge, and the verdict of one that did."""
    judge = found.judge
    cheap = judge.host.forks and found.verdict.kind not in ("timeout", "slow")
    replays = FLAKY_TRIES * 2 if found.tries > 1 else 3 if cheap else 1
    cold = judge.host.forks or found.tries == 1
    verdicts = [judge.verdict(case, cold=cold) for _ in range(replays)]
    diverged = [verdict for verdict in verdicts if verdict.diverged]
    return len(diverged) / replays, diverged[0] if diverged else None
