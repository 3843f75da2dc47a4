"""Does units of work. The same class runs in a local process and on a cluster."""

import traceback
from typing import TYPE_CHECKING

from tokfuzz.campaign.growth_search import slow_backends
from tokfuzz.campaign.search import Searcher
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
    SetUp,
    Triage,
    TriageDone,
    Unit,
)
from tokfuzz.campaign.variants import Variants
from tokfuzz.case import Case
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.preflight import preflight, require_comparison
from tokfuzz.compare.rendered_prompts import as_encode_cases
from tokfuzz.errors import TokfuzzError
from tokfuzz.finding import Finding
from tokfuzz.triage.replay import replay
from tokfuzz.triage.triage import unreproduced

if TYPE_CHECKING:
    from tokfuzz.campaign.engine_set import EngineSet

_GROWTH_SHARE, _VARIANT_SHARE = 0.04, 0.8


class Worker:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._bench = Bench(assignment.lineup)
        self._findings: dict[str, Finding] = {}
        self._corpus: list[Case] = []
        self._seen: set[int] = set()
        self._has_private = False
        self._variants = Variants(assignment, self._bench)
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
                return self._search(unit, news)
            if isinstance(unit, Triage):
                return self._triage(unit)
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
        self._searcher = Searcher(bench, self._seen)
        self._engines = EngineSet(bench, assignment, self._corpus)
        arms = self._engines.arms()
        if "hypothesis" in assignment.engines and not all(h.backend.remote for h in bench.hosts().values()):
            arms[GROWTH] = _GROWTH_SHARE
        if assignment.mutate_tokenizer or (
            bench.tokenizer.own_padding and "hypothesis" in assignment.engines
        ):
            arms[VARIANTS] = _VARIANT_SHARE
        return Ready(bench.describe(), arms, self._engines.sweeps())

    def _learn(self, news: News) -> None:
        for entry in news.entries:
            self._corpus.append(entry.case)
            self._seen |= entry.behaviours
            self._has_private |= entry.private
        for spec, problem in news.set_aside.items():
            if spec in self._bench.candidates:
                self._bench.set_aside(spec, problem)
        if news.findings:
            self._findings |= {finding.id: finding for finding in news.findings}
            self._searcher.learn(self._findings.values())

    def _search(self, unit: Search, news: News) -> Searched:
        assert self._engines is not None
        if unit.arm == VARIANTS:
            return self._variants.search(unit.index, list(self._findings.values()), news)
        searcher = self._searcher
        # Whatever mutates the corpus may have started from one of the user's own prompts.
        private = self._has_private and (unit.arm.engine == "atheris" or unit.arm.family == "corpus")
        searcher.begin(
            unit.arm.name,
            unit.seconds,
            thorough=unit.arm.engine == "sweep" or unit.arm == SEEDS,
            private=private,
            full_groups=news.full_groups,
        )
        if unit.arm == GROWTH:
            for slow in slow_backends(
                self._bench, self._assignment.seed, unit.index, self._findings.values()
            ):
                searcher.report([slow])
        elif unit.arm == SEEDS:
            for is_private in (False, True):
                if cases := [entry.case for entry in unit.entries if entry.private == is_private]:
                    imported = [
                        e.case for e in unit.entries if (e.private, e.origin) == (is_private, "import")
                    ]
                    searcher.compare(cases + as_encode_cases(self._bench, imported).cases, private=is_private)
        else:
            self._engines.run(unit.arm, unit.index, searcher)
        return searcher.finish()

    def _triage(self, unit: Triage) -> TriageDone:
        divergence, findings = unit.divergence, list(self._findings.values())
        result = self._variants.triage(divergence, findings, unit.seconds)
        if result is None and unit.recurring and not divergence.mutation:
            result = unreproduced(self._bench, divergence, findings)
        return TriageDone(result)

    def _replay(self, unit: Replay) -> ReplayDone:
        bench_for = self._variants.bench_for
        return ReplayDone(tuple(replay(bench_for(f.mutation), f, spec) for f, spec in unit.fixtures))
