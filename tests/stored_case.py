"""Stores a case that really diverges as a finding, without the campaign that would search for it."""

from dataclasses import replace

from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.model.finding import Divergence
from tokfuzz.store.findings import FindingStore
from tokfuzz.triage.record import bare_finding, with_evidence


def store_case(folder, tokenizer, spec, *case, check="reference", reference=None, mutation=None, **fields):
    lineup = make_lineup(tokenizer, [spec], reference, strict=True)
    with Bench.of_variant(lineup, mutation) as bench:
        assert spec in bench.candidates, bench.problems
        judge = Judge(bench, spec, check)
        verdict = judge.verdict(case)
        assert verdict.diverged, verdict
        divergence = Divergence(spec, check, verdict.kind, case, mutation=mutation)
        finding = with_evidence(bare_finding(judge, divergence, case, verdict), judge, verdict)
    with FindingStore(folder, write=True) as store:
        return store.add(replace(finding, **{"title": f"{spec}: {verdict.kind}"} | fields))
