"""Runs one case on every backend, and judges each of its calls."""

from dataclasses import dataclass

from tokfuzz.compare.bench import Bench
from tokfuzz.compare.preflight import require_comparison
from tokfuzz.compare.verdict import NO_REFERENCE, baseline, not_compared, reference_failure, verdicts_of
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Case
from tokfuzz.model.outcome import Failure, Outcome
from tokfuzz.model.verdict import Verdict


@dataclass(frozen=True)
class CaseCompared:
    case: Case
    outcomes: dict[str, list[Outcome]]
    """Each backend's outcome for each call. The references come first."""
    verdicts: dict[str, list[Verdict]]
    """For the backends under test, and for a reference that crashed or hung."""
    versions: dict[str, str]
    references: tuple[str, ...]

    @property
    def left_out(self) -> dict[str, str]:
        """The reason for each backend that cannot pass because a call was not tested, or no call is supported."""
        return {
            spec: next(verdict.reason for verdict in verdicts if verdict.reason)
            for spec, verdicts in self.verdicts.items()
            if all(v.reason for v in verdicts) or any(v.result == "not_tested" for v in verdicts)
        }

    @property
    def agree(self) -> bool:
        return not any(verdict.diverged for verdicts in self.verdicts.values() for verdict in verdicts)


def compare_case(bench: Bench, case: Case) -> CaseCompared:
    require_comparison(bench)
    baselines = list(map(baseline, case))
    used = {bench.oracle(spec, call.op) for spec in bench.candidates for call in case}
    references = {s: host for s, host in bench.references.items() if host in used} or bench.references
    actual = {spec: host.run(case) for spec, host in bench.candidates.items()}
    expected = {host: host.run(baselines) for host in {*references.values(), *used} if host is not None}
    verdicts: dict[str, list[Verdict]] = {}
    for spec, outcomes in actual.items():
        verdicts[spec] = []
        for i, call in enumerate(case):
            if oracle := bench.oracle(spec, call.op):
                compared = (call, expected[oracle][i], outcomes[i])
                (verdict,) = verdicts_of(bench, bench.candidates[spec], oracle, [compared])
            elif isinstance(outcome := outcomes[i], Failure) and outcome.kind == "unsupported":
                verdict = not_compared(outcome)
            else:
                verdict = NO_REFERENCE
            verdicts[spec].append(verdict)
    for spec, host in references.items():
        kinds = [reference_failure(c, o, bench.tokens) for c, o in zip(case, expected[host], strict=True)]
        gave_up = [
            kind and (kind != "error" or any(v[i].result == "not_tested" for v in verdicts.values()))
            for i, kind in enumerate(kinds)
        ]
        if any(gave_up):
            verdicts[spec] = [
                Verdict("diverged" if failed else "agreed", kind or "", None, outcome)
                for failed, kind, outcome in zip(gave_up, kinds, expected[host], strict=True)
            ]
    if all(v.result in ("unsupported", "not_tested") for each in verdicts.values() for v in each):
        reasons = {
            f"{s}: {v.result.replace('_', ' ')}, {v.reason}" for s, each in verdicts.items() for v in each
        }
        raise TokfuzzError(f"nothing could be compared on this case ({'; '.join(sorted(reasons))})")
    answers = {spec: expected[host] for spec, host in references.items()} | actual
    versions = {spec: host.version for spec, host in bench.hosts().items()}
    return CaseCompared(case, answers, verdicts, versions, tuple(references))
