"""Does units of work. The same class runs in a local process and on a cluster."""

import traceback
from itertools import groupby
from typing import TYPE_CHECKING

from tokfuzz.campaign.growth_search import slow_backends
from tokfuzz.campaign.search import Searcher
from tokfuzz.campaign.sorting import Sorter
from tokfuzz.campaign.units import (
    GROWTH,
    SEEDS,
    VARIANTS,
    Assignment,
    Failed,
    News,
    Ready,
    Replay,
    ReplayDone,
    Result,
    Search,
    Searched,
    Settle,
    SetUp,
    Triage,
    Unit,
)
from tokfuzz.campaign.variants import Variants
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.preflight import notices, preflight, require_comparison
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Case
from tokfuzz.model.finding import Finding
from tokfuzz.store.corpus import Entry
from tokfuzz.triage.old_pins import narrowed
from tokfuzz.triage.replay import replay

if TYPE_CHECKING:
    from tokfuzz.campaign.engine_set import EngineSet

_GROWTH_SHARE, _VARIANT_SHARE = 0.04, 0.8
_REVISIT_SECONDS = 0.5
"""Before each unit of search, for held divergences that a new finding may explain."""


class Worker:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._bench = Bench(assignment.lineup)
        self._findings: dict[str, Finding] = {}
        self._corpus: list[Case] = []
        self._seen: set[int] = set()
        self._has_private = False
        self._variants = Variants(assignment, self._bench)
        self._sorter = Sorter(self._bench)
        self._searcher: Searcher
        self._engines: EngineSet | None = None

    def handle(self, unit: Unit, news: News) -> Result:
        try:
            if isinstance(unit, SetUp):
                ready = self._set_up()
                self._learn(news)
                return ready
            self._learn(news)
            if isinstance(unit, Search):
                self._sorter.revisit(_REVISIT_SECONDS)
                searched = self._search(unit)
                searched.sorted = self._sorter.take(news.full_groups)
                return searched
            if isinstance(unit, Settle):
                self._sorter.revisit(unit.seconds)
                return self._sorter.take(news.full_groups)
            if isinstance(unit, Triage):
                return self._variants.triage(unit, list(self._findings.values()))
            return self._replay(unit)
        except TokfuzzError as error:
            return Failed(str(error), expected=True)
        except Exception:
            return Failed(traceback.format_exc(limit=-6))

    def close(self) -> None:
        for part in (self._engines, self._variants, self._bench):
            if part is not None:
                part.close()

    def _set_up(self) -> Ready:
        # Imported here, so that Hypothesis loads while the hosts do.
        from tokfuzz.campaign.engine_set import EngineSet

        bench, assignment = self._bench, self._assignment
        preflight(bench.ready())
        require_comparison(bench)
        self._searcher = Searcher(bench, self._seen, self._sorter)
        self._engines = EngineSet(bench, assignment, self._corpus)
        arms = self._engines.arms()
        if "hypothesis" in assignment.engines and not all(h.backend.remote for h in bench.hosts().values()):
            arms[GROWTH] = _GROWTH_SHARE
        if assignment.mutate_tokenizer or (
            bench.tokenizer.own_padding and "hypothesis" in assignment.engines
        ):
            arms[VARIANTS] = _VARIANT_SHARE
        return Ready(bench.describe(), arms, self._engines.sweeps(), tuple(notices(bench)))

    def _learn(self, news: News) -> None:
        for entry in news.entries:
            self._corpus.append(entry.case)
            self._seen |= entry.behaviours
            self._has_private |= entry.private
        for spec, problem in news.set_aside.items():
            if spec in self._bench.candidates:
                self._bench.set_aside(spec, problem)
        if news.findings:
            latest = {finding.id: finding for finding in news.findings}
            findings = [narrowed(finding, self._bench) for finding in latest.values()]
            self._findings |= {finding.id: finding for finding in findings}
            self._sorter.learn(findings)

    def _search(self, unit: Search) -> Searched:
        assert self._engines is not None
        if unit.arm == VARIANTS:
            return self._variants.search(unit.index, self._sorter)
        searcher = self._searcher
        # Whatever mutates the corpus may have started from one of the user's own prompts.
        private = self._has_private and (unit.arm.engine == "atheris" or unit.arm.family == "corpus")
        searcher.begin(
            unit.arm.name,
            unit.seconds,
            thorough=unit.arm.engine == "sweep" or unit.arm == SEEDS,
            private=private,
        )
        if unit.arm == GROWTH:
            searcher.report(list(slow_backends(self._bench, self._assignment.seed, unit.index)))
        elif unit.arm == SEEDS:
            for (is_private, is_import), entries in groupby(sorted(unit.entries, key=_kind_of), _kind_of):
                compare = searcher.compare_imported if is_import else searcher.compare
                compare([entry.case for entry in entries], private=is_private)
        else:
            self._engines.run(unit.arm, unit.index, searcher)
        return searcher.finish()

    def _replay(self, unit: Replay) -> ReplayDone:
        bench_for = self._variants.bench_for
        return ReplayDone(tuple(replay(bench_for(f.mutation), f, spec) for f, spec in unit.fixtures))


def _kind_of(entry: Entry) -> tuple[bool, bool]:
    return entry.private, entry.origin == "import"
