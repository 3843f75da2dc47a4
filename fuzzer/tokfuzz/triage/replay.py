"""Runs a stored finding again, on whichever backend the bench holds for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.verdict import verdicts_with_policies
from tokfuzz.model.case import Call
from tokfuzz.model.finding import Finding, kind_family, with_reach
from tokfuzz.model.outcome import Failure, outcome_digest
from tokfuzz.model.verdict import DEADLY, Verdict
from tokfuzz.triage.chance import repeat
from tokfuzz.triage.confirm import FLAKY_TRIES
from tokfuzz.triage.reach.classify import reach_of
from tokfuzz.triage.record import with_evidence

_RARE_SECONDS = 5.0


@dataclass(frozen=True)
class Replayed:
    finding: Finding
    """With fresh evidence, if it still diverges."""
    backend: str
    version: str
    result: Literal["reproduced", "changed", "agrees", "not tested"]
    detail: str = ""
    reference: str = ""

    @property
    def missed_a_rare_pin(self) -> bool:
        """A replay may miss a bug that shows only now and then. If that is pinned, the miss proves nothing."""
        return self.result == "agrees" and self.finding.status == "pinned" and self.finding.rate < 1


def replay(bench: Bench, finding: Finding, spec: str) -> Replayed:
    if spec not in bench.hosts():
        reason = bench.problems.get(spec, "the backend is not running")
        return Replayed(finding, spec, "", "not tested", reason)
    judge, call = Judge(bench, spec, finding.check), finding.case[-1]
    version, reference = judge.host.version, (judge.oracle(call) or judge.host).backend.spec
    verdict = _run_again(judge, finding)
    is_fixed_crash = finding.kind in DEADLY and _is_excused(judge, call, verdict)
    if verdict.result == "agreed" or is_fixed_crash or (verdict.result == "policy" and not finding.strict):
        return Replayed(finding, spec, version, "agrees", "", reference)
    if verdict.result == "policy":
        return Replayed(finding, spec, version, "not tested", f"policy ({verdict.kind}) needs --strict")
    if not verdict.diverged:
        failure = next((o for o in (verdict.actual, verdict.expected) if isinstance(o, Failure)), None)
        detail = f"{failure.kind}: {failure.message}" if failure else f"{call.op} cannot be compared"
        return Replayed(finding, spec, version, "not tested", detail)
    fresh = replace(finding, backend=spec, reference=reference, kind=verdict.kind)
    fresh = with_evidence(fresh, judge, verdict)
    same_kind = kind_family(finding.check, finding.kind) == kind_family(finding.check, verdict.kind)
    same = same_kind and (
        finding.rate < 1 or outcome_digest(verdict.actual) == outcome_digest(finding.actual)
    )
    return Replayed(fresh, spec, version, "reproduced" if same else "changed", "", reference)


def _is_excused(judge: Judge, call: Call, verdict: Verdict) -> bool:
    """Whether the backend differs only in a way that a policy excuses. A strict verdict does not tell."""
    oracle = judge.oracle(call)
    if judge.bench.lineup.strict and verdict.diverged and verdict.expected is not None and oracle:
        compared = (call, verdict.expected, verdict.actual)
        (verdict,) = verdicts_with_policies(judge.bench, judge.host, oracle, [compared])
    return verdict.result == "policy"


def with_reach_classified(result: Replayed, bench: Bench, known: Sequence[Finding]) -> Replayed:
    """Finds out anew who is hit, unless the finding is known to be ordinary. A new release may hit more people."""
    finding = result.finding
    if result.result not in ("reproduced", "changed") or finding.reach.level == "ordinary":
        return result
    if finding.status == "pinned" and result.result == "reproduced":
        return result  # It fails no gate whoever is hit, and the experiment would delay every run.
    reach = reach_of(finding, Judge(bench, result.backend, finding.check), known)
    return replace(result, finding=with_reach(finding, reach))


def _run_again(judge: Judge, finding: Finding) -> Verdict:
    """A finding that shows only sometimes gets enough tries to show about ten times."""
    for _ in range(1 if finding.rate == 1 else FLAKY_TRIES * 4):
        # A finding of one call does not depend on earlier calls, so it gets a fresh host only where that is cheap.
        verdict = judge.verdict(finding.case, cold=judge.host.forks or len(finding.case) > 1)
        if verdict.diverged:
            return verdict
    if 0 < finding.rate < 1 and verdict.result == "agreed":
        _, hits = repeat(judge, finding.case, finding.kind, _RARE_SECONDS, max_runs=10 / finding.rate)
        return hits[0] if hits else verdict
    return verdict
