"""Tells whether a new minimal case has the same cause as a known finding.

A trigger covers only some of the inputs that set a bug off, so other minimal cases of that bug keep turning up. Two
findings have one cause if there is an input that each of them explains alone, by the test in `attribution`.
Similarity between the findings is used only to choose which inputs to try.
"""

from collections.abc import Iterator
from operator import ne

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Case, call_size, map_texts
from tokfuzz.model.characters import is_unsettled
from tokfuzz.model.finding import Finding, Harm, kind_family
from tokfuzz.model.text import utf8
from tokfuzz.triage.attribution import KnownFindings
from tokfuzz.triage.experiment import Experiment
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.retest import Retester
from tokfuzz.triage.symptom import LONG, effect, main_text
from tokfuzz.triage.triggers import triggers_of
from tokfuzz.triage.triggers.base import Removal

_IN_TEXT = {"slots", "form", "run", "disguised marker"}
_LARGEST_RETEST = 1 << 17


def same_cause_as(new: Finding, experiment: Experiment, *, drifts: bool = False) -> Finding | None:
    """The known finding that the new one should join. Pinned findings are left out, because a pin must not grow.

    `drifts` says that the new one comes from Unicode tables of another version.
    """
    judge, tokens = experiment.judge, experiment.tokens
    family = kind_family(new.check, new.kind)
    olds = [
        old
        for old in experiment.known.findings
        if old.status != "pinned" and not old.mutation and kind_family(old.check, old.kind) == family
    ]
    if new.mutation or not olds:
        return None
    retest = Retester(judge, distrusts_state=True)

    def explained_by(finding: Finding, observations: list[Observation]) -> list[Observation]:
        attributions = KnownFindings([finding], tokens).attribute(new.check, observations, retest)
        return [seen for seen, (by, _) in zip(observations, attributions, strict=True) if by]

    for old in (old for old in olds if _is_comparable(old, new)):
        verdict = judge.verdict(old.case, cold=experiment.cold)
        if verdict.diverged and explained_by(new, [Observation(old.case, verdict)]):
            return old
    # Each neighbour that shows a recent character to be misread gives another minimal text, and no text need hold
    # two of them. They have one cause if the character of one also sets off the other.
    for old in (old for old in olds if drifts and old.explanation.harm == Harm.UNICODE_TABLE_DRIFT):
        for one, other in ((old, new), (new, old)):
            (seen,) = retest([_with_recent_character_of(other, one.case)])
            if seen.verdict.diverged and explained_by(one, [seen]):
                return old
    if experiment.is_costly or effect(new.case[-1], experiment.verdict, tokens) != "resplit":
        return None
    for old in (old for old in olds if _types(old) <= _IN_TEXT >= _types(new)):
        shared = [seen for seen in retest(list(_between(new, old))) if seen.verdict.diverged]
        shared = [s for s in shared if _overwritten(old, s, tokens) & _overwritten(new, s, tokens)]
        if explained_by(old, explained_by(new, shared)):
            return old
    return None


def _with_recent_character_of(finding: Finding, case: Case) -> Case:
    recent = next(filter(is_unsettled, main_text(finding.case[-1])), "")

    def exchanged(text: str) -> str:
        return "".join(recent if is_unsettled(character) else character for character in text)

    return tuple(map_texts(call, exchanged) for call in case)


def _overwritten(finding: Finding, seen: Observation, tokens: TokenTable) -> set[int]:
    """The byte positions that change when the finding's triggers are taken out of the text.

    Two findings must change a common position to count as one. If two different bugs are set off by neighbouring
    characters, overwriting either character can make both bugs go away.
    """
    before = utf8(main_text(seen.call))
    triggers = (t for t in triggers_of(finding, tokens) if t.removal == Removal.OVERWRITE and t.matches(seen))
    afters = (utf8(main_text(trigger.without(seen)[0][-1])) for trigger in triggers)
    return {i for after in afters for i, is_changed in enumerate(map(ne, before, after)) if is_changed}


def _types(finding: Finding) -> set[str]:
    return {trigger["type"] for trigger in finding.cause.triggers}


def _is_comparable(old: Finding, new: Finding) -> bool:
    """Whether it proves anything if the new finding explains the old one's case.

    Cutting a case up, or dropping a part of it, also removes unrelated bugs that need a larger input. So the two
    findings must have similar types of trigger and similar sizes.
    """
    sizes = call_size(old.case[-1]), call_size(new.case[-1])
    if old.kind in ("timeout", "slow") or sizes[0] > _LARGEST_RETEST or old.rate < 1:
        return False
    if _types(new) <= {"slots", "form", "ids"}:
        return _types(old) <= {"slots", "form", "ids"} and sizes[0] < 4 * LONG
    same_way = _types(new) == _types(old) or _types(new) | _types(old) == {"run", "size"}
    return same_way and _types(new) <= {"run", "size", "history"} and sizes[0] < 1.5 * sizes[1] + LONG


def _between(new: Finding, old: Finding) -> Iterator[Case]:
    """Texts one edit from the new minimal text, which may hold the old trigger as well.

    A wrong split changes the ids only if a token spans the cut, so two minimal texts of one such bug can differ
    by a character.
    """
    call, text, theirs = new.case[-1], main_text(new.case[-1]), main_text(old.case[-1])
    if len(new.case) > 1 or max(len(text), len(theirs)) >= LONG:
        return
    parts = {theirs[i:j] for i in range(len(theirs)) for j in (i + 1, i + 2, len(theirs))}
    parts |= {theirs[:i] for i in range(1, len(theirs))} | set(text)
    edits = {text[:i] + part + text[j:] for part in parts for i in range(len(text) + 1) for j in (i, i + 1)}
    for edited in sorted(edits):
        yield (map_texts(call, lambda each: edited if each == text else each),)  # noqa: B023
