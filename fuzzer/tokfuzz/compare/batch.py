"""Compares batches of cases on every backend at once: the hot path of a campaign."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from tokfuzz.backends.client import Host
from tokfuzz.backends.journal import Batches
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import differential_check
from tokfuzz.compare.verdict import baseline, reference_failure, verdicts_of
from tokfuzz.model.case import Call, Case
from tokfuzz.model.finding import Check
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.outcome import Failure, Outcome
from tokfuzz.model.verdict import Verdict

BATCH_SECONDS = 1.0
"""No backend works on a batch for longer; what it has not reached is left out."""
_FIRST_SECONDS = 0.2
FAIR_SHARE = 4
"""Among several, a backend gets this many times the reference's time, and so sees fewer cases if it is slow."""
MAX_DEATHS = 3
WITHHELD = "it would meet a known crash, hang or very large failure"
OUT_OF_TIME = "its share of the time ran out"


class Mismatch(NamedTuple):
    backend: str
    check: Check
    case: Case
    """Cut after the call that differs."""
    verdict: Verdict
    earlier: Batches = ()
    """What the backend's instance had been sent before the case."""


class Compared(NamedTuple):
    """One operation's share of a batch, with the outcomes of one reference."""

    reference: Host
    cases: Sequence[Case]
    calls: Sequence[Call]
    expected: Sequence[Outcome]


class _Lane(NamedTuple):
    """What one candidate was sent."""

    host: Host
    oracle: Host
    op: str
    cases: Sequence[Case]
    calls: Sequence[Call]
    positions: Sequence[int] | None
    """Of its calls among all calls, if some were withheld."""
    earlier: Batches


Avoid = Mapping[str, Callable[[Case], bool]]
"""By backend, which cases to keep from it."""


def _flatten(cases: Sequence[Case]) -> list[Call]:
    return [call for case in cases for call in case]


