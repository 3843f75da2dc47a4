"""The one test of whether a known finding explains a divergence.

Take the finding's trigger out of the case and run it again. If the backend now agrees, the finding explains the
divergence. Whatever still differs is another divergence, and is put to the same test.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tokfuzz.compare.policy import excuse_for
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Call, Case, call_size
from tokfuzz.model.finding import Check, Finding, Mutation, kind_family
from tokfuzz.model.outcome import Failure
from tokfuzz.model.payloads import TEXT
from tokfuzz.model.results import unpack
from tokfuzz.model.verdict import Verdict
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.symptom import damage
from tokfuzz.triage.triggers import triggers_of
from tokfuzz.triage.triggers.base import Removal, Trigger

MAX_ROUNDS = 6
"""How often known triggers are taken out of one case. An input seldom sets off more known bugs than this."""
_OTHER_FILLERS = ("a", "1", ".", " ", "x.", "1 ")
_COSTLY_KINDS = ("crash", "timeout", "slow")
_COSTLY_SIZE = 1 << 17

Retest = Callable[[Sequence[Case], Removal], list[Observation]]
"""Runs a batch of cases from which triggers were taken out in the given way."""


class Attribution(NamedTuple):
    """What the test showed about one divergence. At most one of the two fields is set."""

    finding: Finding | None = None
    """The finding that explains the divergence."""
    rest: Observation | None = None
    """What still differs once all known triggers are taken out. This is the unchanged divergence if its case holds
    no known trigger, or if a retest got no answer."""


class _KnownTrigger(NamedTuple):
    finding: Finding
    trigger: Trigger
    family: str
    damage: str
    """Unless empty, the trigger can explain only divergences with this same `symptom.damage`."""


class _Step(NamedTuple):
    """One experiment on one divergence."""

    finding: Finding | None
    """None for a step that only moves to a plainer form of the call, such as a conversation's prompt."""
    removal: Removal
    cases: list[Case]


