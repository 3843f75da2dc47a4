"""Runs each pinned backend on a suite's cases, and marks the calls that fail because of a pinned bug."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tokfuzz.backends.client import Host
from tokfuzz.backends.registry import implementation_of
from tokfuzz.cache import Progress
from tokfuzz.compare.verdict import verdicts_by_experiment
from tokfuzz.errors import LoadError
from tokfuzz.model.case import Case
from tokfuzz.model.finding import Finding
from tokfuzz.model.outcome import Failure, Outcome, outcome_digest
from tokfuzz.model.verdict import Verdict
from tokfuzz.output.suites.suite import Fixture, Pin
from tokfuzz.triage.attribution import KnownFindings
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.triggers.base import Removal
from tokfuzz.workflows.export_references import References, name_in_suite

_ABOUT_LAST_OUTCOME = ("reference", "itself", "cold", "survives", "control", "equivalent")
"""For these checks, the behaviour that a pin records is the outcome of the case's last call."""


def with_pins(
    fixtures: Sequence[Fixture], pinned: Sequence[Finding], references: References, progress: Progress
) -> list[Fixture]:
    mutation = references.tokenizer.mutation
    pins: list[list[Pin]] = [[] for _ in fixtures]
    names = {fixture.finding.id for fixture in fixtures if fixture.finding}
    relevant = [f for f in pinned if (f.id in names if mutation else f.mutation is None)]
    for library in sorted({finding.library for finding in relevant}):
        known = KnownFindings([f for f in pinned if f.library == library], references.tokens, mutation)
        first = next(f for f in relevant if f.library == library)
        try:
            is_own_reference = implementation_of(first.backend) == implementation_of(first.reference)
            host = references.host(first.backend, as_reference=is_own_reference)
        except LoadError as error:
            progress(
                f"warning: only the findings' own cases are pinned for {library}, which did not load: {error}"
            )
            host = None
        backend = _PinnedBackend(host, known, references)
        for own, fixture in zip(pins, fixtures, strict=True):
            own += backend.pins_of(fixture)
        if backend.unexplained:
            progress(
                f"warning: {library} will fail cases that no pin explains: {len(backend.unexplained):,}, "
                f"such as {backend.unexplained[0]}"
            )
    return [replace(fixture, pins=tuple(own)) for fixture, own in zip(fixtures, pins, strict=True)]


class _PinnedBackend:
    def __init__(self, host: Host | None, known: KnownFindings, references: References) -> None:
        self._host, self._known, self._references = host, known, references
        self.unexplained: list[str] = []

    def pins_of(self, fixture: Fixture) -> Iterator[Pin]:
        own = next((f for f in self._known.findings if fixture.finding and f.id == fixture.finding.id), None)
        expected = [answer.outcome for answer in fixture.answers]
        verdicts = self._verdicts(fixture.case, expected, cold=bool(own))
        for i, verdict in enumerate(verdicts):
            if own and i == len(verdicts) - 1 and own.check in _ABOUT_LAST_OUTCOME:
                # The behaviour is taken from the pin. Taking it from this run would accept any change in it.
                yield _pin(i, own, outcome_digest(own.actual) if own.rate == 1 else None)
            elif not verdict.diverged:
                continue
            elif cause := own or self._cause(fixture.case[: i + 1], verdict):
                steady = cause.rate == 1 and verdict.kind != "timeout"
                yield _pin(i, cause, outcome_digest(verdict.actual) if steady else None)
            elif fixture.name not in self.unexplained[-1:]:
                self.unexplained.append(fixture.name)

    def _verdicts(self, case: Case, expected: Sequence[Outcome], *, cold: bool = False) -> list[Verdict]:
        """If earlier calls could affect the verdict, the case is run in a fresh host, as the suite runs it."""
        if self._host is None:
            return [Verdict("not_tested")] * len(case)
        answered = [i for i, o in enumerate(expected) if not isinstance(o, Failure) or o.kind == "error"]
        calls = [case[i] for i in answered]
        cold = cold or (self._known.has_history and self._host.forks)
        outcomes = self._host.run_cold(calls) if cold else self._host.run(calls)
        ask, tokens = (self._host.run, self._references.outcomes), self._references.tokens
        verdicts = [Verdict("not_tested")] * len(case)
        for i, got in zip(answered, outcomes, strict=True):
            (verdict,) = verdicts_by_experiment([case[i]], [expected[i]], [got], *ask, tokens)
            # Testing a policy may give the verdict of a changed call, but a pin needs this call's outcome.
            verdicts[i] = verdict._replace(actual=got)
        in_doubt = any(verdict.diverged and verdict.kind != "timeout" for verdict in verdicts)
        if in_doubt and not cold and (self._host.forks or self._known.has_history):
            return self._verdicts(case, expected, cold=True)
        return verdicts

    def _cause(self, case: Case, verdict: Verdict) -> Finding | None:
        if setting := self._known.of_the_setting("reference", verdict.kind):
            return setting
        return self._known.attribute("reference", [Observation(case, verdict)], self._retest)[0].finding

    def _retest(self, cases: Sequence[Case], _removal: Removal) -> list[Observation]:
        return [
            Observation(case, self._verdicts(case, self._references.outcomes(case))[-1]) for case in cases
        ]


def _pin(call: int, finding: Finding, behaviour: str | None) -> Pin:
    # The exported test runner knows a library by its real name, not by a name given with `name=`.
    return Pin(call, name_in_suite(implementation_of(finding.backend)), finding.id, behaviour, finding.note)
