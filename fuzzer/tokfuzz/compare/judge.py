"""Tests whether one backend passes one check (see `Check`), case by case. Triage and replay are built on this."""

from collections.abc import Sequence
from itertools import accumulate

from tokfuzz.backends.client import Host
from tokfuzz.compare import growth
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.marker_text import comes_back, decodes_one_added_token, encodes_one_marker
from tokfuzz.compare.spans import OPERATIONS_WITH_SPANS, span_fault
from tokfuzz.compare.verdict import NO_REFERENCE, baseline, not_compared, reference_failure, verdicts_of
from tokfuzz.model.case import Call, Case
from tokfuzz.model.equivalents import equivalent_calls
from tokfuzz.model.finding import Check
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.outcome import NOT_COMPARED, Failure, Outcome
from tokfuzz.model.payloads import IDS, TEXT
from tokfuzz.model.results import unpack
from tokfuzz.model.text import has_surrogate
from tokfuzz.model.verdict import Verdict

_NO_TIMING = not_compared(Failure("unsupported", "timing this call"))


def differential_check(op: str) -> Check:
    return "itself" if OPERATIONS[op].against_itself else "reference"


class Judge:
    """A verdict is about a case's last call; the calls before it only set the backend's state."""

    def __init__(self, bench: Bench, spec: str, check: Check) -> None:
        self.bench = bench
        self.spec = spec
        self.check = check
        self.host = bench.host(spec)
        self.timeout: float | None = None
        self.trusts_warm_oracle = False
        """Whether a cold verdict may reuse the running reference. Shrinking sets it, to save restarts."""

    def verdict(self, case: Case, *, cold: bool = False) -> Verdict:
        return self.verdicts([case], cold=cold)[0]

    def verdicts(self, cases: Sequence[Case], *, cold: bool = False) -> list[Verdict]:
        if self.check == "growth":
            return [self._growth(case[-1]) for case in cases]
        if cold:
            actuals = [self.host.run_cold(case, timeout=self.timeout)[-1] for case in cases]
        else:
            outcomes = self.host.run_cases(cases, timeout=self.timeout)
            actuals = _last_of_each(cases, outcomes)
        return self._judge([case[-1] for case in cases], actuals, cold_oracle=cold)

    def verdicts_in_fresh_host(self, cases: Sequence[Case]) -> list[Verdict]:
        """Run all the cases, one after another, in one fresh instance of the backend. The reference keeps running."""
        if self.check == "growth" or not cases:
            return self.verdicts(cases)
        outcomes = self.host.run_cold([call for case in cases for call in case], timeout=self.timeout)
        return self._judge([case[-1] for case in cases], _last_of_each(cases, outcomes), cold_oracle=False)

    def _judge(self, calls: list[Call], actuals: list[Outcome], *, cold_oracle: bool) -> list[Verdict]:
        if self.check in ("reference", "itself"):
            return self._differential(calls, actuals, cold_oracle)
        return [self._invariant(call, actual) for call, actual in zip(calls, actuals, strict=True)]

    def oracle(self, call: Call) -> Host | None:
        if self.check == "reference" and not call.operation.against_itself:
            return self.bench.oracle(self.spec, call.op)
        return self.host if self.check != "itself" or call.operation.baseline else None

    def _differential(self, calls: list[Call], actuals: list[Outcome], cold: bool) -> list[Verdict]:
        verdicts = [NO_REFERENCE] * len(calls)
        oracles = [self.oracle(call) for call in calls]
        for oracle in filter(None, dict.fromkeys(oracles)):
            indexes = [i for i, host in enumerate(oracles) if host is oracle]
            run = oracle.run_cold if cold and oracle.forks and not self.trusts_warm_oracle else oracle.run
            expected = run([baseline(calls[i]) for i in indexes])
            compared = [(calls[i], want, actuals[i]) for i, want in zip(indexes, expected, strict=True)]
            for i, verdict in zip(indexes, verdicts_of(self.bench, self.host, oracle, compared), strict=True):
                verdicts[i] = verdict
        return verdicts

    def _invariant(self, call: Call, actual: Outcome) -> Verdict:
        if self.check == "cold":
            (alone,) = self.host.run_cold([call])
            return verdicts_of(self.bench, self.host, self.host, [(call, alone, actual)])[0]
        if isinstance(actual, Failure):
            kind = self.check == "survives" and reference_failure(call, actual, self.bench.tokens)
            return Verdict("diverged", kind, None, actual) if kind else _no_answer(actual)
        if self.check == "control" and call.operation.markers_as_text and isinstance(actual, bytes):
            if not self.bench.tokens.control_ids.isdisjoint(unpack(actual)):
                return Verdict("diverged", "control", None, actual)
        elif self.check == "spans" and call.op in OPERATIONS_WITH_SPANS and isinstance(actual, bytes):
            (ids,) = self.host.run([Call("encode", call.text)])
            if isinstance(ids, Failure):
                return _no_answer(ids)
            if isinstance(ids, bytes) and (kind := span_fault(call, actual, unpack(ids), self.bench.tokens)):
                return Verdict("diverged", kind, None, actual)
        elif self.check == "equivalent" and isinstance(actual, bytes):
            return self._against_plainer_calls(call, actual)
        elif self.check == "roundtrip":
            return self._round_trip(call, actual)
        return Verdict("agreed", "", None, actual)

    def _round_trip(self, call: Call, actual: Outcome) -> Verdict:
        """Unless the tokenizer is lossless, only a marker's text must come back."""
        tokens, text = self.bench.tokens, actual
        is_encoded = round_trips(call) and isinstance(actual, bytes)
        ids = unpack(actual) if isinstance(actual, bytes) else []
        if is_encoded and (tokens.lossless or encodes_one_marker(call, ids, tokens)):
            (text,) = self.host.run([Call("decode", ids)])
        elif not decodes_one_added_token(call, tokens):
            return Verdict("agreed", "", None, actual)
        if isinstance(text, Failure) and text.kind in NOT_COMPARED:
            return _no_answer(text)
        if comes_back(call.text, text, tokens):
            return Verdict("agreed", "", None, actual)
        return Verdict("diverged", text.kind if isinstance(text, Failure) else "roundtrip", call.text, text)

    def _against_plainer_calls(self, call: Call, actual: bytes) -> Verdict:
        pieces = self.host.run(equivalent_calls(call))
        if failure := next((piece for piece in pieces if isinstance(piece, Failure)), None):
            return _no_answer(failure)
        expected, tokens = b"".join(piece for piece in pieces if isinstance(piece, bytes)), self.bench.tokens
        has_marker = call.holds(TEXT) and (
            not tokens.control_ids.isdisjoint(unpack(expected))
            or any(marker.text in call.text for marker in tokens.markers.values())
        )
        if not pieces or has_marker or expected == actual:
            return Verdict("agreed", "", None, actual)
        return Verdict("diverged", "ids", expected, actual)

    def _growth(self, call: Call) -> Verdict:
        if not call.holds(TEXT, IDS) or not self.host.backend.has_cpu_time:
            return _NO_TIMING
        times = growth.timings(self.host, call)
        # On a faster or slower machine the growth shows at another length, so other lengths are tried too.
        doubled = call.with_payload(call.text * 2 if call.holds(TEXT) else call.ids * 2)
        if times is None and (prefix := growth.first_slow_prefix(self.host, doubled)):
            times = growth.timings(self.host, prefix)
        if times is None:
            return Verdict("agreed")
        message = f"{times[2] / times[0]:.0f} times the CPU time for {growth.STEP**2} times the input"
        return Verdict("diverged", "slow", None, Failure("slow", f"{message} ({times[2]:.2f} s)"))


def _no_answer(failure: Failure) -> Verdict:
    """An invariant can be checked only on a result, so a call that failed counts as not tested."""
    reason = failure.message if failure.kind in NOT_COMPARED else f"the call ended in {failure.kind}"
    return not_compared(Failure("unavailable", reason))


def _last_of_each(cases: Sequence[Case], outcomes: Sequence[Outcome]) -> list[Outcome]:
    return [outcomes[end - 1] for end in accumulate(map(len, cases))]


def round_trips(call: Call) -> bool:
    return call.operation.plain_encode and not call.options and not has_surrogate(call.text)
