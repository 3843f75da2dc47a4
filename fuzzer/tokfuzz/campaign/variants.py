"""A worker's dealings with variants of the tokenizer: searching one, and triaging what it shows."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from tokfuzz.campaign.search import Searcher
from tokfuzz.campaign.sorting import Sorter
from tokfuzz.campaign.units import VARIANTS, Assignment, Searched, Triage
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.model.case import Call, Case
from tokfuzz.model.finding import Divergence, Finding, Mutation
from tokfuzz.tokenizer.variants.mutations import draw_mutation
from tokfuzz.triage.triage import Triaged, triage

_LEAST_SECONDS = 0.7


class Variants:
    """Keeps the hosts of one variant at a time, beside those of the tokenizer as it is."""

    def __init__(self, assignment: Assignment, stock: Bench) -> None:
        self._assignment, self._stock = assignment, stock
        self._bench: Bench | None = None

    def close(self) -> None:
        if self._bench is not None:
            self._bench.close()

    def bench_for(self, mutation: Mutation | None) -> Bench:
        if mutation is None:
            return self._stock
        if self._bench is None or self._bench.tokenizer.mutation != mutation:
            self.close()
            lineup = self._assignment.lineup
            sound = tuple(b for b in lineup.backends if b.spec in self._stock.candidates)
            self._bench = Bench.of_variant(replace(lineup, backends=sound), mutation).ready()
            self._bench.follow(self._stock)
        return self._bench

    def search(self, index: int, sorter: Sorter) -> Searched:
        from tokfuzz.campaign.engine_set import EngineSet

        assignment, began = self._assignment, time.monotonic()
        mutation = assignment.lineup.tokenizer.own_padding
        if assignment.mutate_tokenizer and (index or mutation is None):
            mutation = draw_mutation(assignment.lineup.tokenizer, assignment.seed, index)
        bench = self.bench_for(mutation)
        if mutation is None or not bench.operations():
            return Searched()
        searcher = Searcher(bench, set(), sorter)
        if mutation.kind == "padding":
            # A backend that obeys the block pads every text, so one text says all there is to know.
            searcher.begin(VARIANTS.name, _LEAST_SECONDS, thorough=True)
            searcher.compare([(Call("encode", "a"),)])
            return searcher.finish()
        engines = EngineSet(
            bench, replace(assignment, engines=("hypothesis",), seed=assignment.seed + index), ()
        )
        seconds = max(_LEAST_SECONDS, (time.monotonic() - began) / 3)
        searcher.begin(VARIANTS.name, seconds)
        arms = engines.arms()
        order = sorted(arms, key=lambda arm: -arms[arm])
        for turn in count():
            engines.run(order[turn % len(order)], turn // len(order), searcher)
            if searcher.expired():
                break
        engines.close()
        return searcher.finish()

    def triage(self, unit: Triage, findings: Sequence[Finding]) -> Triaged:
        """A mutation is dropped, before shrinking or after, if the case diverges without it."""
        divergence, limits = unit.divergence, (unit.seconds, unit.background)
        on_stock = replace(divergence, mutation=None, expected=None, actual=None)
        if divergence.mutation and self._diverges_on_stock(divergence, divergence.case):
            divergence = on_stock
        bench = self.bench_for(divergence.mutation)
        if divergence.backend not in bench.hosts():
            return Triaged(None)
        triaged = triage(bench, divergence, findings, *limits)
        found = triaged.result
        if isinstance(found, Finding) and found.mutation and self._diverges_on_stock(divergence, found.case):
            return triage(self._stock, replace(on_stock, case=found.case), findings, *limits)
        # A changed setting is the cause of whatever it changes, so nothing that it changes is a stray.
        return replace(triaged, strays=()) if divergence.mutation else triaged

    def _diverges_on_stock(self, divergence: Divergence, case: Case) -> bool:
        if divergence.backend not in self._stock.hosts():
            return False
        return Judge(self._stock, divergence.backend, divergence.check).verdict(case).diverged
