"""The experiment that classes a finding: does an everyday input diverge, and does this finding explain that?"""

import time
from collections.abc import Iterator, Sequence

from tokfuzz.compare.judge import Judge
from tokfuzz.compare.size_limit import fits
from tokfuzz.model.added_tokens import added_tokens_in
from tokfuzz.model.case import case_size
from tokfuzz.model.finding import Finding, Reach, kind_family
from tokfuzz.model.outcome import Failure
from tokfuzz.model.verdict import DEADLY, Verdict
from tokfuzz.triage.attribution import Attribution, KnownFindings
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.reach.calls import Example
from tokfuzz.triage.reach.change import ordinary
from tokfuzz.triage.reach.examples import Examples
from tokfuzz.triage.reach.relatives import with_relatives
from tokfuzz.triage.retest import Retester
from tokfuzz.triage.symptom import effect

REACH_SECONDS = 12.0
"""The experiment usually takes a fraction of a second. A finding that needs longer than this stays unclassed."""
_FIRST_BATCH, _LARGEST_BATCH, _BATCH_BYTES = 16, 1024, 1 << 17
_TRIES_IF_FLAKY = 8

_NO_TIME = "there was no time to try everyday input"
_NO_ANSWER = "everyday input got no answer"
_BY_CHANCE = "it shows only now and then, so everyday input may have missed it by chance"
_HIDDEN = "everyday input with its trigger also differs for a cause that is not known yet"


def reach_of(finding: Finding, judge: Judge, known: Sequence[Finding] = ()) -> Reach:
    """Tries everyday inputs until one shows the finding. The backend's `known` findings help to tell causes apart.

    A finding is exotic only if every input was tried and answered. Any doubt leaves it unclassed.
    """
    if any(added_tokens_in(call.options) for call in finding.case):
        return Reach("exotic", reason="it needs a token that is added at run time")
    search = _Search(judge, known)
    forms = [(form, Examples(form, judge)) for form in (finding, with_relatives(finding)) if form]
    for stage in (Examples.natural, Examples.placed):
        for form, examples in forms:
            if found := search.clear_example(form, stage(examples), is_widened=form is not finding):
                return found
    return search.without_clear_example(finding)


class _Search:
    def __init__(self, judge: Judge, known: Sequence[Finding]) -> None:
        self._judge, self._known = judge, known
        self._deadline = time.monotonic() + REACH_SECONDS
        self._limit = judge.bench.lineup.max_size
        self._tried = self._answered = 0
        self._doubt = ""
        self._unclear: Reach | None = None
        """The first example that the finding explains, but that is not clear (see `Causes.is_clear`)."""

    def clear_example(
        self, finding: Finding, examples: Iterator[Example], *, is_widened: bool
    ) -> Reach | None:
        """A widened trigger also takes out other bugs, so there an example that is not clear says nothing."""
        causes = Causes(finding, self._judge, self._known)
        for example, seen in self._divergences(finding, examples):
            if is_widened and not causes.is_clear(seen):
                continue
            explains = causes.explains(seen)
            if explains is None and not is_widened:
                self._doubt = _HIDDEN
            elif explains:
                reach = ordinary(seen, example.source, self._judge.bench.tokens)
                if is_widened or causes.is_clear(seen) or _is_costly(finding):
                    return reach
                self._unclear = self._unclear or reach
                # The class is settled now, and a better example is worth little time.
                self._deadline = min(self._deadline, time.monotonic() + REACH_SECONDS / 10)
        return None

    def without_clear_example(self, finding: Finding) -> Reach:
        if self._unclear:
            return self._unclear
        doubt = self._doubt
        if self._tried and not doubt:
            doubt = _NO_ANSWER if not self._answered else _BY_CHANCE if finding.rate < 1 else ""
        if doubt:
            return Reach(reason=doubt)
        inputs = "everyday input" + f" of up to {self._limit or 0:,} bytes" * (self._limit is not None)
        if not self._answered:
            return Reach("exotic", reason=f"no {inputs} holds its trigger")
        return Reach("exotic", reason=f"no {inputs} sets it off ({self._answered:,} likely ones were tried)")

    def _divergences(
        self, finding: Finding, examples: Iterator[Example]
    ) -> Iterator[tuple[Example, Observation]]:
        examples = (example for example in examples if fits(example.case, self._limit))
        for batch in _batches(examples, finding):
            for _ in range(1 if finding.rate == 1 else _TRIES_IF_FLAKY):
                if self._is_late():
                    return
                observations = _observe(batch, self._judge)
                for example, seen in zip(batch, observations, strict=True):
                    if seen.verdict.diverged and not self._is_late():
                        yield example, seen
            results = [seen.verdict.result for seen in observations]
            self._tried += len(batch)
            self._answered += sum(result not in ("unsupported", "not_tested") for result in results)
            if any(_leaves_doubt(seen) for seen in observations):
                self._doubt = self._doubt or _NO_ANSWER

    def _is_late(self) -> bool:
        if is_late := time.monotonic() > self._deadline:
            self._doubt = _NO_TIME
        return is_late


