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
from tokfuzz.model.outcome import UNDER_WAY, Failure, Outcome
from tokfuzz.model.verdict import Verdict

BATCH_SECONDS = 1.0
"""The longest that a backend works on one batch. The calls that it has not reached by then are not compared."""
_FIRST_SECONDS = 0.2
"""The time that each candidate is allowed for an operation before the reference has spent any."""
FAIR_SHARE = 4
"""With several candidates, each may spend this many times the reference's time. A slower one sees fewer cases."""
MAX_DEATHS = 3
"""After this many crashes or hangs in one batch, a backend skips the rest of the batch."""
WITHHELD = "it would meet a known crash, hang or very large failure"
OUT_OF_TIME = "its share of the time ran out"


class Mismatch(NamedTuple):
    backend: str
    check: Check
    case: Case
    """The case up to and including the call that differs."""
    verdict: Verdict
    earlier: Batches = ()
    """What the backend's instance had been sent before the case."""


class Compared(NamedTuple):
    """The cases of a batch that end in the same operation, with the outcomes that one reference gave."""

    reference: Host
    cases: Sequence[Case]
    calls: Sequence[Call]
    expected: Sequence[Outcome]


class _Request(NamedTuple):
    """The calls that one candidate was sent."""

    host: Host
    oracle: Host
    op: str
    cases: Sequence[Case]
    calls: Sequence[Call]
    positions: Sequence[int] | None
    """The index of each of these calls in the whole batch. None if the candidate was sent the whole batch."""
    earlier: Batches


Avoid = Mapping[str, Callable[[Case], bool]]
"""For a backend's spec, a test that is true for the cases that this backend must not be sent."""


def _flatten(cases: Sequence[Case]) -> list[Call]:
    return [call for case in cases for call in case]