class KnownFindings:
    """One backend's findings on a tokenizer, or on its variant with `mutation`."""

    def __init__(
        self, findings: Iterable[Finding], tokens: TokenTable, mutation: Mutation | None = None
    ) -> None:
        self._tokens = tokens
        topic = mutation and mutation.topic
        self.findings = [f for f in findings if f.mutation is None or f.mutation.topic == topic]
        triggers = [t for f in self.findings if f.mutation is None for t in self._triggers_of(f)]
        # The gentlest removal is tried first. Among equals, the trigger that needs the most features of a
        # conversation goes first, because it describes the case best.
        self._triggers = sorted(
            triggers, key=lambda t: (t.trigger.removal, -len(t.trigger.data.get("features", ())))
        )
        self.has_history = any(t.trigger.removal == Removal.FORGET for t in triggers)
        """Whether the backend has a known bug that depends on earlier calls."""
        self._encodes = any(f.case[-1].holds(TEXT) for f in self.findings)

    def _triggers_of(self, finding: Finding) -> Iterable[_KnownTrigger]:
        verdict = Verdict("diverged", finding.kind, finding.expected, finding.actual)
        own_damage = damage(finding.case[-1], verdict, self._tokens)
        is_pin = isinstance(finding.actual, Failure) and finding.actual.kind == "digest"
        family = kind_family(finding.check, finding.kind)
        for trigger in triggers_of(finding, self._tokens):
            # A pin stores no output, and a stale or random answer can do any damage.
            any_damage = is_pin or trigger.removal in (Removal.FORGET, Removal.REPEAT)
            yield _KnownTrigger(finding, trigger, family, "" if any_damage else own_damage)

    def of_the_setting(self, check: Check, kind: str) -> Finding | None:
        """The finding, if any, that blames this kind of divergence on the tokenizer's changed setting."""
        family = kind_family(check, kind)
        return next((f for f in self.findings if f.mutation and kind_family(f.check, f.kind) == family), None)

    def may_explain(self, seen: Observation) -> bool:
        """Whether `attribute` has anything to try on this divergence. No backend is called."""
        return (
            any(finding.mutation for finding in self.findings)
            or (self._encodes and seen.call.operation.uses_template)
            or any(known.trigger.matches(seen) for known in self._triggers)
            or self._step_past_a_policy(seen) is not None
        )

    def attribute(
        self, check: Check, divergences: Sequence[Observation], retest: Retest
    ) -> list[Attribution]:
        """One attribution for each divergence. The retests of each round are sent to the backend in batches."""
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
                    if _inconclusive(step, seen, retested):
                        results[index] = Attribution(rest=seen)
                        settled.add(index)
                    else:
                        results[index] = Attribution(step.finding)
                        pending += [(index, again) for again in retested if again.verdict.diverged]
            if not pending:
                break
        return results

    def _next_step(self, check: Check, seen: Observation) -> _Step | None:
        family, seen_damage = kind_family(check, seen.verdict.kind), None
        present: list[_KnownTrigger] = []
        for known in self._triggers:
            if present and known.trigger.removal != Removal.OVERWRITE:
                break
            if known.family != family or not known.trigger.matches(seen):
                continue
            # For example, a bug that only splits text differently cannot explain text that was lost.
            if known.damage:
                if seen_damage is None:
                    seen_damage = damage(seen.call, seen.verdict, self._tokens)
                if seen_damage != known.damage:
                    continue
            if known.trigger.removal != Removal.OVERWRITE:
                return _Step(known.finding, known.trigger.removal, known.trigger.without(seen))
            present.append(known)
        if present:
            return _Step(present[0].finding, Removal.OVERWRITE, [_overwritten(seen, present)])
        if self._encodes and seen.call.operation.uses_template and isinstance(seen.verdict.expected, bytes):
            # The trigger may lie in the template's own text, which only the rendered prompt shows.
            prompt = self._tokens.join(unpack(seen.verdict.expected)).decode(errors="replace")
            return _Step(None, Removal.OVERWRITE, [(Call("encode", prompt),)])
        return self._step_past_a_policy(seen)

    def _step_past_a_policy(self, seen: Observation) -> _Step | None:
        """A policy excuses nothing if the call also differs without the excused part. That may be a known bug."""
        verdict = seen.verdict
        if not self._triggers or verdict.expected is None:
            return None
        excuse = excuse_for(seen.call, verdict.expected, verdict.actual, self._tokens)
        if not excuse or excuse.rest is None or excuse.rest == seen.call:
            return None
        rest = Observation((excuse.rest,), verdict)
        is_known = any(known.trigger.matches(rest) and not known.finding.strict for known in self._triggers)
        return _Step(None, Removal.OVERWRITE, [rest.case]) if is_known else None

    def avoidance(self) -> Callable[[Case], bool] | None:
        """A test for cases that would crash, hang or take long because of a known bug; None without such a bug."""
        costly = [
            known
            for known in self._triggers
            if known.trigger.removal in (Removal.OVERWRITE, Removal.CUT)
            and (known.finding.kind in _COSTLY_KINDS or call_size(known.finding.case[-1]) > _COSTLY_SIZE)
        ]
        if not costly:
            return None
        shortest = min(len(known.finding.case[-1].payload) for known in costly) // 32
        untried = Verdict("not_tested")

        def avoided(case: Case) -> bool:
            payload = case[-1].payload
            if type(payload) is str and len(payload) < shortest:
                return False
            seen = Observation(case, untried)
            return any(known.trigger.matches(seen) for known in costly)

        return avoided


def _overwritten(seen: Observation, present: Sequence[_KnownTrigger]) -> Case:
    """The case with all these triggers overwritten. A filler can itself form a trigger, so several are tried."""
    attempts = []
    for filler in (None, *_OTHER_FILLERS):
        rest = seen
        for known in present:
            rest = rest._replace(case=known.trigger.without(rest, filler)[0])
        if not any(known.trigger.matches(rest) for known in present):
            return rest.case
        attempts.append(rest.case)
    return attempts[0]


def _inconclusive(step: _Step, seen: Observation, retested: Sequence[Observation]) -> bool:
    """Whether the retests of a step show nothing about the divergence."""
    verdicts = [again.verdict for again in retested]
    if step.finding is None:
        (verdict,) = verdicts
        same = (verdict.kind, verdict.expected) == (seen.verdict.kind, seen.verdict.expected)
        same = same and (verdict.actual == seen.verdict.actual or isinstance(verdict.actual, Failure))
        return not same
    if any(verdict.result in ("unsupported", "not_tested") for verdict in verdicts):
        return True
    # Backend and reference may both refuse what is left of the case, such as a conversation that has lost its
    # user message. That does not show that the trigger was the cause.
    all_refused = bool(verdicts) and all(isinstance(v.expected, Failure) and not v.diverged for v in verdicts)
    return all_refused and not isinstance(seen.verdict.expected, Failure)
