"""The atheris engine with real children. Every bug in a user's file here is planted."""

import os
import signal
import subprocess
import sys
import time
import zlib
from contextlib import closing, suppress
from functools import partial

import psutil
import pytest

from live_campaign import until
from tokfuzz.backends.host.dispatch import load_handlers
from tokfuzz.compare.batch import Comparer
from tokfuzz.compare.behaviours import Behaviours
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.engines.atheris import AtherisEngine, process
from tokfuzz.engines.engine import BEHAVIOURS, Context, CoverageTarget
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call, texts_of
from tokfuzz.tokenizer.describe import describe
from tokfuzz_strategies.vocabulary import Vocabulary

PATIENCE = 120
"""Seconds after which a test gives up, so that a broken engine fails and does not hang."""


class Probe:
    def __init__(self, behaviours=lambda case: ()):
        self.observed, self.compared, self.kept, self.edges = [], [], [], 0
        self._behaviours = behaviours

    def observe(self, case):
        self.observed.append(case)
        return self._behaviours(case)

    def compare(self, cases, *, private=False):
        self.compared += cases

    def keep(self, case):
        self.kept.append(case)

    def count_edges(self, edges):
        self.edges = edges

    def expired(self):
        return False


def start(seed=1, corpus=(), coverage_targets=()):
    context = Context(
        Vocabulary(), frozenset({"encode"}), seed, corpus, 10_000, coverage_targets=coverage_targets
    )
    return closing(AtherisEngine(context))


def run_until(engine, probe, done, family="behaviour"):
    deadline = time.monotonic() + PATIENCE
    while not done():
        assert time.monotonic() < deadline
        engine.run(family, 0, probe)


def texts(cases):
    return [text for case in cases for call in case for text in texts_of(call)]


def children(parent=None):
    found = []
    for child in psutil.Process(parent).children(recursive=True):
        with suppress(psutil.Error):
            if "tokfuzz.engines.atheris.child" in child.cmdline():
                found.append(child)
    return found


def is_gone(child):
    deadline = time.monotonic() + PATIENCE
    with suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
    return True


def target_of(path, native_path=None):
    load = partial(
        load_handlers, "ecosystems.user.file_adapter", {"origin": str(path.parent)}, {"path": str(path)}
    )
    return CoverageTarget(load, True, native_path)


@pytest.fixture
def planted(tmp_path):
    def coverage_targets(body):
        path = tmp_path / "planted.py"
        path.write_text(
            "import os, time, zlib\n"
            "def load(path):\n    return Planted()\n"
            f"class Planted:\n    def encode(self, text):\n        {body}\n        return []\n"
        )
        return (target_of(path),)

    return coverage_targets


def test_behaviours_guide_the_search():
    """Checks atheris' private counters at both ends of their range. An unguided search could not succeed here."""
    steps = [0, 1, 2, BEHAVIOURS - 2, BEHAVIOURS - 1]

    def progress(case):
        return [step for i, step in enumerate(steps) if case[0].payload.startswith("\t\r\n \t"[: i + 1])]

    probe = Probe(progress)
    with start() as engine:
        run_until(engine, probe, lambda: any(progress(case) == steps for case in probe.observed[-2000:]))


def test_the_seed_decides_the_cases():
    runs = []
    for seed in (0, 0, 1):
        probe = Probe(lambda case: [len(case[0].payload).bit_length()])
        with start(seed) as engine:
            run_until(engine, probe, lambda: len(probe.observed) >= 200)  # noqa: B023
        runs.append(probe.observed[:200])
    assert runs[0] == runs[1] != runs[2]


