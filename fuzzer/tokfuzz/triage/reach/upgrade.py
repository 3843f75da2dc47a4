"""Classes the findings that triage makes, and upgrades one when it turns out to explain an everyday input."""

from collections.abc import Collection, Sequence

from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.model.case import Case, case_size
from tokfuzz.model.finding import AUDIT, EVERYDAY, IMPORTS, Divergence, Finding, Reach
from tokfuzz.model.payloads import TEXT
from tokfuzz.triage.attribution import KnownFindings
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.reach.change import ordinary
from tokfuzz.triage.reach.classify import Causes, reach_of
from tokfuzz.triage.reach.examples import is_everyday_call
from tokfuzz.triage.reach.short_texts import short_texts
from tokfuzz.triage.symptom import main_text

OWN_PROMPT = Reach("ordinary", "one of your own prompts")
"""It has no example, because the finding may be public while the prompt is not."""
_EVERYDAY_INPUT = Reach("ordinary", "everyday input")
_PRIVATE = Reach("ordinary", "everyday text that may derive from your own prompts")
_LONGEST_GENERATED = 256
"""Generated text of everyday characters counts as everyday up to this size. Longer text is nothing like prose."""
_TRIED = 4
"""How many generated divergences of a batch are tested for each finding. Those of `_REAL` sources all are."""
_REAL = (AUDIT, IMPORTS, EVERYDAY)


def reach_by(origin: Divergence, seen: Observation, judge: Judge) -> Reach | None:
    """The reach of a finding that explains `seen`, which came from `origin`. None unless it is everyday input."""
    if origin.is_own_prompt:
        return OWN_PROMPT
    if not _is_everyday(origin, seen.case):
        return None
    if origin.private:
        return _PRIVATE
    unnamed = "everyday input" if origin.found_by == EVERYDAY else "generated text of everyday characters"
    return ordinary(seen, short_texts().get(main_text(seen.call), unnamed), judge.bench.tokens)


def reach_of_source(origin: Divergence) -> Reach | None:
    """The reach, without an example, of any finding that explains `origin`, if people really send such input."""
    if origin.is_own_prompt:
        return OWN_PROMPT
    return _EVERYDAY_INPUT if origin.found_by == EVERYDAY and not origin.mutation else None


def _is_everyday(origin: Divergence, case: Case) -> bool:
    if origin.found_by in _REAL:
        return True
    return case_size(case) <= _LONGEST_GENERATED and all(map(is_everyday_call, case))


def upgrades(
    origin: Divergence,
    observations: Sequence[Observation],
    findings: Sequence[Finding],
    judge: Judge,
    upgraded: Collection[str] = (),
) -> dict[str, Reach]:
    """The new reach of each finding that was not known to be ordinary, and is a cause of an everyday divergence.

    Each finding is tested by itself, since a divergence that holds several triggers is counted for only one.
    """
    doubted = [f for f in findings if f.reach.level != "ordinary" and not f.mutation and f.id not in upgraded]
    everyday = [seen for seen in observations if _is_everyday(origin, seen.case)] if doubted else []
    found = {}
    for finding in doubted if everyday else ():
        own = KnownFindings([finding], judge.bench.tokens)
        suspects = sorted(filter(own.may_explain, everyday), key=lambda seen: case_size(seen.case))
        causes = Causes(finding, judge, findings) if suspects else None
        for seen in suspects[:_TRIED] if origin.found_by not in _REAL else suspects:
            is_cause = causes and causes.explains(seen) and _differs_in_own_call(finding, seen, judge)
            if is_cause and (reach := reach_by(origin, seen, judge)):
                found[finding.id] = reach
                break
    return found


def _differs_in_own_call(finding: Finding, seen: Observation, judge: Judge) -> bool:
    """Wrong ids make offsets wrong too. But if a text's ids are right, its wrong offsets have another cause, even if
    overwriting this finding's trigger cures them."""
    own = finding.case[-1]
    if (
        seen.verdict.kind != "offsets"
        or finding.kind != "ids"
        or not (own.holds(TEXT) and seen.call.holds(TEXT))
    ):
        return True
    in_own_call = (*seen.case[:-1], own.with_payload(seen.call.text))
    return Judge(judge.bench, judge.spec, finding.check).verdict(in_own_call).result != "agreed"


def first_reach(finding: Finding, origin: Divergence, bench: Bench, known: Sequence[Finding]) -> Reach:
    """The reach of a finding that triage has just made from `origin`."""
    reach = reach_of(finding, Judge(bench, finding.backend, finding.check), known)
    if reach.level == "ordinary":
        return reach
    if origin.is_own_prompt:
        return OWN_PROMPT
    return (
        _upgrades_by(origin, bench, [*known, finding], finding.id).get(finding.id)
        or reach_of_source(origin)
        or reach
    )


def reaches_after(
    finding_id: str, twin: Finding | None, origin: Divergence, bench: Bench, known: Sequence[Finding]
) -> dict[str, Reach]:
    """The reach of known findings, once the one with `finding_id` has explained `origin` or taken in its `twin`."""
    found = _upgrades_by(origin, bench, known)
    if finding_id not in found and any(f.id == finding_id and f.reach.level != "ordinary" for f in known):
        if twin:
            reach = first_reach(twin, origin, bench, [f for f in known if f.id != finding_id])
            found[finding_id] = reach.without_text() if twin.private else reach
        elif source_reach := reach_of_source(origin):
            found[finding_id] = source_reach
    return found


def _upgrades_by(
    origin: Divergence, bench: Bench, known: Sequence[Finding], only: str = ""
) -> dict[str, Reach]:
    own = [finding for finding in known if finding.backend == origin.backend]
    settled = [f.id for f in own if f.reach.level == "ordinary" or only not in ("", f.id)]
    case = origin.original or origin.case
    if origin.mutation or len(settled) == len(own) or not _is_everyday(origin, case):
        return {}
    judge = Judge(bench, origin.backend, origin.check)
    verdict = origin.verdict if origin.actual is not None else judge.verdict(case)
    seen = [Observation(case, verdict, (origin.history,))] * verdict.diverged
    return upgrades(origin, seen, own, judge, settled)
