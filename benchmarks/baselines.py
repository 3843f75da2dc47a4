"""What one would write without tokfuzz: plain Hypothesis, plain atheris, and an enumeration.

Each feeds texts to one differential loop: encode, then decode of the reference's ids. In their favour, texts
travel in batches, mismatches need no minimizing, unrelated ones do not stop the search, and scoring is off the
clock. The libraries are stock builds behind a host, so atheris gets no coverage from them.
"""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, product, zip_longest

import hypothesis
from hypothesis import strategies as st
from known_bugs import Scorer, Seen

from tokfuzz.compare.judge import Judge
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call, Case, case_size
from tokfuzz.model.results import unpack
from tokfuzz.model.verdict import Verdict
from tokfuzz.tokenizer.describe import describe
from tokfuzz_strategies.tokens import tokens_of

Feed = Callable[[str], None]

_MAX_BATCH = 512
_BATCH_SECONDS = 0.1
_SCORED_PER_BATCH = 8
_ATHERIS_PROGRAM = """
import os, sys, atheris

@atheris.instrument_func
def target(data):
    line = data.hex().encode() + b"\\n"
    while data and line:
        line = line[os.write(1, line) :]

atheris.Setup(sys.argv, target)
atheris.Fuzz()
"""


class _Over(BaseException):
    """Not an Exception, which Hypothesis would shrink."""


def plain_hypothesis(feed: Feed, seed: int, _scorer: Scorer) -> None:
    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=10**9, database=None, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
    )
    @hypothesis.given(st.text())
    def test(text: str) -> None:
        feed(text)

    test()


def plain_atheris(feed: Feed, seed: int, _scorer: Scorer) -> None:
    """libFuzzer never returns, so it runs in a child that waits on a pipe. Long inputs are allowed at once."""
    command = [sys.executable, "-c", _ATHERIS_PROGRAM, f"-seed={seed}", "-len_control=0", "-timeout=86400"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as child:
        try:
            for line in child.stdout or ():
                feed(bytes.fromhex(line).decode(errors="ignore"))
        finally:
            child.kill()
    raise TokfuzzError("atheris ended early; is it installed?")


def enumeration(feed: Feed, _seed: int, scorer: Scorer) -> None:
    """The three lists take turns, so that a slow backend sees the start of each."""
    code_points = map(chr, chain(range(0xD800), range(0xE000, 0x110000)))
    pairs = map("".join, product(map(chr, range(128)), repeat=2))
    entries = tokens_of(describe(scorer.bench.tokenizer))
    for text in filter(None, chain.from_iterable(zip_longest(code_points, pairs, entries))):
        feed(text)


BASELINES = {"plain-hypothesis": plain_hypothesis, "plain-atheris": plain_atheris, "enumeration": enumeration}


class Loop:
    """One trial of a baseline. It ends with the budget, or when every bug of the set-up is hit."""

    def __init__(self, scorer: Scorer, budget: float) -> None:
        self.cases = self.mismatches = 0
        self.hits: dict[str, tuple[float, Seen]] = {}
        self._scorer, self._budget = scorer, budget
        self._judge = Judge(scorer.bench, scorer.backend, "reference")
        self._texts: list[str] = []
        self._batch = 8
        self._began = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def run(self, baseline: str, seed: int) -> None:
        with suppress(_Over):
            BASELINES[baseline](self._feed, seed, self._scorer)
            self._flush()

    def _feed(self, text: str) -> None:
        if not self.cases and not self._texts:
            self._began = time.monotonic()  # Start-up is not search time, as in a campaign.
        self._texts.append(text)
        if len(self._texts) >= self._batch:
            self._flush()

    def _flush(self) -> None:
        began = self.seconds
        seen = sorted(self._compare(), key=lambda one: case_size(one.case))
        now = self.seconds
        self._batch = (
            min(_MAX_BATCH, self._batch * 2) if now - began < _BATCH_SECONDS else self._batch // 2 + 1
        )
        self.mismatches += len(seen)
        for bug in self._scorer.bugs:
            shaped = [] if bug.name in self.hits else [one for one in seen if bug.shape(one)]
            if hit := next(
                (one for one in shaped[:_SCORED_PER_BATCH] if self._scorer.is_bug(bug, one)), None
            ):
                self.hits[bug.name] = (now, hit)
        self._began += self.seconds - now
        if now >= self._budget or len(self.hits) == len(self._scorer.bugs):
            raise _Over

    def _compare(self) -> Iterator[Seen]:
        encodes: list[Case] = [(Call("encode", text),) for text in self._texts]
        self.cases += len(encodes)
        self._texts = []
        verdicts = self._judge.verdicts(encodes)
        yield from _mismatches(encodes, verdicts)
        decodes: list[Case] = [
            (Call("decode", unpack(v.expected)),) for v in verdicts if isinstance(v.expected, bytes)
        ]
        yield from _mismatches(decodes, self._judge.verdicts(decodes))


def _mismatches(cases: list[Case], verdicts: list[Verdict]) -> Iterator[Seen]:
    for case, verdict in zip(cases, verdicts, strict=True):
        if verdict.diverged:
            yield Seen(case, "reference", verdict.kind, verdict.expected, verdict.actual)
        elif verdict.result == "not_tested":
            yield Seen(case, "survives", getattr(verdict.actual, "kind", ""), None, verdict.actual)
