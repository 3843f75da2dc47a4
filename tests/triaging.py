"""Triages one call on a faithful wrapper into which a test has planted a bug."""

from pathlib import Path

import real_vocabularies

from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.model.finding import Divergence
from tokfuzz.triage.attribution import KnownFindings
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.retest import Retester
from tokfuzz.triage.triage import triage

FAITHFUL = Path(real_vocabularies.__file__).with_name("faithful_wrapper.py").read_text()


def bench_of(tokenizer, folder, source):
    (folder / "mine.py").write_text(source)
    return Bench(make_lineup(tokenizer, [str(folder / "mine.py")]))


def observed(bench, call):
    judge = Judge(bench, *bench.candidates, "reference")
    seen = Observation((call,), judge.verdict((call,)))
    assert seen.verdict.diverged, call
    return judge, seen


def triaged(bench, call, *known):
    judge, seen = observed(bench, call)
    return triage(bench, Divergence(judge.spec, "reference", seen.verdict.kind, seen.case), known, 60).result


def explains(bench, finding, call):
    judge, seen = observed(bench, call)
    retest = Retester(judge, distrusts_state=False)
    return bool(KnownFindings([finding], bench.tokens).attribute("reference", [seen], retest)[0].finding)
