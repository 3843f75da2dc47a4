"""Compares records on every candidate, in their order, and replays each difference to confirm it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain
from typing import NamedTuple

from tokfuzz.backends.client import Host
from tokfuzz.backends.journal import Batches
from tokfuzz.compare.batch import Mismatch
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge, differential_check
from tokfuzz.compare.verdict import baseline, reference_failure, verdicts_of
from tokfuzz.model.case import Call, Case
from tokfuzz.model.finding import Divergence
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.outcome import Failure, Outcome
from tokfuzz.model.results import TOKEN_IDS, unpack
from tokfuzz.model.verdict import Verdict
from tokfuzz.triage.chance import was_killed
from tokfuzz.workflows.audit.calls import CallChooser

NEIGHBOURS = 16
"""A cache bug shows only after earlier calls. So this many records run again before a unit's first record, and this
many calls before the replay of a change that does not show on its own."""
_HISTORY_CHUNK = 64
"""Changes share their earlier calls in chunks of this size, since a copy for each would take quadratic memory."""
_BOTH_REFUSE = "the reference and the backend both raise an error on it"
_KILLED = "the backend's process was killed during the call, and a replay agreed"
_REFERENCE_VARIES = "the reference gave two different answers for it"


class Differs(NamedTuple):
    expected_tokens: int | None
    actual_tokens: int | None
    confirmed: bool
    policy: str | None


@dataclass
class Comparison:
    """What one candidate made of some records, by their index. It agreed on those that are not listed."""

    changed: dict[int, Differs] = field(default_factory=dict)
    skipped: dict[int, str] = field(default_factory=dict)
    mismatches: list[tuple[int | None, Mismatch]] = field(default_factory=list)
    """What triage must explain, each with its record's index, or None if that record does not count as changed."""
    notes: set[str] = field(default_factory=set)
    away: dict[str, str] = field(default_factory=dict)
    """For each host that was asked, why it gave no answer to its latest call; empty if it answered."""


class _Answers(NamedTuple):
    """The calls of all the records in one list, with what one candidate and its references made of each."""

    spec: str
    calls: list[Call]
    expected: list[Outcome]
    actual: list[Outcome]
    earlier: Batches
    """What the candidate had served before these calls."""


def compare_records(
    bench: Bench, chooser: CallChooser, cases: Sequence[Case], lead_in: int
) -> dict[str, Comparison]:
    """The first `lead_in` cases are not judged. They run so that the first record follows its real neighbours."""
    ops = sorted({"encode", *(call.op for case in cases for call in case)})
    alike: defaultdict[Hashable, list[str]] = defaultdict(list)
    for spec in bench.candidates:
        alike[chooser.habits(spec), *(bench.oracle(spec, op) for op in ops)].append(spec)
    comparisons = {}
    for specs in alike.values():
        notes: set[str] = set()
        chosen, reasons = chooser.cases_for(specs[0], cases, notes)
        oracles = {op: bench.oracle(specs[0], op) for op in {call.op for case in chosen for call in case}}
        if lacking := {op: _why_lacking(bench, specs[0], op) for op, host in oracles.items() if not host}:
            for i, case in enumerate(chosen):
                if reason := next((lacking[call.op] for call in case if call.op in lacking), None):
                    chosen[i], reasons[i] = (), reason
        calls = list(chain.from_iterable(chosen))
        for answers in _ask(bench, specs, calls, {op: host for op, host in oracles.items() if host}):
            result = Comparison(skipped={i: why for i, why in reasons.items() if i >= lead_in}, notes=notes)
            if answers.actual != answers.expected or Failure in map(type, answers.actual):
                _judge(bench, answers, chosen, lead_in, result)
            if calls and (oracle := oracles[calls[-1].op]):
                result.away[oracle.backend.spec] = _why_away(answers.expected[-1])
                result.away[answers.spec] = _why_away(answers.actual[-1])
            comparisons[answers.spec] = result
    return comparisons


def _why_lacking(bench: Bench, spec: str, op: str) -> str:
    return f"{op} cannot be compared: {bench.not_compared(spec).get(op, 'no backend offers it')}"


def _why_away(outcome: Outcome) -> str:
    return outcome.message if isinstance(outcome, Failure) and outcome.kind == "unavailable" else ""


def _ask(
    bench: Bench, specs: Sequence[str], calls: list[Call], oracles: Mapping[str, Host]
) -> list[_Answers]:
    """The candidates and their references all work at the same time. Each gets its calls in their order."""
    candidates = {spec: bench.candidates[spec] for spec in specs}
    earlier = {spec: host.journal.batches() for spec, host in candidates.items()}
    shares = dict.fromkeys(oracles.values(), calls)
    if len(shares) > 1 or any(OPERATIONS[op].baseline for op in oracles):
        shares = {host: [baseline(call) for call in calls if oracles[call.op] is host] for host in shares}
    references = [host for host in shares if host not in candidates.values()]
    for host in references:
        host.send(shares[host])
    for host in candidates.values():
        host.send(calls)
    actual = {spec: host.receive() for spec, host in candidates.items()}
    answers = {host: host.receive() if host in references else host.run(shares[host]) for host in shares}
    if len(answers) == 1:
        (expected,) = answers.values()
    else:
        remaining = {host: iter(outcomes) for host, outcomes in answers.items()}
        expected = [next(remaining[oracles[call.op]]) for call in calls]
    return [_Answers(spec, calls, expected, actual[spec], earlier[spec]) for spec in specs]


