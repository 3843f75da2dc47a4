"""Takes one divergence to a finding: confirm it, shrink it, and tell whether its cause is a new one."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.model.case import Case
from tokfuzz.model.excuses import DELAYED
from tokfuzz.model.finding import Cause, Divergence, Finding, Reach, with_reach
from tokfuzz.model.outcome import Failure
from tokfuzz.triage import chance, confirm
from tokfuzz.triage.attribution import Attribution, KnownFindings
from tokfuzz.triage.confirm import Reproduction, plainest
from tokfuzz.triage.experiment import Experiment
from tokfuzz.triage.file_causes import with_file_causes
from tokfuzz.triage.generalize import generalize
from tokfuzz.triage.merging import same_cause_as
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.reach.upgrade import first_reach, reaches_after
from tokfuzz.triage.record import bare_finding, completed
from tokfuzz.triage.retest import Retester
from tokfuzz.triage.shrink import Shrinker
from tokfuzz.triage.shrink_cut import wrong_cut
from tokfuzz.triage.wrong_pretokenizer import mended_by_same_pre

GENERALIZE_SECONDS = 4.0
MAX_ATTEMPTS = 4
"""After this many turns at shrinking, a case is reported as small as it has become."""
_WARM_CALLS = 80
_RESTARTS_IN_A_TURN, _RESTARTS_IN_GENERALIZING = 6, 2
"""The time for so many restarts is added to each budget, since a server's restart may take longer than all of it."""


@dataclass(frozen=True)
class Explained:
    """A known finding explains the divergence. `cause` holds any new triggers that this finding gains."""

    finding_id: str
    cause: Cause | None = None


@dataclass(frozen=True)
class Excused:
    policy: str


@dataclass(frozen=True)
class Unfinished:
    """Time ran out. The partly shrunk divergence needs another turn."""

    divergence: Divergence


Result = Finding | Explained | Excused | Unfinished | None
"""None if experiments could show nothing, so that the divergence stays open."""


@dataclass(frozen=True)
class Triaged:
    result: Result
    strays: tuple[Divergence, ...] = ()
    """Other divergences that the experiments came upon."""
    reaches: dict[str, Reach] = field(default_factory=dict)
    """The reach that known findings have turned out to have, by their ids."""


def triage(
    bench: Bench, divergence: Divergence, findings: Sequence[Finding], seconds: float, calls_so_far: int = 0
) -> Triaged:
    """`calls_so_far` counts the backend's calls in the campaign, for the rate of a failure that never repeats."""
    work = _Triage(bench, divergence, findings, seconds, calls_so_far)
    result, reaches = work.run(), {}
    if isinstance(result, Finding) and result.reach == Reach():
        result = with_reach(result, first_reach(result, divergence, bench, findings))
    elif isinstance(result, Explained):
        reaches = reaches_after(result.finding_id, work.twin, divergence, bench, findings)
    return Triaged(result, tuple(work.strays), reaches)


