"""Filters out the divergences that known findings explain, and holds the rest until triage has room for them.

Triage takes a second or more for one divergence, and a common bug gives thousands in that time. So only a few of
each group go to triage. The others wait here, and are tested against the findings that triage makes.
"""

import heapq
import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, repeat
from typing import NamedTuple

from tokfuzz.campaign.results.backlog import GROUP_LIMIT, Group
from tokfuzz.campaign.units import Filtered
from tokfuzz.compare.batch import Mismatch
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.model.case import Case, case_size
from tokfuzz.model.finding import Check, Divergence, Finding, Mutation
from tokfuzz.triage.attribution import KnownFindings
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.reach.upgrade import reach_of_source, upgrades
from tokfuzz.triage.retest import Retester
from tokfuzz.triage.symptom import symptom

MAX_HELD_BYTES = 128 << 20
"""The memory for held divergences, as `_Held.weight` estimates it. Those that do not fit stay open."""
_CROWDED_BYTES = 8 << 20
_OVERHEAD_BYTES, _BYTES_PER_BYTE = 1500, 6
_HISTORY_SECONDS = 30.0
"""To save memory, a divergence that is held for this long keeps only the last few of the calls before it."""
_RECENT_CALLS, _RECENT_BYTES = 16, 1 << 17
_CHUNK = 512


class _Seen(NamedTuple):
    observation: Observation
    record: int = 0


@dataclass(order=True)
class _Held:
    size: int
    since: float
    divergence: Divergence = field(compare=False)
    seen: Observation = field(compare=False)

    @property
    def weight(self) -> int:
        return _OVERHEAD_BYTES + self.size * _BYTES_PER_BYTE


