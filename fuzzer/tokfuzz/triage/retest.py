"""Runs batches of cases for experiments, and keeps a backend's caches from deciding their verdicts."""

from collections.abc import Iterator, Sequence

from tokfuzz.compare.judge import Judge
from tokfuzz.model.case import Call, Case, call_size, case_size
from tokfuzz.model.verdict import DEADLY, Verdict
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.triggers.base import Removal, fill
from tokfuzz.triage.triggers.runs import BREAKER

_BATCH_CASES, _BATCH_BYTES = 256, 1 << 18


def flush_before(call: Call) -> Call:
    """An unrelated call of about the same size as `call`. It evicts the entry of a cache that holds the last call."""
    return Call("encode", fill(BREAKER, call_size(call) + 1))


class Retester:
    """An `attribution.Retest`. With `distrusts_state`, what diverges is tried again in a fresh instance."""

    def __init__(self, judge: Judge, *, distrusts_state: bool) -> None:
        self._judge = judge
        self._distrusts_state = distrusts_state and judge.host.forks

    def __call__(self, cases: Sequence[Case], removal: Removal = Removal.OVERWRITE) -> list[Observation]:
        return [seen for batch in _batches(cases) for seen in self._run(batch, removal)]

    def _run(self, cases: Sequence[Case], removal: Removal) -> list[Observation]:
        judge = self._judge
        # A backend that cannot fork needs a reload for a fresh instance, and a server cannot be restarted at all.
        # For those, an unrelated call before each case stands in for a fresh instance.
        flushes = removal == Removal.FORGET and not judge.host.forks
        before = judge.host.journal.batches()
        verdicts = judge.verdicts([(flush_before(c[-1]), *c) for c in cases] if flushes else cases)
        if self._distrusts_state and removal != Removal.REPEAT:
            return list(map(Observation, cases, self._without_state(cases, verdicts)))
        calls: list[Call] = []
        observations = []
        for case, verdict in zip(cases, verdicts, strict=True):
            earlier = (*before, tuple(calls)) if verdict.diverged and not flushes else ()
            observations.append(Observation(case, verdict, earlier))
            calls += case
        return observations

    def _without_state(self, cases: Sequence[Case], verdicts: list[Verdict]) -> list[Verdict]:
        """Runs the diverging cases again, in a fresh instance and in reverse order, where a faulty cache would
        give another wrong answer than before. A case whose wrong answer changes is then run alone."""
        doubted = [i for i, v in enumerate(verdicts) if v.diverged and v.kind not in (*DEADLY, "slow")][::-1]
        again = self._judge.verdicts_in_fresh_host([cases[i] for i in doubted])
        for i, verdict in zip(doubted, again, strict=True):
            is_sure = not verdict.diverged or verdict == verdicts[i] or i == doubted[0]
            verdicts[i] = verdict if is_sure else self._judge.verdicts_in_fresh_host([cases[i]])[0]
        return verdicts


def _batches(cases: Sequence[Case]) -> Iterator[Sequence[Case]]:
    """The batches are small, because a crash makes the client run all earlier calls of its batch again."""
    start = size = 0
    for index, case in enumerate(cases):
        size += case_size(case)
        if size > _BATCH_BYTES or index + 1 - start == _BATCH_CASES or index + 1 == len(cases):
            yield cases[start : index + 1]
            start, size = index + 1, 0
