"""The one test of whether a known finding explains a divergence.

Take the finding's trigger out of the case and run it again. If the backend now agrees, the finding explains the
divergence. Whatever still differs is another divergence, and is put to the same test.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Call, Case, call_size
from tokfuzz.model.finding import Check, Finding, Mutation, kind_family
from tokfuzz.model.outcome import Failure, unpack
from tokfuzz.model.verdict import Verdict
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.symptom import damage
from tokfuzz.triage.triggers import triggers_of
from tokfuzz.triage.triggers.base import Removal, Trigger

MAX_ROUNDS = 6
"""Of taking triggers out. One input seldom sets off more known bugs than that."""
_OTHER_FILLERS = ("a", "1", ".", " ", "x.", "1 ")
_COSTLY_KINDS = ("crash", "timeout", "slow")
_COSTLY_SIZE = 1 << 17

Retest = Callable[[Sequence[Case], Removal], list[Observation]]
"""Runs a batch of cases from which triggers were taken out in the given way."""


class Attribution(NamedTuple):
    """It has one of its two fields."""

    finding: Finding | None = None
    """The finding that explains the divergence."""
    rest: Observation | None = None
    """What still differs without any known trigger: the divergence itself, if it holds none or if a
    retest got no answer."""


class _Suspect(NamedTuple):
    finding: Finding
    trigger: Trigger
    family: str
    damage: str


class _Step(NamedTuple):
    """One experiment on one divergence."""

    finding: Finding | None
    """None for a step that only moves from a conversation to the prompt that it renders to."""
    removal: Removal
    cases: list[Case]


def observation_of(finding: Finding) -> Observation:
    return Observation(finding.case, Verdict("diverged", finding.kind, finding.expected, finding.actual))


class Known:
    """One backend's findings on a tokenizer, or on its variant with `mutation`."""

    def __init__(
        self, findings: Iterable[Finding], tokens: TokenTable, mutation: Mutation | None = None
    ) -> None:
        self._tokens = tokens
        topic = mutation and mutation.topic
        self.findings = [f for f in findings if f.mutation is None or f.mutation.topic == topic]
        suspects = [s for f in self.findings if f.mutation is None for s in self._suspects_of(f)]
        # Among triggers that are taken out alike, those with more conditions say more about a case.
        self._suspects = sorted(
            suspects, key=lambda s: (s.trigger.removal, -len(s.trigger.data.get("features", ())))
        )
        self.has_history = any(s.trigger.removal == Removal.FORGET for s in suspects)
        self._encodes = any(isinstance(f.case[-1].payload, str) for f in self.findings)

    def _suspects_of(self, finding: Finding) -> Iterable[_Suspect]:
        done = damage(finding.case[-1], observation_of(finding).verdict, self._tokens)
        is_pin = isinstance(finding.actual, Failure) and finding.actual.kind == "digest"
        for trigger in triggers_of(finding, self._tokens):
            # A stale or random answer can look like anything.
            looks_alike = not is_pin and trigger.removal not in (Removal.FORGET, Removal.REPEAT)
            yield _Suspect(finding, trigger, kind_family(finding.check, finding.kind), done * looks_alike)

    def of_the_setting(self, check: Check, kind: str) -> Finding | None:
        """The finding whose trigger is the changed setting. Taking that out means using the tokenizer as it is."""
        family = kind_family(check, kind)
        return next((f for f in self.findings if f.mutation and kind_family(f.check, f.kind) == family), None)

    def may_explain(self, seen: Observation) -> bool:
        """A quick test, without any experiment."""
        return (
            any(finding.mutation for finding in self.findings)
            or (self._encodes and seen.call.op == "chat")
            or any(suspect.trigger.matches(seen) for suspect in self._suspects)
        )

    def attribute(
        self, check: Check, divergences: Sequence[Observation], retest: Retest
    ) -> list[Attribution]:
        """One for each divergence. All the retests of one round travel together."""
        results = [Attribution()] * len(divergences)
        settled: set[int] = set()
        pending = list(enumerate(divergences))
        for rounds_left in reversed(range(MAX_ROUNDS + 1)):
            steps: list[tuple[int, Observation, _Step]] = []
            for index, seen in pending:
                if index in settled:
                    continue
                if rounds_left and (step := self._next_step(check, seen)):
                    steps.append((index, seen, step))
                else:
                    results[index] = Attribution(rest=seen)
                    settled.add(index)
            pending = []
            for removal in {step.removal for _, _, step in steps}:
                share = [each for each in steps if each[2].removal == removal and each[0] not in settled]
                answers = iter(retest([case for _, _, step in share for case in step.cases], removal))
                for index, seen, step in share:
                    retested = [next(answers) for _ in step.cases]
                    if index in settled:
                        continue
                    if failed := _failure_of(step, seen, retested):
                        results[index] = failed
                        settled.add(index)
                    else:
                        results[index] = Attribution(step.finding)
                        pending += [(index, again) for again in retested if again.verdict.diverged]
            if not pending:
                break
        return results

    def _next_step(self, check: Check, seen: Observation) -> _Step | None:
        family, done = kind_family(check, seen.verdict.kind), None
        present: list[_Suspect] = []
        for suspect in self._suspects:
            if present and suspect.trigger.removal != Removal.OVERWRITE:
                break
            if suspect.family != family or not suspect.trigger.matches(seen):
                continue
            # A finding that only cuts text otherwise is no suspect for text that is lost.
            if suspect.damage:
                done = damage(seen.call, seen.verdict, self._tokens) if done is None else done
                if done != suspect.damage:
                    continue
            if suspect.trigger.removal != Removal.OVERWRITE:
                return _Step(suspect.finding, suspect.trigger.removal, suspect.trigger.without(seen))
            present.append(suspect)
        if present:
            return _Step(present[0].finding, Removal.OVERWRITE, [_overwritten(seen, present)])
        if self._encodes and seen.call.op == "chat" and isinstance(seen.verdict.expected, bytes):
            # The trigger may lie in the template's own text, which only the rendered prompt shows.
            prompt = self._tokens.join(unpack(seen.verdict.expected)).decode(errors="replace")
            return _Step(None, Removal.OVERWRITE, [(Call("encode", prompt),)])
        return None

    def avoidance(self) -> Callable[[Case], bool] | None:
        """Tells the cases that would crash, hang or take long for a known reason. None if there are none."""
        costly = [
            suspect
            for suspect in self._suspects
            if suspect.trigger.removal in (Removal.OVERWRITE, Removal.CUT)
            and (suspect.finding.kind in _COSTLY_KINDS or call_size(suspect.finding.case[-1]) > _COSTLY_SIZE)
        ]
        if not costly:
            return None
        shortest = min(len(suspect.finding.case[-1].payload) for suspect in costly) // 32
        untried = Verdict("not_tested")

        def avoided(case: Case) -> bool:
            payload = case[-1].payload
            if type(payload) is str and len(payload) < shortest:
                return False
            seen = Observation(case, untried)
            return any(suspect.trigger.matches(seen) for suspect in costly)

        return avoided