class _Triage:
    def __init__(
        self, bench: Bench, divergence: Divergence, findings: Sequence[Finding], seconds: float, calls: int
    ) -> None:
        self.bench, self.divergence, self.findings, self.calls_so_far = bench, divergence, findings, calls
        own = (finding for finding in findings if finding.backend == divergence.backend)
        self.known = KnownFindings(own, bench.tokens, divergence.mutation)
        self.deadline = self.given_until = time.monotonic() + seconds
        self.judge = Judge(bench, divergence.backend, divergence.check)
        self.strays: list[Divergence] = []
        self.twin: Finding | None = None
        """The new minimal case with its triggers, which may go on to join a known finding."""

    def run(self) -> Result:
        divergence = self.divergence
        if divergence.actual is not None:
            seen = Observation(divergence.case, divergence.verdict, (divergence.history,))
            finding, rest = self._attribute(self.judge, seen)
            if not rest:
                return finding and Explained(finding.id)
            if rest.case != seen.case:
                self.divergence = divergence = _moved_to(divergence, rest)
        case, kind = divergence.case, divergence.kind
        is_late = kind in ("timeout", "slow") and divergence.check != "growth"
        if is_late and (slow := confirm.as_growth(self.judge, case)):
            return self._conclude(slow)
        # Shrinking in the running (warm) host is by far the cheapest. The result must then show in a fresh host.
        retest = Retester(self.judge, distrusts_state=kind != "timeout")
        warm = Reproduction(self.judge, case[-1:], retest([case[-1:]])[0].verdict)
        if warm.verdict.diverged and (result := self._conclude(plainest(warm))):
            return result
        found = confirm.reproduce_cold(self.judge, case, divergence.history, kind) if kind != "slow" else None
        return (found and self._conclude(plainest(found))) or self._not_reproduced()

    def _attribute(self, judge: Judge, seen: Observation) -> Attribution:
        if setting := self.known.of_the_setting(judge.check, seen.verdict.kind):
            # The caller has already checked that the case agrees on the tokenizer without the changed setting.
            return Attribution(setting)
        return self.known.attribute(judge.check, [seen], Retester(judge, distrusts_state=True))[0]

    def _not_reproduced(self) -> Result:
        divergence, judge = self.divergence, self.judge
        if divergence.counted:
            return None
        if divergence.kind == "slow":
            return Excused(DELAYED)
        is_away = not judge.host.backend.restartable and judge.verdict(divergence.case).result == "not_tested"
        if divergence.actual is None or (is_away and divergence.kind != "crash"):
            return None
        oracle = judge.oracle(divergence.case[-1])
        if divergence.check == "reference" and oracle and not isinstance(divergence.actual, Failure):
            again = judge.verdict(divergence.case[-1:], cold=oracle.forks)
            if again.result == "agreed" and again.expected != divergence.expected:
                # The reference has changed its answer since the search, so the fault is the reference's.
                blamed = replace(divergence, backend=oracle.backend.spec, check="cold", history=())
                blamed = replace(blamed, expected=again.expected, actual=divergence.expected)
                seconds = self.deadline - time.monotonic()
                return triage(self.bench, blamed, self.findings, seconds, self.calls_so_far).result
        return chance.finding_by_chance(judge, divergence, self.calls_so_far)

    def _conclude(self, found: Reproduction) -> Result:
        judge = found.judge
        finding, rest = self._attribute(judge, Observation(found.case, found.verdict))
        if not rest:
            return finding and Explained(finding.id)
        found = found._replace(case=rest.case, verdict=rest.verdict)

        # A fresh host for each step is slow. So shrink in the running host first, and keep that result if it
        # also shows in a fresh host.
        experiment = Experiment(judge, self.known, rest, tries=found.tries)
        experiment.flushes = found.cold
        restart_seconds = judge.host.restart_seconds if found.cold else experiment.restart_seconds
        self.deadline = self.given_until + _RESTARTS_IN_A_TURN * restart_seconds
        case, finished = found.case, False
        if not found.cold:
            case, finished = self._shrink(case, experiment, self.deadline)
        elif len(case) <= _WARM_CALLS and not (self.divergence.attempts and judge.host.forks):
            case, finished = self._shrink(case, experiment, (time.monotonic() * 2 + self.deadline) / 3)
        if found.cold:
            experiment.cold = True
            holds = case != found.case and experiment.observe(case) is not None
            # In the warm host, cached answers to earlier candidates may have stopped the shrinking too soon.
            if not (holds and finished) or (judge.host.forks and len(case) > 1):
                case, finished = self._shrink(case if holds else found.case, experiment, self.deadline)
        if not finished and self.divergence.attempts + 1 < MAX_ATTEMPTS:
            before = self.divergence
            later = replace(before, check=judge.check, kind=found.verdict.kind, case=case, history=())
            later = replace(later, original=before.original or before.case, expected=None, actual=None)
            return Unfinished(replace(later, attempts=before.attempts + 1))
        minimal = experiment.observe(case) if found.verdict.kind != "slow" else rest
        if minimal is None:
            return None
        plainer = plainest(found._replace(case=minimal.case, verdict=minimal.verdict))
        if plainer.case != minimal.case:
            return self._conclude(plainer)
        return self._identify(plainer, experiment, is_minimal=finished)

    def _shrink(self, case: Case, experiment: Experiment, deadline: float) -> tuple[Case, bool]:
        if experiment.verdict.kind == "slow":
            return case, True  # The case is already the shortest on which growth can be measured.
        markers, test = (
            [marker.text for marker in self.bench.tokenizer.markers],
            experiment.shows_only_this_bug,
        )
        shrinker = Shrinker(case, test, deadline, markers, experiment.plain_id, self.bench.tokens)
        place = wrong_cut(case, experiment)
        finished = shrinker.run(hits_are_costly=experiment.restart_seconds > 0, differs_at=place)
        if experiment.verdict.kind == "timeout":
            steps = list(reversed(shrinker.trail))
            return confirm.first_that_hangs(experiment.judge, steps, experiment.cold) or case, finished
        longer = confirm.past_the_stack_limit(shrinker.best, experiment.verdict)
        return longer if longer != shrinker.best and test(longer) else shrinker.best, finished

    def _identify(self, found: Reproduction, experiment: Experiment, *, is_minimal: bool) -> Result:
        judge, case = found.judge, found.case
        rate, verdict = confirm.cold_rate(found, case)
        if verdict is None:
            return None
        experiment.hold_to_effect(case[-1], found.verdict)
        experiment.deadline = time.monotonic() + GENERALIZE_SECONDS
        experiment.deadline += _RESTARTS_IN_GENERALIZING * experiment.restart_seconds
        general = generalize(case, experiment)
        if not is_minimal:
            general.boundary = "Shrinking ran out of time, so a smaller input may show it too."
        if rate < 1 and judge.check != "itself":
            general.triggers.append({"type": "chance"})
        cause = Cause(triggers=tuple(general.triggers))
        finding = replace(bare_finding(judge, self.divergence, case, verdict), cause=cause, rate=rate)
        template = replace(self.divergence, check=judge.check, kind=verdict.kind, history=(), original=())
        template = replace(template, expected=None, actual=None, attempts=0, counted=True, found_by="triage")
        self.twin = finding
        self.strays += [replace(template, case=stray) for stray in general.strays]
        if twin := same_cause_as(finding, experiment, drifts=general.drift):
            return Explained(twin.id, cause)
        name = judge.spec if judge.host.backend.files else finding.library
        finding = completed(finding, name, general, judge, verdict)
        twin = mended_by_same_pre(finding, experiment.known.findings)
        return Explained(twin.id, cause) if twin else with_file_causes(finding, judge)


def _moved_to(divergence: Divergence, rest: Observation) -> Divergence:
    """The divergence that is left once known triggers are out."""
    verdict = rest.verdict
    moved = replace(divergence, case=rest.case, kind=verdict.kind, history=rest.history())
    return replace(moved, expected=verdict.expected, actual=verdict.actual)