class DivergenceFilter:
    def __init__(self, unchanged: Bench) -> None:
        self._unchanged = unchanged
        self._findings: dict[str, Finding] = {}
        self._known: dict[tuple[str, str], KnownFindings] = {}
        self._waiting: defaultdict[Group, list[_Held]] = defaultdict(list)
        """For each group, a heap with the smallest case first."""
        self._to_revisit: deque[_Held] = deque()
        self._held_bytes = 0
        self._trimmed = time.monotonic()
        self._result = Filtered()

    def known(self, bench: Bench, spec: str) -> KnownFindings:
        mutation = bench.tokenizer.mutation
        key = (spec, str(mutation))
        if key not in self._known:
            # A variant of the tokenizer is seldom met twice, so the cache keeps only the latest variant.
            self._known = {k: known for k, known in self._known.items() if k[1] in ("None", key[1])}
            own = (finding for finding in self._findings.values() if finding.backend == spec)
            self._known[key] = KnownFindings(own, bench.tokens, mutation)
        return self._known[key]

    def learn(self, findings: Iterable[Finding]) -> None:
        changed = {finding.id: finding for finding in findings}
        self._findings |= changed
        backends = {finding.backend for finding in changed.values()}
        self._known = {key: known for key, known in self._known.items() if key[0] not in backends}
        for group, heap in self._waiting.items():
            if heap and group[0] in backends:
                own = (finding for finding in changed.values() if finding.backend == group[0])
                latest = KnownFindings(own, self._unchanged.tokens, heap[0].divergence.mutation)
                nominated = [latest.may_explain(held.seen) for held in heap]
                self._to_revisit.extend(held for held, may in zip(heap, nominated, strict=True) if may)
                heap[:] = sorted(held for held, may in zip(heap, nominated, strict=True) if not may)

    def add(
        self,
        bench: Bench,
        mismatches: Sequence[Mismatch],
        found_by: str,
        private: bool,
        records: Sequence[int] = (),
    ) -> None:
        """`records`, if given, has the `Divergence.record` of each mismatch."""
        self._result.seen.update(mismatch.backend for mismatch in mismatches)
        by_check: defaultdict[tuple[str, Check], list[_Seen]] = defaultdict(list)
        for each, record in zip(mismatches, records or repeat(0), strict=False):
            observation = Observation(each.case, each.verdict, each.earlier)
            by_check[each.backend, each.check].append(_Seen(observation, record))
        for (spec, check), seen in by_check.items():
            origin = Divergence(spec, check, "", (), found_by=found_by, private=private)
            rests = self._unexplained(bench, origin, seen)
            if mutation := bench.tokenizer.mutation:
                rests = self._without_the_setting(origin, mutation, rests)
            for rest in rests:
                self._hold(origin, rest)

    def revisit(self, seconds: float) -> None:
        """Retest the held divergences that a finding which arrived later may explain."""
        deadline = time.monotonic() + seconds
        while self._to_revisit and time.monotonic() < deadline:
            chunk: list[_Held] = []
            while (
                self._to_revisit and len(chunk) < _CHUNK and sum(h.size for h in chunk[-8:]) < _RECENT_BYTES
            ):
                chunk.append(self._to_revisit.popleft())
            self._held_bytes -= sum(held.weight for held in chunk)
            for origin, alike in groupby(chunk, _origin_of):
                seen = [_Seen(held.seen, held.divergence.record) for held in alike]
                if origin.mutation:
                    rests = self._unless_setting_known(origin, seen)
                else:
                    rests = self._unexplained(self._unchanged, origin, seen)
                for rest in rests:
                    self._hold(origin, rest)

    def take(self, full_groups: Collection[Group]) -> Filtered:
        """The counts since the last call, and the smallest held divergences of each group that is not full."""
        result, self._result = self._result, Filtered()
        for group, heap in self._waiting.items():
            for _ in range(0 if group in full_groups else min(GROUP_LIMIT, len(heap))):
                held = heapq.heappop(heap)
                self._held_bytes -= held.weight
                result.for_triage.append(replace(held.divergence, history=self._history(held)))
                if len(result.for_triage[-1].history) > _RECENT_CALLS:
                    break
        result.held = len(self._to_revisit) + sum(map(len, self._waiting.values()))
        result.is_crowded = self._held_bytes > _CROWDED_BYTES
        self._trim_histories()
        return result

    def _unexplained(self, bench: Bench, origin: Divergence, seen: Sequence[_Seen]) -> list[_Seen]:
        """Take the triggers of known findings out of the cases, and return the cases that still diverge."""
        if origin.backend not in bench.hosts():
            return []  # The backend was set aside, so its divergences stay open.
        known = self.known(bench, origin.backend)
        judge, observations = Judge(bench, origin.backend, origin.check), [each.observation for each in seen]
        retest = Retester(judge, distrusts_state=known.has_history)
        attributions = known.attribute(origin.check, observations, retest)
        if bench is self._unchanged:
            self._result.reaches |= upgrades(
                origin, observations, known.findings, judge, self._result.reaches
            )
        rests = []
        for (_, record), (finding, rest) in zip(seen, attributions, strict=True):
            if rest:
                rests.append(_Seen(rest, record))
            elif finding:
                self._result.hits[finding.id] += 1
                if finding.reach.level != "ordinary" and (reach := reach_of_source(origin)):
                    self._result.reaches.setdefault(finding.id, reach)
                if record:
                    self._result.explained_records.append((origin.backend, record, finding.id))
        return rests

    def _without_the_setting(
        self, origin: Divergence, mutation: Mutation, seen: Sequence[_Seen]
    ) -> list[_Seen]:
        """Rerun a variant's divergences on the unchanged tokenizer, and return those still unexplained there.

        A case that agrees there was set off by the variant's changed setting, and is counted or held as such.
        """
        retest = Retester(Judge(self._unchanged, origin.backend, origin.check), distrusts_state=False)
        reruns = retest([each.observation.case for each in seen])
        changed = replace(origin, mutation=mutation)
        only_changed = [each for each, rerun in zip(seen, reruns, strict=True) if not rerun.verdict.diverged]
        for rest in self._unless_setting_known(changed, only_changed):
            self._hold(changed, rest)
        anyway = [_Seen(rerun) for rerun in reruns if rerun.verdict.diverged]
        return self._unexplained(self._unchanged, origin, anyway)

    def _unless_setting_known(self, origin: Divergence, seen: Sequence[_Seen]) -> list[_Seen]:
        own = (f for f in self._findings.values() if f.backend == origin.backend and f.mutation)
        known = KnownFindings(own, self._unchanged.tokens, origin.mutation)
        findings = [known.of_the_setting(origin.check, each.observation.verdict.kind) for each in seen]
        self._result.hits.update(finding.id for finding in findings if finding)
        return [each for each, finding in zip(seen, findings, strict=True) if not finding]

    def _hold(self, origin: Divergence, rest: _Seen) -> None:
        seen, verdict = rest.observation, rest.observation.verdict
        how = symptom(seen.call, verdict, self._unchanged.tokens)
        divergence = replace(origin, case=seen.case, kind=verdict.kind, symptom=how)
        divergence = replace(divergence, expected=verdict.expected, actual=verdict.actual, record=rest.record)
        held = _Held(case_size(seen.case), time.monotonic(), divergence, seen)
        heap = self._waiting[divergence.group]
        # The first few of a group are always held, or a common bug that fills the memory would hide a rare one.
        if self._held_bytes < MAX_HELD_BYTES or len(heap) < GROUP_LIMIT:
            self._held_bytes += held.weight
            heapq.heappush(heap, held)

    def _history(self, held: _Held) -> Case:
        """The earlier calls to send to triage with a divergence: none, the last few, or all that it may depend on."""
        divergence, seen = held.divergence, held.seen
        recent = _recent(seen)
        if not seen.earlier or divergence.mutation or divergence.backend not in self._unchanged.hosts():
            return recent
        if divergence.kind == "timeout":
            return seen.history()  # Testing whether a hang needs its history would take seconds.
        judge = Judge(self._unchanged, divergence.backend, divergence.check)
        if not judge.host.forks:
            # Testing in a fresh host would reload this library, so the last few calls are always sent.
            is_enough = not judge.host.backend.restartable or judge.verdict(seen.case[-1:]).diverged
            return recent if is_enough else seen.history()
        if judge.verdict(seen.case, cold=True).diverged:
            return ()
        return recent if judge.verdict((*recent, *seen.case), cold=True).diverged else seen.history()

    def _trim_histories(self) -> None:
        now = time.monotonic()
        if now - self._trimmed > _HISTORY_SECONDS:
            self._trimmed = now
            for held in (held for heap in self._waiting.values() for held in heap):
                if now - held.since > _HISTORY_SECONDS and len(held.seen.earlier) > 1:
                    held.seen = held.seen._replace(earlier=(_recent(held.seen),))
                    # Without its history it may not reproduce. Dropping the outcomes stops triage from
                    # reporting it as a bug that shows only by chance.
                    held.divergence = replace(held.divergence, expected=None, actual=None)


def _origin_of(held: _Held) -> Divergence:
    """A divergence without its case: only which backend, check and input source it came from."""
    d = held.divergence
    return Divergence(d.backend, d.check, "", (), mutation=d.mutation, found_by=d.found_by, private=d.private)


def _recent(seen: Observation) -> Case:
    """The last few calls before a divergence, up to a size that is cheap to store."""
    calls = seen.recent(_RECENT_CALLS)
    while len(calls) > 1 and case_size(calls) > _RECENT_BYTES:
        calls = calls[1:]
    return calls