def _judge(bench: Bench, answers: _Answers, cases: Sequence[Case], lead_in: int, result: Comparison) -> None:
    spec, calls, expected, actual, _ = answers
    starts = list(accumulate(map(len, cases), initial=0))
    record_of = [index for index, case in enumerate(cases) for _ in case]
    chunks = [calls[start : start + _HISTORY_CHUNK] for start in range(0, len(calls), _HISTORY_CHUNK)]
    verdicts = dict(_verdicts(bench, answers, starts[lead_in]))
    replays = _replays(bench, answers, [i for i, v in verdicts.items() if _differs(v)])
    for i, verdict in verdicts.items():
        index, call = record_of[i], calls[i]
        oracle = bench.oracle(spec, call.op)
        kind = verdict.result != "agreed" and reference_failure(call, expected[i], bench.tokens)
        if oracle and kind:
            failure = Verdict("diverged", kind, None, expected[i])
            result.mismatches.append(
                (None, Mismatch(oracle.backend.spec, "survives", (baseline(call),), failure))
            )
        reason = _why_not_compared(spec, verdict, replays.get(i))
        if verdict.diverged:
            whole = i // _HISTORY_CHUNK
            earlier = (*answers.earlier, *chunks[:whole], calls[whole * _HISTORY_CHUNK : i])
            mismatch = Mismatch(spec, differential_check(call.op), (call,), verdict, earlier)
            result.mismatches.append((None if reason else index, mismatch))
        if reason:
            result.skipped.setdefault(index, reason)
        elif i in replays and (index not in result.changed or verdict.diverged):
            own = slice(starts[index], starts[index + 1])
            result.changed[index] = Differs(
                _token_count(calls[own], expected[own]),
                _token_count(calls[own], actual[own]),
                _differs(replays[i]),
                None if verdict.diverged else verdict.kind,
            )
    # One changed text is enough to say that a record changes, even if another of its texts was not compared.
    result.skipped = {index: why for index, why in result.skipped.items() if index not in result.changed}


def _verdicts(bench: Bench, answers: _Answers, first: int) -> Iterator[tuple[int, Verdict]]:
    """The verdict on each call that failed or has unequal outcomes, with the call's index."""
    spec, calls, expected, actual, _ = answers
    doubted: defaultdict[Host | None, list[int]] = defaultdict(list)
    for i in range(first, len(calls)):
        if actual[i] != expected[i] or type(actual[i]) is Failure:
            doubted[bench.oracle(spec, calls[i].op)].append(i)
    for oracle, indexes in doubted.items():
        assert oracle is not None
        compared = [(calls[i], expected[i], actual[i]) for i in indexes]
        yield from zip(indexes, verdicts_of(bench, bench.candidates[spec], oracle, compared), strict=True)


def _replays(bench: Bench, answers: _Answers, indexes: Sequence[int]) -> dict[int, Verdict]:
    """Runs the calls again. One that now agrees runs once more after its neighbours, which a cache bug needs."""
    calls = answers.calls
    replays: dict[int, Verdict] = {}
    for check in {differential_check(calls[i].op) for i in indexes}:
        judge = Judge(bench, answers.spec, check)
        doubted = [i for i in indexes if differential_check(calls[i].op) == check]
        for neighbours in (0, NEIGHBOURS):
            if doubted:
                cases = [tuple(calls[max(0, i - neighbours) : i + 1]) for i in doubted]
                replays.update(zip(doubted, judge.verdicts(cases), strict=True))
                doubted = [i for i in doubted if not _differs(replays[i])]
    return replays


def _differs(verdict: Verdict) -> bool:
    return verdict.diverged or verdict.result == "policy"


def _why_not_compared(spec: str, verdict: Verdict, replay: Verdict | None) -> str:
    """Empty if the call counts as compared. A wrong answer counts even if no replay repeats it, as in a campaign."""
    if verdict.result == "agreed":
        return _BOTH_REFUSE if isinstance(verdict.actual, Failure) else ""
    if replay is None or replay.result != "agreed":
        return verdict.reason
    if was_killed(Divergence(spec, "reference", verdict.kind, (), actual=verdict.actual)):
        return _KILLED
    return _REFERENCE_VARIES if replay.actual == verdict.actual and verdict.diverged else ""


def _token_count(calls: Sequence[Call], outcomes: Sequence[Outcome]) -> int | None:
    total = 0
    for call, outcome in zip(calls, outcomes, strict=True):
        if call.operation.result_type is not TOKEN_IDS or not isinstance(outcome, bytes | int):
            return None
        total += len(unpack(outcome)) if isinstance(outcome, bytes) else outcome
    return total
