"""Does units of work. The same class runs in a local process and on a cluster."""

import traceback
from itertools import groupby
from typing import TYPE_CHECKING

from tokfuzz.campaign import units
from tokfuzz.campaign.worker.divergence_filter import DivergenceFilter
from tokfuzz.campaign.worker.growth_search import slow_backends
from tokfuzz.campaign.worker.private_history import with_private_history
from tokfuzz.campaign.worker.searcher import Searcher
from tokfuzz.campaign.worker.variants import Variants
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.preflight import notices, preflight, require_comparison
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Case
from tokfuzz.model.finding import Finding
from tokfuzz.store.corpus import Entry
from tokfuzz.triage.old_pins import narrowed
from tokfuzz.triage.replay import replay, with_reach_classified

if TYPE_CHECKING:
    from tokfuzz.campaign.worker.engine_set import EngineSet
    from tokfuzz.campaign.worker.pair_search import PairSearch

_GROWTH_SHARE, _VARIANT_SHARE, _EVERYDAY_SHARE = 0.04, 0.8, 0.03
_PAIRS_SHARE, _PAIRS_SHARE_WITH_VARIANTS = 0.06, 0.25
_REVISIT_SECONDS = 0.5
"""Before each unit of search, a worker spends up to this long testing held divergences against new findings."""


class Worker:
    def __init__(self, assignment: units.Assignment) -> None:
        self._assignment = assignment
        self._bench = Bench(assignment.lineup)
        self._findings: dict[str, Finding] = {}
        self._corpus: list[Case] = []
        self._seen: set[int] = set()
        self._has_private = False
        self._variants = Variants(assignment, self._bench)
        self._filter = DivergenceFilter(self._bench)
        self._searcher: Searcher
        self._engines: EngineSet | None = None
        self._pairs: PairSearch | None = None

    def handle(self, unit: units.Unit, update: units.Update) -> units.Result:
        try:
            if isinstance(unit, units.SetUp):
                return self._set_up()
            self._learn(update)
            return self._do(unit, update)
        except TokfuzzError as error:
            return units.Failed(str(error), expected=True)
        except Exception:
            return units.Failed(traceback.format_exc(limit=-6))

    def close(self) -> None:
        for part in (self._engines, self._pairs, self._variants, self._bench):
            if part is not None:
                part.close()

    def _do(self, unit: units.Unit, update: units.Update) -> units.Result:
        if isinstance(unit, units.Search):
            self._filter.revisit(_REVISIT_SECONDS)
            searched = self._search(unit)
            searched.divergences = self._filter.take(update.full_groups)
            return searched
        if isinstance(unit, units.Settle):
            self._filter.revisit(unit.seconds)
            return self._filter.take(update.full_groups)
        if isinstance(unit, units.Triage):
            triaged = self._variants.triage(unit, list(self._findings.values()))
            return with_private_history(triaged) if self._has_private and unit.divergence.history else triaged
        assert isinstance(unit, units.Replay)
        return self._replay(unit)

    def _set_up(self) -> units.Ready:
        # Imported here, so that Hypothesis loads while the hosts do.
        from tokfuzz.campaign.worker.engine_set import EngineSet
        from tokfuzz.campaign.worker.pair_search import PairSearch

        bench, assignment = self._bench, self._assignment
        preflight(bench.ready())
        require_comparison(bench)
        self._searcher = Searcher(bench, self._seen, self._filter)
        self._engines = EngineSet(bench, assignment, self._corpus)
        sources = self._engines.sources()
        generates = "hypothesis" in assignment.engines
        if generates:
            sources[units.EVERYDAY] = _EVERYDAY_SHARE
        if generates and any(h.backend.has_cpu_time for h in bench.hosts().values()):
            sources[units.GROWTH] = _GROWTH_SHARE
        if assignment.mutate_tokenizer or (bench.tokenizer.own_padding and generates):
            sources[units.VARIANTS] = _VARIANT_SHARE
        if (generates or assignment.mutate_tokenizer) and "encode" in bench.operations():
            self._pairs = PairSearch(assignment, bench, self._engines.vocabulary, self._filter)
            sources[units.BYTE_PAIRS] = (
                _PAIRS_SHARE_WITH_VARIANTS if assignment.mutate_tokenizer else _PAIRS_SHARE
            )
        return units.Ready(
            bench.describe(), sources, self._engines.sweeps(), tuple(notices(bench)), self._engines.delays()
        )

    def _learn(self, update: units.Update) -> None:
        for entry in update.entries:
            self._corpus.append(entry.case)
            self._seen |= entry.behaviours
            self._has_private |= entry.private
        for spec, problem in update.set_aside.items():
            if spec in self._bench.candidates:
                self._bench.set_aside(spec, problem)
        if update.findings:
            latest = {finding.id: finding for finding in update.findings}
            findings = [narrowed(finding, self._bench) for finding in latest.values()]
            self._findings |= {finding.id: finding for finding in findings}
            self._filter.learn(findings)

    def _search(self, unit: units.Search) -> units.Searched:
        assert self._engines is not None
        if unit.source == units.VARIANTS:
            return self._variants.search(unit.index, self._filter)
        searcher = self._searcher
        if unit.source == units.BYTE_PAIRS and self._pairs:
            return self._pairs.search(unit, searcher)
        # A source that mutates corpus entries may start from one of the user's own prompts.
        private = self._has_private and (unit.source.engine == "atheris" or unit.source.family == "corpus")
        thorough = unit.source.is_sweep or unit.source in (units.SEEDS, units.EVERYDAY)
        searcher.begin(unit.source.name, unit.seconds, thorough=thorough, private=private)
        if unit.source == units.GROWTH:
            searcher.report(list(slow_backends(self._bench, self._assignment.seed, unit.index)))
            searcher.count_growth_check()
        elif unit.source == units.EVERYDAY:
            searcher.compare_everyday(unit.index)
        elif unit.source == units.SEEDS:
            for (is_private, is_import), entries in groupby(sorted(unit.entries, key=_kind_of), _kind_of):
                compare = searcher.compare_imported if is_import else searcher.compare
                compare([entry.case for entry in entries], private=is_private)
        else:
            self._engines.run(unit.source, unit.index, searcher)
        return searcher.finish()

    def _replay(self, unit: units.Replay) -> units.ReplayDone:
        results = []
        for finding, spec in unit.fixtures:
            bench = self._variants.bench_for(finding.mutation)
            known = [*self._findings.values(), *(other for other, _ in unit.fixtures)]
            results.append(with_reach_classified(replay(bench, finding, spec), bench, known))
        return units.ReplayDone(tuple(results))


def _kind_of(entry: Entry) -> tuple[bool, bool]:
    return entry.private, entry.origin == "import"