class Comparer:
    """Sends each batch to all the hosts, counts the verdicts, and collects the divergences in `mismatches`."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.mismatches: list[Mismatch] = []
        self.reset_counts()
        self._spent: defaultdict[tuple[str, str], float] = defaultdict(float)
        self._earned: defaultdict[str, float] = defaultdict(lambda: _FIRST_SECONDS)
        self._waiting: dict[str, tuple[_Request, Sequence[Outcome]]] = {}

    def reset_counts(self) -> None:
        self.cases = 0
        self.tallies: Counter[tuple[str, str, str]] = Counter()
        """The number of calls for each backend, operation and result."""
        self.policies: Counter[str] = Counter()
        self.not_compared: Counter[tuple[str, str]] = Counter()
        """The number of calls that were not compared, for each backend and reason."""
        self.away: dict[str, str] = {}
        """For each backend that was asked, why it gave no answer to its latest call; empty if it answered."""
        self.incomplete: set[str] = set()
        """Backends that missed a case, or did not agree on one."""

    def compare(
        self, cases: Sequence[Case], avoid: Avoid, *, thorough: bool = False, waits: bool = False
    ) -> list[Compared]:
        """With `thorough`, local backends have no time limit. With `waits`, this waits for the servers' answers."""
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
        against_itself = OPERATIONS[op].against_itself
        pairs = [(host, o) for spec, host in bench.candidates.items() if (o := bench.oracle(spec, op))]
        self.incomplete.update(spec for spec in bench.candidates if not bench.oracle(spec, op))
        if against_itself and (bench.lineup.tests_references or not OPERATIONS[op].auxiliary):
            pairs += [
                (h, h) for s, h in bench.references.items() if op in h.operations and not h.backend.slow_calls
            ]
        references = [] if against_itself else list(dict.fromkeys(oracle for _, oracle in pairs))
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
            reference.send(baselines, BATCH_SECONDS if reference.backend.slow_calls else None, cases)
        defers_servers = not waits and any(not host.backend.slow_calls for host, _ in pairs)
        requests = []
        for host, oracle in pairs:
            budget: float | None = BATCH_SECONDS
            if thorough and not (host.backend.slow_calls and defers_servers):
                budget = None
            elif len(pairs) > 1 and not against_itself:
                budget = min(BATCH_SECONDS, self._earned[op] - self._spent[op, host.backend.spec])
            if not self._is_free(host, waits) or (budget is not None and budget <= 0):
                self.incomplete.add(host.backend.spec)
                self.not_compared[host.backend.spec, OUT_OF_TIME] += len(calls)
                continue
            request = self._request(host, oracle, op, cases, calls, avoid.get(host.backend.spec))
            host.send(request.calls, budget, request.cases)
            requests.append(request)

        busy = sum(reference.busy_seconds for reference in references)
        answers = {reference: reference.receive(max_deaths=MAX_DEATHS) for reference in references}
        self._earned[op] += FAIR_SHARE * (sum(reference.busy_seconds for reference in references) - busy)
        disputed: set[int] = set()
        most_cases = 0
        for request in requests:
            expected = answers.get(request.oracle, [])
            if request.positions is not None:
                expected = [expected[i] for i in request.positions if i < len(expected)]
            if request.host.backend.slow_calls and defers_servers:
                self._waiting[request.host.backend.spec] = (request, expected)
                self.incomplete.add(request.host.backend.spec)
            else:
                most_cases = max(most_cases, self._collect(request, expected, disputed))
        self.cases += most_cases
        for reference, outcomes in answers.items():
            self._note_availability(reference, outcomes)
            if Failure in map(type, outcomes) and (
                bench.is_under_test(reference) or not OPERATIONS[op].auxiliary
            ):
                self._blame_reference(reference, cases, outcomes, disputed)
        return [Compared(reference, cases, calls, outcomes) for reference, outcomes in answers.items()]

    def _is_free(self, host: Host, waits: bool) -> bool:
        """Whether the host can take another batch. A server may still be working on an earlier one.

        Local backends are not held up by a server, so the server's answer to that earlier batch is collected here.
        """
        spec = host.backend.spec
        if spec not in self._waiting:
            return True
        request, expected = self._waiting[spec]
        if host.outstanding is request.calls:
            if not waits and not host.answered():
                return False
            self._collect(request, expected, set())
        else:
            # A retest or triage has used the host meanwhile.
            batch, actual = host.displaced or (None, [])
            self._count(request, expected, actual if batch is request.calls else [], set())
        del self._waiting[spec]
        return True

    def _request(
        self,
        host: Host,
        oracle: Host,
        op: str,
        cases: Sequence[Case],
        calls: Sequence[Call],
        avoided: Callable[[Case], bool] | None,
    ) -> _Request:
        kept = [not avoided(case) for case in cases] if avoided else [True]
        earlier = host.journal.batches()
        if all(kept):
            return _Request(host, oracle, op, cases, calls, None, earlier)
        self.incomplete.add(host.backend.spec)
        ends = accumulate(map(len, cases))
        spans = [(case, end) for case, end, keep in zip(cases, ends, kept, strict=True) if keep]
        positions = [i for case, end in spans for i in range(end - len(case), end)]
        self.not_compared[host.backend.spec, WITHHELD] += len(calls) - len(positions)
        sent = [calls[i] for i in positions]
        return _Request(host, oracle, op, [case for case, _ in spans], sent, positions, earlier)

    def _note_availability(self, host: Host, outcomes: Sequence[Outcome]) -> None:
        if outcomes:
            last = outcomes[-1]
            reason = last.message if isinstance(last, Failure) and last.kind == "unavailable" else ""
            self.away[host.backend.spec] = reason

    def _collect(self, request: _Request, expected: Sequence[Outcome], disputed: set[int]) -> int:
        """Receive and count a candidate's outcomes. Returns how many cases were compared."""
        host, spec = request.host, request.host.backend.spec
        before = host.busy_seconds
        actual = host.receive(max_deaths=MAX_DEATHS)
        self._note_availability(host, actual)
        if not host.backend.slow_calls:
            # The time is capped, or else a single hang would use up the backend's share of many later batches.
            self._spent[request.op, spec] += min(host.busy_seconds - before, 0.25)
        if request.oracle is host:
            expected = host.run([baseline(call) for call in request.calls[: len(actual)]])
        return self._count(request, expected, actual, disputed)

    def _count(
        self, request: _Request, expected: Sequence[Outcome], actual: Sequence[Outcome], disputed: set[int]
    ) -> int:
        spec, done = request.host.backend.spec, min(len(actual), len(expected))
        if done < len(request.calls):
            self.incomplete.add(spec)
            self.not_compared[spec, OUT_OF_TIME] += len(request.calls) - done
            actual, expected = actual[:done], expected[:done]
        if done == len(request.calls) and actual == expected and Failure not in map(type, actual):
            self.tallies[spec, request.op, "agreed"] += done
            return len(request.cases)
        return self._judge_differences(request, expected, actual, disputed)

    def _judge_differences(
        self, request: _Request, expected: Sequence[Outcome], actual: Sequence[Outcome], disputed: set[int]
    ) -> int:
        """The slow path of `_count`. It adds the index of each call that was not agreed on to `disputed`."""
        spec = request.host.backend.spec
        unequal = {
            i: (request.calls[i], expected[i], outcome)
            for i, outcome in enumerate(actual)
            if outcome != expected[i] or type(outcome) is Failure
        }
        judged = verdicts_of(self.bench, request.host, request.oracle, list(unequal.values()))
        verdicts = dict(zip(unequal, judged, strict=True))
        compared = agreed = 0
        for case, start in _with_first_index(request.cases, len(actual)):
            was_compared = True
            for i in range(start, start + len(case)):
                if i not in verdicts:
                    agreed += 1
                    continue
                call = request.calls[i]
                if call.op != request.op and self.bench.oracle(spec, call.op) is not request.oracle:
                    continue  # This earlier call has another reference, so `expected` does not apply to it.
                verdict = verdicts[i]
                self.tallies[spec, call.op, verdict.result] += 1
                was_compared = verdict.result not in ("unsupported", "not_tested")
                if verdict.result != "agreed":
                    self.incomplete.add(spec)
                    disputed.add(request.positions[i] if request.positions else i)
                if not was_compared:
                    self.not_compared[spec, verdict.reason] += 1
                elif verdict.result == "policy":
                    self.policies[verdict.kind] += 1
                elif verdict.diverged:
                    check = differential_check(call.op)
                    earlier = (*request.earlier, request.calls[:start])
                    suspects = _under_way(request.calls[:start], actual) if verdict.kind == "crash" else ()
                    blamed = (*suspects, *case[: i - start + 1])
                    self.mismatches.append(Mismatch(spec, check, blamed, verdict, earlier))
                    break
            compared += was_compared
        self.tallies[spec, request.op, "agreed"] += agreed
        return compared

    def _blame_reference(
        self, reference: Host, cases: Sequence[Case], outcomes: Sequence[Outcome], disputed: set[int]
    ) -> None:
        """Report the reference's own failures. An exception counts only if some candidate did not raise one too.

        A lone backend raises wherever its own reference does, so all its exceptions on valid input count.
        """
        lone = self.bench.lone_candidate(reference)
        for case, start in _with_first_index(cases, len(outcomes)):
            for i, call in enumerate(case):
                outcome = outcomes[start + i]
                kind = reference_failure(call, outcome, self.bench.tokens)
                if kind and (lone or kind != "error" or start + i in disputed):
                    verdict = Verdict("diverged", kind, None, outcome)
                    calls = (*case[:i], baseline(call) if call.operation.streams else call)
                    self.mismatches.append(
                        Mismatch(lone or reference.backend.spec, "survives", calls, verdict)
                    )
                    break


def _under_way(calls: Sequence[Call], outcomes: Sequence[Outcome]) -> Case:
    """The calls that a server had under way when it died. Any of them may be the cause, so the case keeps them."""
    suspects: list[Call] = []
    for call, outcome in zip(calls, outcomes, strict=False):
        if outcome == Failure("unavailable", UNDER_WAY):
            suspects.append(call)
        elif isinstance(outcome, Failure) and outcome.kind == "crash":
            suspects = []
    return tuple(suspects)


def _with_first_index(cases: Sequence[Case], calls_done: int) -> Iterator[tuple[Case, int]]:
    """Each case with the index of its first call, cut to the calls that were answered."""
    start = 0
    for case in cases:
        if start >= calls_done:
            return
        yield case[: calls_done - start], start
        start += len(case)