class Comparer:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.mismatches: list[Mismatch] = []
        self.reset_counts()
        self._spent: defaultdict[tuple[str, str], float] = defaultdict(float)
        self._earned: defaultdict[str, float] = defaultdict(lambda: _FIRST_SECONDS)
        self._waiting: dict[str, tuple[_Lane, Sequence[Outcome]]] = {}

    def reset_counts(self) -> None:
        self.cases = 0
        self.tallies: Counter[tuple[str, str, str]] = Counter()
        """By backend, operation and result."""
        self.policies: Counter[str] = Counter()
        self.not_compared: Counter[tuple[str, str]] = Counter()
        """Calls, by backend and reason."""
        self.away: dict[str, str] = {}
        """For each backend that was asked, why it gave no answer to its latest call; empty if it answered."""
        self.incomplete: set[str] = set()
        """Backends that missed a case, or did not agree on one."""

    def compare(
        self, cases: Sequence[Case], avoid: Avoid, *, thorough: bool = False, waits: bool = False
    ) -> list[Compared]:
        """With `thorough`, local backends get all the time they need. With `waits`, servers are waited for."""
        ops = {case[-1].op for case in cases}
        compared = []
        for op in sorted(ops):
            share = cases if len(ops) == 1 else [case for case in cases if case[-1].op == op]
            compared += self._compare(op, share, avoid, thorough, waits)
        return compared

    def _compare(
        self, op: str, cases: Sequence[Case], avoid: Avoid, thorough: bool, waits: bool
    ) -> list[Compared]:
        bench = self.bench
        own = OPERATIONS[op].against_itself
        pairs = [(host, o) for spec, host in bench.candidates.items() if (o := bench.oracle(spec, op))]
        self.incomplete.update(spec for spec in bench.candidates if not bench.oracle(spec, op))
        if own:
            pairs += [
                (h, h) for s, h in bench.references.items() if op in h.operations and not h.backend.remote
            ]
        references = [] if own else list(dict.fromkeys(oracle for _, oracle in pairs))
        offered = len(cases)
        for reference in references:
            if avoided := avoid.get(reference.backend.spec):
                cases = [case for case in cases if not avoided(case)]
        if len(pairs) == 1 and (avoided := avoid.get(pairs[0][0].backend.spec)):
            cases, avoid = [case for case in cases if not avoided(case)], {}
        if len(cases) < offered:
            self.incomplete.update(bench.candidates)
            self.not_compared.update(
                {(host.backend.spec, WITHHELD): offered - len(cases) for host, _ in pairs}
            )
        if not cases:
            return []

        calls = _flatten(cases)
        baselines = (
            list(map(baseline, calls)) if OPERATIONS[op].baseline or len(calls) > len(cases) else calls
        )
        for reference in references:
            reference.send(baselines, BATCH_SECONDS if reference.backend.remote else None)
        any_local = not waits and any(not host.backend.remote for host, _ in pairs)
        lanes = []
        for host, oracle in pairs:
            unlimited = thorough and not (host.backend.remote and any_local)
            budget = (
                None if unlimited else self._budget(op, host) if len(pairs) > 1 and not own else BATCH_SECONDS
            )
            if not self._is_free(host, waits) or (budget is not None and budget <= 0):
                self.incomplete.add(host.backend.spec)
                self.not_compared[host.backend.spec, OUT_OF_TIME] += len(calls)
                continue
            lane = self._lane(host, oracle, op, cases, calls, avoid.get(host.backend.spec))
            host.send(lane.calls, budget)
            lanes.append(lane)

        busy = sum(reference.busy_seconds for reference in references)
        answers = {reference: reference.receive(max_deaths=MAX_DEATHS) for reference in references}
        self._earned[op] += FAIR_SHARE * (sum(reference.busy_seconds for reference in references) - busy)
        answered: set[int] = set()
        most = 0
        for lane in lanes:
            expected = answers.get(lane.oracle, [])
            if lane.positions is not None:
                expected = [expected[i] for i in lane.positions if i < len(expected)]
            if lane.host.backend.remote and any_local:
                self._waiting[lane.host.backend.spec] = (lane, expected)
                self.incomplete.add(lane.host.backend.spec)
            else:
                most = max(most, self._collect(lane, expected, answered))
        self.cases += most
        for reference, outcomes in answers.items():
            self._note_presence(reference, outcomes)
            if Failure in map(type, outcomes):
                self._blame_reference(reference, cases, outcomes, answered)
        return [Compared(reference, cases, calls, outcomes) for reference, outcomes in answers.items()]

    def _is_free(self, host: Host, waits: bool) -> bool:
        """A server is never waited for while local backends have work; its answer is collected later."""
        spec = host.backend.spec
        if spec in self._waiting and host.outstanding is self._waiting[spec][0].calls:
            if not waits and not host.answered():
                return False
            self._collect(*self._waiting[spec], set())
        self._waiting.pop(spec, None)
        return True

    def _budget(self, op: str, host: Host) -> float:
        return min(BATCH_SECONDS, self._earned[op] - self._spent[op, host.backend.spec])

    def _lane(
        self,
        host: Host,
        oracle: Host,
        op: str,
        cases: Sequence[Case],
        calls: Sequence[Call],
        avoided: Callable[[Case], bool] | None,
    ) -> _Lane:
        kept = [not avoided(case) for case in cases] if avoided else [True]
        if all(kept):
            return _Lane(host, oracle, op, cases, calls, None, host.journal.batches())
        self.incomplete.add(host.backend.spec)
        ends = accumulate(map(len, cases))
        spans = [(case, end) for case, end, keep in zip(cases, ends, kept, strict=True) if keep]
        positions = [i for case, end in spans for i in range(end - len(case), end)]
        self.not_compared[host.backend.spec, WITHHELD] += len(calls) - len(positions)
        sent = [calls[i] for i in positions]
        return _Lane(host, oracle, op, [case for case, _ in spans], sent, positions, host.journal.batches())

    def _note_presence(self, host: Host, outcomes: Sequence[Outcome]) -> None:
        if outcomes:
            last = outcomes[-1]
            is_away = isinstance(last, Failure) and last.kind == "unavailable"
            self.away[host.backend.spec] = last.message if isinstance(last, Failure) and is_away else ""

    def _collect(self, lane: _Lane, expected: Sequence[Outcome], answered: set[int]) -> int:
        """Tally a lane's answer, and return how many cases were compared."""
        host, spec = lane.host, lane.host.backend.spec
        before = host.busy_seconds
        actual = host.receive(max_deaths=MAX_DEATHS)
        self._note_presence(host, actual)
        if not host.backend.remote:
            # One hang must not keep a backend out for long.
            self._spent[lane.op, spec] += min(host.busy_seconds - before, 0.25)
        if lane.oracle is host:
            expected = host.run([baseline(call) for call in lane.calls[: len(actual)]])
        done = min(len(actual), len(expected))
        if done < len(lane.calls):
            self.incomplete.add(spec)
            self.not_compared[spec, OUT_OF_TIME] += len(lane.calls) - done
            actual, expected = actual[:done], expected[:done]
        if done == len(lane.calls) and actual == expected and Failure not in map(type, actual):
            self.tallies[spec, lane.op, "agreed"] += done
            return len(lane.cases)
        return self._sort_out(lane, expected, actual, answered)

    def _sort_out(
        self, lane: _Lane, expected: Sequence[Outcome], actual: Sequence[Outcome], answered: set[int]
    ) -> int:
        spec, tokens, strict = lane.host.backend.spec, self.bench.tokens, self.bench.lineup.strict
        unequal = [
            i for i, outcome in enumerate(actual) if outcome != expected[i] or type(outcome) is Failure
        ]
        judged = verdicts_of(
            [lane.calls[i] for i in unequal],
            [expected[i] for i in unequal],
            [actual[i] for i in unequal],
            backend=lane.host,
            oracle=lane.oracle,
            tokens=tokens,
            strict=strict,
        )
        verdicts = dict(zip(unequal, judged, strict=True))
        compared = agreed = 0
        for case, start in _starts(lane.cases, len(actual)):
            counts = True
            for i in range(start, start + len(case)):
                if actual[i] == expected[i] and type(actual[i]) is not Failure:
                    agreed += 1
                    continue
                call = lane.calls[i]
                if call.op != lane.op and self.bench.oracle(spec, call.op) is not lane.oracle:
                    continue  # an earlier call of another operation, which is held to something else
                verdict = verdicts[i]
                self.tallies[spec, call.op, verdict.result] += 1
                counts = verdict.result not in ("unsupported", "not_tested")
                if verdict.result != "agreed":
                    self.incomplete.add(spec)
                    answered.add(lane.positions[i] if lane.positions else i)
                if not counts:
                    self.not_compared[spec, verdict.reason] += 1
                elif verdict.result == "policy":
                    self.policies[verdict.kind] += 1
                elif verdict.diverged:
                    check = differential_check(call.op)
                    earlier = (*lane.earlier, lane.calls[:start])
                    self.mismatches.append(Mismatch(spec, check, case[: i - start + 1], verdict, earlier))
                    break
            compared += counts
        self.tallies[spec, lane.op, "agreed"] += agreed
        return compared

    def _blame_reference(
        self, reference: Host, cases: Sequence[Case], outcomes: Sequence[Outcome], answered: set[int]
    ) -> None:
        """An ordinary error counts against the reference only if some backend did better."""
        for case, start in _starts(cases, len(outcomes)):
            for i, call in enumerate(case):
                outcome = outcomes[start + i]
                kind = reference_failure(call, outcome, self.bench.tokens)
                if kind and (kind != "error" or start + i in answered):
                    verdict = Verdict("diverged", kind, None, outcome)
                    calls = (*case[:i], baseline(call) if call.op == "decode_stream" else call)
                    self.mismatches.append(Mismatch(reference.backend.spec, "survives", calls, verdict))
                    break


def _starts(cases: Sequence[Case], calls_done: int) -> Iterator[tuple[Case, int]]:
    """Each case with the index of its first call, cut to the calls that were answered."""
    start = 0
    for case in cases:
        if start >= calls_done:
            return
        yield case[: calls_done - start], start
        start += len(case)