def _overwritten(seen: Observation, present: Sequence[_Suspect]) -> Case:
    """The case without all these triggers, with a filler that brings none of them back if there is one."""
    attempts = []
    for filler in (None, *_OTHER_FILLERS):
        rest = seen
        for suspect in present:
            rest = rest._replace(case=suspect.trigger.without(rest, filler)[0])
        if not any(suspect.trigger.matches(rest) for suspect in present):
            return rest.case
        attempts.append(rest.case)
    return attempts[0]


def _failure_of(step: _Step, seen: Observation, retested: Sequence[Observation]) -> Attribution | None:
    """Why a step shows nothing about the divergence, or None if it does show something."""
    verdicts = [again.verdict for again in retested]
    if step.finding is None:
        (verdict,) = verdicts
        same = (verdict.kind, verdict.expected) == (seen.verdict.kind, seen.verdict.expected)
        same = same and (verdict.actual == seen.verdict.actual or isinstance(verdict.actual, Failure))
        return None if same else Attribution(rest=seen)
    if any(verdict.result in ("unsupported", "not_tested") for verdict in verdicts):
        return Attribution(rest=seen)
    # Both sides may refuse what is left, as they do a conversation without its user. That is no agreement.
    all_refused = bool(verdicts) and all(isinstance(v.expected, Failure) and not v.diverged for v in verdicts)
    return Attribution(rest=seen) if all_refused and not isinstance(seen.verdict.expected, Failure) else None
