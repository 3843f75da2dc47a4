"""Instrumented builds, and atheris on them. The bug in the small Rust library is planted."""

import re
import shutil
from contextlib import closing
from functools import partial

import native_coverage
import pytest

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.catalogue import libraries_in
from tokfuzz.backends.host.dispatch import load_handlers
from tokfuzz.backends.instrumented import build_instrumented
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.engines.atheris import AtherisEngine
from tokfuzz.engines.engine import Context, CoverageTarget
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import texts_of
from tokfuzz_strategies.vocabulary import Vocabulary

MAX_UNITS = 2000
MARKER = "<|some marker|>"


class Probe:
    def __init__(self):
        self.kept, self.last, self.edges = [], [], 0

    def compare(self, cases, *, private=False):
        self.last = cases

    def observe(self, case):
        return ()

    def keep(self, case):
        self.kept.append(case)

    def count_edges(self, edges):
        self.edges = edges

    def expired(self):
        return False


def search(backend, tokenizer, done):
    load = partial(load_handlers, backend.adapter, tokenizer.for_host(), backend.options)
    target = CoverageTarget(load, bool(backend.source_file), str(build_instrumented(backend)))
    probe = Probe()
    context = Context(Vocabulary(markers=[MARKER]), frozenset({"encode"}), 1, [], coverage_targets=(target,))
    with closing(AtherisEngine(context)) as engine:
        for index in range(MAX_UNITS):
            engine.run("coverage", index, probe)
            if done(probe):
                return True
    return False


@pytest.fixture
def planted(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKFUZZ_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(native_coverage.PLANTED, tmp_path / "a library")


def test_other_backends_have_no_build(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[build-system]\nrequires = ["hatchling"]\n')
    (tmp_path / "mine.py").touch()
    assert build_instrumented(resolve_backend(str(tmp_path / "mine.py"))) is None
    assert build_instrumented(Backend("tokie", "tokie", "tokie")) is None


def test_a_missing_cargo_is_named(planted, monkeypatch):
    monkeypatch.setenv("PATH", str(planted))
    with pytest.raises(TokfuzzError, match="needs cargo, which is not on PATH"):
        build_instrumented(resolve_backend("riptoken"))


def test_a_wheel_cannot_be_instrumented(tmp_path):
    (wheel := tmp_path / "riptoken.whl").touch()
    with pytest.raises(TokfuzzError, match="is not a folder of source code"):
        build_instrumented(Backend(f"riptoken@{wheel}", "riptoken", "riptoken"))


@pytest.mark.integration
def test_a_failed_build_quotes_the_compiler(planted):
    (planted / "src" / "lib.rs").write_text("pub fn broken() { no_such_function() }")
    with pytest.raises(TokfuzzError, match=r"with coverage: error.*no_such_function.*build\.log"):
        build_instrumented(resolve_backend(str(planted / "backend.py")))


@pytest.mark.integration
def test_a_checkout_is_built_again_only_when_it_changes(planted):
    backend, builds = resolve_backend(str(planted / "backend.py")), []
    first = build_instrumented(backend, builds.append)
    assert build_instrumented(backend, builds.append) == first
    with (planted / "src" / "lib.rs").open("a") as source:
        source.write("// changed\n")
    assert build_instrumented(backend, builds.append) != first
    assert len(builds) == 2


@pytest.mark.integration
def test_native_coverage_finds_the_planted_trigger(builtin, planted):
    def found(probe):
        texts = [text for case in probe.kept for call in case for text in texts_of(call)]
        return any(re.search(r"%\{raw:[0-9]\}", text) for text in texts)

    assert search(resolve_backend(str(planted / "backend.py")), builtin, found)


@pytest.mark.integration
def test_the_custom_mutator_runs_under_a_preloaded_libfuzzer(builtin, planted):
    """Only it can insert a whole marker of the tokenizer."""
    backend = resolve_backend(str(planted / "backend.py"))
    assert search(backend, builtin, lambda probe: MARKER in str(probe.last))


@pytest.mark.heavy
@pytest.mark.parametrize("library", [name for name, one in libraries_in("pypi").items() if one.coverage])
def test_a_real_library_shows_its_edges(builtin, library):
    assert search(resolve_backend(library), builtin, lambda probe: probe.edges > 500 and probe.kept)