def test_one_child_lives_through_a_pause_is_fed_the_corpus_and_leaves_no_trace(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    corpus, probe = [], Probe()
    with start(corpus=corpus) as engine:
        run_until(engine, probe, lambda: probe.observed)
        before = children()
        time.sleep(2.2)  # Long enough for atheris' own alarm, if it were set.
        corpus.append((Call("encode", "added later"),))
        run_until(engine, probe, lambda: corpus[0] in probe.observed)
        assert children() == before
    assert all(map(is_gone, before))
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_child_that_dies_or_hangs_is_replaced(signal_number, monkeypatch):
    monkeypatch.setattr(process, "HANG_SECONDS", 0.3)
    probe = Probe()
    with start() as engine:
        run_until(engine, probe, lambda: probe.observed)
        before = children()
        os.killpg(os.getpgid(before[0].pid), signal_number)
        probe.observed.clear()
        run_until(engine, probe, lambda: len(probe.observed) > 10)
        assert all(map(is_gone, before))


def test_a_child_does_not_outlive_a_killed_worker():
    program = (
        "from tokfuzz.engines.atheris import AtherisEngine\n"
        "from tokfuzz.engines.engine import Context, Vocabulary\n"
        "engine = AtherisEngine(Context(Vocabulary(), frozenset({'encode'}), 0, []))\n"
        "print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as worker:
        worker.stdout.readline()
        orphans = until(lambda: children(worker.pid), "a child")
        worker.kill()
    assert all(map(is_gone, orphans))


@pytest.mark.parametrize(
    "trigger",
    [
        pytest.param("'qz#7 magic' in text", marks=pytest.mark.integration),
        "text == 'Open' + 'Sesame'[::-1]",
        "len(text) == 1237",
    ],
)
def test_coverage_of_python_finds_a_narrow_trigger(planted, trigger):
    probe, fires = Probe(), eval(f"lambda text: {trigger}")
    # libFuzzer does not repeat exactly, and now and then one start goes nowhere for minutes.
    for seed in range(1, 7):
        with start(seed, coverage_targets=planted(f"if {trigger}: return [1]")) as engine:
            for _ in range(60):
                if not any(map(fires, texts(probe.kept))):
                    engine.run("coverage", 0, probe)
        if any(map(fires, texts(probe.kept))):
            break
    assert any(map(fires, texts(probe.kept)))
    assert any(map(fires, texts(probe.compared)))
    assert probe.edges >= 2


@pytest.mark.parametrize("death", ["os.abort()", "time.sleep(1000)"])
def test_a_case_that_ends_the_child_reaches_the_probe_and_is_not_fed_again(planted, death, monkeypatch):
    monkeypatch.setattr(process, "HANG_SECONDS", 0.5)
    lethal, harmless = (Call("encode", "lethal case"),), (Call("encode", "harmless case"),)
    # The trigger is a checksum, so that mutations cannot find it again.
    coverage_targets = planted(f"if zlib.crc32(text.encode()) == {zlib.crc32(b'lethal case')}: {death}")
    probe = Probe()
    with start(corpus=[lethal, harmless], coverage_targets=coverage_targets) as engine:
        run_until(engine, probe, lambda: harmless in probe.compared, "coverage")
    assert probe.compared.count(lethal) == 1


def test_a_target_that_cannot_load_is_an_error_only_if_it_is_native(tmp_path):
    missing = tmp_path / "missing.py"
    probe = Probe()
    with (
        start(coverage_targets=(target_of(missing, str(tmp_path)),)) as engine,
        pytest.raises(TokfuzzError, match=r"does not load.*missing\.py"),
    ):
        run_until(engine, probe, lambda: False, "coverage")
    with start(coverage_targets=(target_of(missing),)) as engine:
        run_until(engine, probe := Probe(), lambda: len(probe.observed) > 10, "coverage")


def test_it_finds_the_long_run_bug_of_riptoken_from_nothing(kimi):
    with Bench(make_lineup(kimi, ["riptoken==0.2.4"])) as bench:
        comparer, behaviours = Comparer(bench), Behaviours(bench.tokens)

        def observe(case):
            compared = comparer.compare([case], {})
            return behaviours.of(case, compared[0].expected[-1] if compared else None)

        with closing(AtherisEngine(Context(describe(kimi), frozenset({"encode"}), 1, []))) as engine:
            run_until(engine, Probe(observe), lambda: comparer.mismatches)
    assert max(len(text.encode()) for text in texts([comparer.mismatches[0].case])) >= 500
