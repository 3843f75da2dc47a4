"""Searches variants of the tokenizer, which have one setting changed, and triages on the right variant."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from tokfuzz.campaign.units import VARIANTS, Assignment, Searched, Triage
from tokfuzz.campaign.worker.divergence_filter import DivergenceFilter
from tokfuzz.campaign.worker.searcher import Searcher
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.model.case import Call, Case
from tokfuzz.model.excuses import GONE
from tokfuzz.model.finding import Divergence, Finding, Mutation
from tokfuzz.tokenizer.variants.mutations import draw_mutation
from tokfuzz.triage.confirm import as_growth, reproduce_cold
from tokfuzz.triage.triage import Excused, Triaged, triage

_LEAST_SECONDS = 0.7


class Variants:
    """Keeps the hosts of one variant at a time, beside the hosts of the unchanged tokenizer."""

    def __init__(self, assignment: Assignment, unchanged: Bench) -> None:
        self._assignment, self._unchanged = assignment, unchanged
        self._bench: Bench | None = None

    def close(self) -> None:
        if self._bench is not None:
            self._bench.close()

    def bench_for(self, mutation: Mutation | None) -> Bench:
        if mutation is None:
            return self._unchanged
        if self._bench is None or self._bench.tokenizer.mutation != mutation:
            self.close()
            lineup = self._assignment.lineup
            running = tuple(b for b in lineup.backends if b.spec in self._unchanged.candidates)
            self._bench = Bench.of_variant(replace(lineup, backends=running), mutation).ready()
            self._bench.follow(self._unchanged)
        return self._bench

    def search(self, index: int, divergence_filter: DivergenceFilter) -> Searched:
        from tokfuzz.campaign.worker.engine_set import EngineSet

        assignment, seed, began = self._assignment, self._assignment.seed + index, time.monotonic()
        mutation = assignment.lineup.tokenizer.own_padding
        if assignment.mutate_tokenizer and (index or mutation is None):
            mutation = draw_mutation(assignment.lineup.tokenizer, assignment.seed, index)
        bench = self.bench_for(mutation)
        if mutation is None or not bench.operations():
            return Searched()
        searcher = Searcher(bench, set(), divergence_filter)
        if mutation.kind == "padding":
            # A backend that obeys the padding setting pads every text, so one text is enough to find out.
            searcher.begin(VARIANTS.name, _LEAST_SECONDS, thorough=True)
            searcher.compare([(Call("encode", "a"),)])
            return searcher.finish()
        engines = EngineSet(bench, replace(assignment, engines=("hypothesis",), seed=seed), ())
        seconds = max(_LEAST_SECONDS, (time.monotonic() - began) / 3)
        searcher.begin(VARIANTS.name, seconds)
        sources = {s: share for s, share in engines.sources().items() if s.family != "late_cuts"}
        # A variant gets only a few units of work, and `cuts` owes its large share to the length of its texts.
        order = sorted(sources, key=lambda source: (source.family == "cuts", -sources[source]))
        for turn in count():
            engines.run(order[turn % len(order)], turn // len(order), searcher)
            if searcher.expired():
                break
        engines.close()
        return searcher.finish()

    def triage(self, unit: Triage, findings: Sequence[Finding]) -> Triaged:
        """A case that also diverges on the unchanged tokenizer, before or after shrinking, is reported for that."""
        divergence, limits = unit.divergence, (unit.seconds, unit.calls_so_far)
        on_unchanged = replace(divergence, mutation=None, expected=None, actual=None)
        if divergence.mutation and self._diverges_anyway(divergence, divergence.case):
            divergence = on_unchanged
        bench = self.bench_for(divergence.mutation)
        if divergence.backend not in bench.hosts():
            return Triaged(None)
        if unit.perhaps_mended and _is_gone(Judge(bench, divergence.backend, divergence.check), divergence):
            return Triaged(Excused(GONE))
        triaged = triage(bench, divergence, findings, *limits)
        found = triaged.result
        if isinstance(found, Finding) and found.mutation and self._diverges_anyway(divergence, found.case):
            return triage(self._unchanged, replace(on_unchanged, case=found.case), findings, *limits)
        # Other divergences that triage met on the variant come from the same setting, so they are dropped.
        return replace(triaged, strays=()) if divergence.mutation else triaged

    def _diverges_anyway(self, divergence: Divergence, case: Case) -> bool:
        """Whether the case also diverges on the unchanged tokenizer."""
        if divergence.backend not in self._unchanged.hosts():
            return False
        return Judge(self._unchanged, divergence.backend, divergence.check).verdict(case).diverged


def _is_gone(judge: Judge, divergence: Divergence) -> bool:
    """Whether the backend now answers and agrees, and none of triage's ways to reproduce the divergence works."""
    case, kind = divergence.case, divergence.kind
    if judge.verdict(case).result not in ("agreed", "policy"):
        return False
    if kind in ("timeout", "slow") and as_growth(judge, case):
        return False
    return kind == "slow" or reproduce_cold(judge, case, divergence.history, kind) is None