class Causes:
    """Tells whether one finding is a cause of a divergence, which may have other causes as well."""

    def __init__(self, finding: Finding, judge: Judge, known: Sequence[Finding]) -> None:
        others = [f for f in known if f.backend == finding.backend and f.id != finding.id and not f.mutation]
        self._finding, self._check, self._tokens = finding, judge.check, judge.bench.tokens
        self._own, self._others = (KnownFindings(each, self._tokens) for each in ([finding], others))
        self._retest = Retester(judge, distrusts_state=self._others.has_history or self._own.has_history)

    def explains(self, seen: Observation) -> bool | None:
        """None if the known findings together do not explain it, so that this one may be hidden behind another."""
        finding = self._finding
        if not finding.mutation and self._attribute(self._own, seen).finding:
            return True
        if isinstance(finding.actual, Failure) and not isinstance(seen.verdict.actual, Failure):
            return False  # A wrong answer cannot hide a failure.
        rest = self._attribute(self._others, seen).rest
        if rest is None:
            return False
        if finding.mutation:
            return kind_family(self._check, rest.verdict.kind) == kind_family(self._check, finding.kind)
        return True if rest.case != seen.case and self._attribute(self._own, rest).finding else None

    def is_clear(self, seen: Observation) -> bool:
        """Whether the divergence looks like the finding's minimal case, and no other finding explains it as well."""
        finding = self._finding
        minimal = Verdict("diverged", finding.kind, finding.expected, finding.actual)
        effects = {
            effect(*each, self._tokens) for each in ((seen.call, seen.verdict), (finding.case[-1], minimal))
        }
        # A stale answer can have any effect.
        if len(effects) > 1 and len(finding.case) == 1:
            return False
        return self._attribute(self._others, seen).finding is None

    def _attribute(self, known: KnownFindings, seen: Observation) -> Attribution:
        return known.attribute(self._check, [seen], self._retest)[0]


def _is_costly(finding: Finding) -> bool:
    """Whether each input that shows the finding costs a wait or a new process."""
    return finding.kind in (*DEADLY, "slow")


def _observe(batch: Sequence[Example], judge: Judge) -> list[Observation]:
    cases = [example.case for example in batch]
    if judge.host.forks and any(len(case) > 1 for case in cases):
        return list(map(Observation, cases, judge.verdicts(cases, cold=True)))
    return Retester(judge, distrusts_state=True)(cases)


def _leaves_doubt(seen: Observation) -> bool:
    """Whether an input went untested. A conversation that the reference refuses hits nobody, and leaves no doubt."""
    expected = seen.verdict.expected
    is_refused = isinstance(expected, Failure) and expected.kind in ("error", "unsupported")
    return seen.verdict.result == "not_tested" and not (is_refused and seen.call.operation.uses_template)


def _batches(examples: Iterator[Example], finding: Finding) -> Iterator[list[Example]]:
    """Growing batches, since the first inputs usually settle it. Each hang or timing costs seconds, and goes alone."""
    takes_seconds = kind_family(finding.check, finding.kind) == "time"
    most = 1 if _is_costly(finding) else _FIRST_BATCH
    batch: list[Example] = []
    size = 0
    for example in examples:
        batch.append(example)
        size += case_size(example.case)
        if len(batch) >= most or size > _BATCH_BYTES:
            yield batch
            batch, size, most = [], 0, 1 if takes_seconds else min(4 * most, _LARGEST_BATCH)
    if batch:
        yield batch
