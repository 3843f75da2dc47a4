"""Creates a worker's engines for the backends that it has loaded, and gives each input family its share of time."""

from collections.abc import Callable, Sequence
from functools import partial

from tokfuzz.backends.host.dispatch import load_handlers
from tokfuzz.campaign.units import Assignment, InputSource
from tokfuzz.compare.bench import Bench
from tokfuzz.engines.atheris import AtherisEngine
from tokfuzz.engines.engine import Context, CoverageTarget, Engine, Probe
from tokfuzz.engines.hypothesis.engine import HypothesisEngine
from tokfuzz.engines.sweeps.engine import SweepEngine
from tokfuzz.model.case import Case
from tokfuzz.tokenizer.describe import describe_together

_ENGINES: dict[str, Callable[[Context], Engine]] = {
    "hypothesis": HypothesisEngine,
    "sweep": SweepEngine,
    "atheris": AtherisEngine,
}
_SHARES = {"hypothesis": 0.62, "sweep": 0.33, "atheris": 0.04}
_ATHERIS_WITH_NATIVE_COVERAGE, _ATHERIS_WITH_PYTHON_COVERAGE = 0.3, 0.12
"""The share of search time that atheris gets when it can measure coverage inside a backend. A user's Python is
most often a thin wrapper around a compiled library, and has few branches to find."""


class EngineSet:
    def __init__(self, bench: Bench, assignment: Assignment, corpus: Sequence[Case]) -> None:
        native, files = assignment.native_paths, assignment.lineup.own_files
        coverage_targets = tuple(
            CoverageTarget(
                partial(load_handlers, b.adapter, files.get(spec, bench.tokenizer).for_host(), b.options),
                b.source_file is not None,
                native.get(spec),
            )
            for spec, host in bench.hosts().items()
            if (b := host.backend).source_file or spec in native
        )
        sizes = [host.backend.max_size or Context.max_size for host in bench.candidates.values()]
        own_files = [own for spec, own in bench.lineup.own_files.items() if spec in bench.hosts()]
        longest = max(sizes, default=Context.max_size)
        context = Context(
            describe_together(bench.tokenizer, own_files),
            bench.operations(),
            assignment.seed,
            corpus,
            min(longest, bench.lineup.max_size or longest),
            bench.tokenizer.family,
            coverage_targets,
            all_alone=bench.all_alone,
            adds_tokens=bench.all_alone or assignment.mutate_tokenizer,
        )
        self.vocabulary = context.vocabulary
        with_coverage = _ATHERIS_WITH_NATIVE_COVERAGE if native else _ATHERIS_WITH_PYTHON_COVERAGE
        self._shares = _SHARES | ({"atheris": with_coverage} if coverage_targets else {})
        self._engines: dict[str, Engine] = {name: _ENGINES[name](context) for name in assignment.engines}

    def sources(self) -> dict[InputSource, float]:
        sources: dict[InputSource, float] = {}
        delayed = self.delays()
        for name, engine in self._engines.items():
            families = engine.families()
            # A family that waits gets its share on top, so that the others lose nothing in the meantime.
            total = sum(w for family, w in families.items() if InputSource(name, family) not in delayed)
            for family, weight in families.items():
                sources[InputSource(name, family)] = self._shares[name] * weight / total
        return sources

    def delays(self) -> dict[InputSource, float]:
        engine = self._engines.get("hypothesis")
        delays = engine.delays() if isinstance(engine, HypothesisEngine) else {}
        return {InputSource("hypothesis", family): seconds for family, seconds in delays.items()}

    def sweeps(self) -> dict[str, tuple[int, str]]:
        engine = self._engines.get("sweep")
        if not isinstance(engine, SweepEngine):
            return {}
        return {family: (engine.units(family), engine.claim(family)) for family in engine.families()}

    def run(self, source: InputSource, index: int, probe: Probe) -> None:
        self._engines[source.engine].run(source.family, index, probe)

    def close(self) -> None:
        for engine in self._engines.values():
            engine.close()
