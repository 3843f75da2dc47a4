"""Deals with a divergence that does not show again when it is replayed.

One wrong answer, error, crash or hang is evidence enough, as it is for a race, so it becomes a finding with a
measured rate. The exception is a process that was killed, because nothing shows who sent the signal.
"""

import math
import time
from dataclasses import replace

from tokfuzz.compare.judge import Judge
from tokfuzz.model.case import Call, Case, case_size
from tokfuzz.model.finding import Cause, Divergence, Finding, kind_family
from tokfuzz.model.outcome import Failure
from tokfuzz.model.payloads import TEXT
from tokfuzz.model.verdict import Verdict
from tokfuzz.triage.generalize.generalization import Generalization
from tokfuzz.triage.record import bare_finding, completed

_NOT_ASKED_AGAIN = (
    "It could not be asked again. With several workers, another's call may have been the fatal one."
)
_REPEAT_SECONDS = 1.5
_ENOUGH_HITS = 8
_KILLS_TO_BLAME = 3
"""Somebody may kill a host during the replays too, but hardly this often within `_REPEAT_SECONDS`."""
_BATCH_CALLS, _BATCH_BYTES = 500, 1 << 16


def was_killed(divergence: Divergence) -> bool:
    """Whether the host died of a signal that a user, the kernel or the backend itself may have sent."""
    actual = divergence.actual
    message = actual.message if isinstance(actual, Failure) and actual.kind == "crash" else ""
    return message.startswith(("SIGKILL", "SIGTERM"))


def repeat(
    judge: Judge, case: Case, kind: str, seconds: float, *, max_hits: int = 1, max_runs: float = math.inf
) -> tuple[int, list[Verdict]]:
    """Runs the case over and over. Returns the number of runs, and the verdicts of those that diverged."""
    deadline, family = time.monotonic() + seconds, kind_family(judge.check, kind)
    hits: list[Verdict] = []
    total, size = 0, 2
    while len(hits) < max_hits and total < max_runs and time.monotonic() < deadline:
        verdicts = judge.verdicts([case] * size)
        hits += [v for v in verdicts if v.diverged and kind_family(judge.check, v.kind) == family]
        total += size
        size = max(1, min(size * 4, _BATCH_CALLS, _BATCH_BYTES // (case_size(case) + 1)))
    return total, hits


def finding_by_chance(judge: Judge, divergence: Divergence, calls_so_far: int) -> Finding | None:
    """None if the host was killed and replays do not show that the backend is to blame."""
    case, verdict = divergence.case, divergence.verdict
    rate = 1 / max(2, calls_so_far)
    boundary = f"It came once in the search's first {calls_so_far:,} calls, and no replay gave it again."
    subject, triggers = "some calls, now and then", [{"type": "chance"}]
    if not judge.host.backend.restartable and divergence.kind == "crash":
        subject, triggers = "the call after which it stopped answering", []
        boundary, rate = _NOT_ASKED_AGAIN, 1.0
    plainest = (Call(case[-1].op, "a"),) if case[-1].holds(TEXT) else case[-1:]
    for attempt in (plainest, case) if triggers and judge.host.backend.restartable else ():
        total, hits = repeat(judge, attempt, divergence.kind, _REPEAT_SECONDS, max_hits=_ENOUGH_HITS)
        if (_KILLS_TO_BLAME if was_killed(divergence) else 1) <= len(hits) < total:
            case, verdict, rate = attempt, hits[0], len(hits) / total
            boundary = f"It came in {len(hits):,} of {total:,} replays."
            subject = how_often(rate)
            break
    else:
        if was_killed(divergence):
            return None
    finding = bare_finding(judge, divergence, case, verdict)
    finding = replace(finding, cause=Cause(triggers=tuple(triggers)), rate=rate)
    return completed(finding, finding.library, Generalization(triggers, subject, boundary), judge, verdict)


def how_often(rate: float) -> str:
    return "most calls" if rate > 0.5 else f"about one call in {float(f'{1 / rate:.1g}'):,.0f}"
