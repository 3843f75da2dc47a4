"""The mutation benchmark plants what it says, and scores rightly. Every fault here is planted."""

import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[2] / "benchmarks"))
from mutants import cli, patterns, rust_sources, tables
from mutants.campaign import is_planted
from mutants.catalogue import ALONE, HALVES, SOURCE, Mutant, arguments_for_no_change, mutants_of
from mutants.libraries import library_of, read_source
from mutants.planted import plant
from mutants.runner import Runner
from mutants.slips import BYTE_LEVEL_PATTERN
from mutants.witnesses import witness_of
from trials import Trial, read_trials

from tokfuzz.model.outcome import Failure

LOSES_SPACES = Mutant("buffer", HALVES[0], "builtin", "run_truncated", {"of": "spaces", "size": 2})


def trial(name, mode, seconds, budget=60.0):
    hits = [] if seconds is None else [{"bug": name, "seconds": seconds, "found_by": "sweep/unicode"}]
    return Trial([name], mode, 1, budget, False, findings=hits)


def test_a_miss_and_a_late_finding_count_as_infinitely_long():
    trials = [trial("a", "default", 9), trial("a", "default", 1), trial("b", "default", 3)]
    trials += [trial("c", "default", 61), trial("d", "default", None), trial("left out", "default", None)]
    kinds = {"a": "easy", "b": "easy", "c": "hard", "d": "hard"}
    table = tables.score_table(tables.columns_of(trials, kinds), kinds)
    assert "| easy | 2/2 (100%), 2.0 s |" in table
    assert "| **All** | 2/4 (50%), missed |" in table


def test_an_engine_is_credited_only_with_what_the_others_tried_and_missed():
    trials = [trial(name, "sweep", 1) for name in "abc"] + [trial(name, "atheris", None) for name in "abc"]
    trials += [trial("a", "hypothesis", 2), trial("b", "hypothesis", None)]
    assert "Only sweep (60 s) finds 1 of 2: b" in tables.engine_lines(tables.columns_of(trials, "abc"))


def test_the_real_librarys_own_faults_are_not_credited():
    assert is_planted("reference", "ids", b"")
    assert not is_planted("growth", "slow", None)
    assert not is_planted("reference", "error", Failure("error", "out of stack"))
    assert not is_planted("reference", "timeout", b"")
    assert is_planted("reference", "timeout", b"", may_hang=True)


@pytest.mark.parametrize("part", ["class", "quantifier", "order", "flag"])
def test_every_slip_in_a_pattern_is_another_valid_pattern(builtin, part):
    for pattern in (builtin.pattern, BYTE_LEVEL_PATTERN):
        slips = list(getattr(patterns, f"{part}_slips")(pattern))
        assert slips
        assert pattern not in slips
        assert not any(patterns.compiled(slip).match("") for slip in slips)


def test_a_chunk_edge_needs_its_context_at_the_exact_byte(builtin):
    source = read_source(builtin.folder)
    real = library_of(source)
    planted = plant(source, "chunk_edge", {"size": 1500, "before": "space", "after": "lower"})
    texts = {size: "é" * 100 + "1" * (size - 201) + " the" for size in (1499, 1500, 1501, 3000)}
    assert [size for size, text in texts.items() if planted.encode(text) != real.encode(text)] == [1500, 3000]


def test_a_slip_refuses_files_that_it_does_not_apply_to(builtin):
    with pytest.raises(NotImplementedError):
        plant(read_source(builtin.folder), "pattern", {"old": "another", "new": "pattern"})


def test_operators_are_swapped_only_in_code():
    source = (
        'fn f(a: Vec<u8>) -> bool {\n    a.len() < 2 // a < b\n    g("a + b", || 1)\n}\nmod tests { a < b }'
    )
    (swap,) = rust_sources.swaps_in(source)
    assert rust_sources.swapped(source, **swap) == source.replace("len() <", "len() <=")


@pytest.mark.integration
@pytest.mark.parametrize(
    ("searcher", "cheap"), [("default", False), ("default", True), ("enumeration", False)]
)
def test_a_trial_ends_at_the_first_hit(builtin, tmp_path, searcher, cheap):
    backend = str(LOSES_SPACES.write_backend(tmp_path))
    with closing(Runner(cheap=cheap, workers=1)) as runner:
        done = runner.run(trial("planted", searcher, None, budget=200), searcher, builtin.folder, backend)
    assert done.hit("planted")["seconds"] == done.seconds


@pytest.mark.heavy
def test_the_halves_are_alike_and_apart_and_every_fault_loads(data_dir):
    mutants = [mutant for mutant in mutants_of() if mutant.kind not in ALONE]
    first, second = (Counter(m.kind for m in mutants if m.half == half) for half in HALVES)
    assert first == second
    assert len({mutant.name for mutant in mutants}) == len(mutants)
    left_out = arguments_for_no_change()
    assert len(mutants) - len(left_out) >= 200
    by_name = {mutant.name: mutant for mutant in mutants}
    assert [name for name in left_out if witness_of(by_name[name])] == []


@pytest.mark.heavy
def test_a_source_mutant_is_built_and_found(tmp_path, monkeypatch):
    mutants = [mutant for mutant in rust_sources.source_mutants(1) if mutant.half == HALVES[0]]
    source = (rust_sources.checkout() / "src" / "lib.rs").read_text("utf-8").splitlines()
    mutant = next(m for m in mutants if "is_whitespace() &&" in source[m.parameters["line"] - 1])
    results = tmp_path / "results.jsonl"
    monkeypatch.setattr(sys, "argv", ["run.py", "--mutant", mutant.name, "--results", str(results)])
    assert mutant.kind == SOURCE
    assert cli.main() == 0
    assert read_trials(results)[0].hit(mutant.name)
