"""Runs the conformance suite on the one backend of a lineup, against the references that suit it."""

from tokfuzz.backends.conformance import Result, check_conformance
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import Lineup, main_operation
from tokfuzz.compare.preflight import require_comparison
from tokfuzz.errors import TokfuzzError


def run_conformance(lineup: Lineup) -> list[Result]:
    (backend,), files = lineup.backends, lineup.tokenizer
    with Bench(lineup) as bench:
        require_comparison(bench)
        host, oracle = bench.host(backend.spec), bench.oracle(backend.spec, main_operation(backend))
        if oracle is None:
            raise TokfuzzError(f"{backend.spec} has no reference on {files.ref.name}")
        results = {result.name: result for result in check_conformance(host, oracle, files)}
        if (renderer := bench.oracle(backend.spec, "chat")) and renderer is not oracle:
            results |= {r.name: r for r in check_conformance(host, renderer, files) if r.name == "chat"}
    return list(results.values())
