"""The benchmarks credit only the right bug, and count misses against the result."""

import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call
from tokfuzz.model.results import pack

sys.path.append(str(Path(__file__).resolve().parents[2] / "benchmarks"))
import known_bugs
import plot
import soak
import time_to_bug
import trials

BUGS = {bug.name: bug for bug in known_bugs.BUGS}


def seen(text, expected=(1, 2), actual=(2, 1)):
    return known_bugs.Seen((Call("encode", text),), "reference", "ids", pack(expected), pack(actual))


def trial(seed, seconds=None, bug="lstrip", full=False, copies=1):
    findings = [] if seconds is None else [{"bug": bug, "seconds": seconds, "size": 14}] * copies
    return trials.Trial([bug], "default", seed, 60.0, full, findings=findings)


def test_bugs_of_one_set_up_share_a_trial_and_extras_need_naming():
    groups = [[bug.name for bug in bugs] for bugs in known_bugs.select([]).values()]
    assert sum(map(len, groups)) == 24
    assert [names for names in groups if len(names) > 1] == [
        ["skip-special", "no-chunker"],
        ["split-marks", "regex-crash"],
    ]


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("long-piece", seen("x" * 600), seen("x" * 600, actual=[3])),
        ("contraction-case", seen("I'LLx"), seen("I'llx")),
        ("mark-order", seen("\u0300\u1dfa"), seen("\u0300a\u0300")),
        ("wide-space", seen("\u2003"), seen(" \t")),
        ("truncation", seen("x", range(600), range(512)), seen("x", range(600), range(599))),
    ],
)
def test_a_shape_tells_its_bug_from_another(name, right, wrong):
    assert BUGS[name].shape(right)
    assert not BUGS[name].shape(wrong)


def test_a_hit_must_fail_on_the_bad_release_and_pass_on_the_fixed_one():
    bug = replace(
        BUGS["long-piece"], setup=known_bugs.Setup("riptoken", "builtin", "tiktoken"), fixed="tiktoken"
    )
    failing = seen("a" * 501)
    with known_bugs.scoring([bug]) as scorer:
        assert scorer.bug_of(failing) == "long-piece"
        assert scorer.bug_of(seen("a " * 300)) is None
        scorer.fixed[bug.name] = "riptoken"
        assert scorer.bug_of(failing) is None


def test_misses_and_late_findings_count_in_the_table():
    runs = [trial(1, 1.0), trial(2, 2.0, full=True, copies=2), trial(3, 9.0), trial(4, 61.0), trial(5)]
    assert "| lstrip | 3/5 | 9.0 s | 14 | 2.0 |" in trials.table(runs)
    assert "| **All** | 0 of 1 |" in trials.table(runs)
    assert "| **All** | 1 of 1 |" in trials.table([*runs, trial(5, 3.0)])


def test_a_run_resumes_from_its_results(tmp_path):
    path = tmp_path / "results.jsonl"
    trials.append_trial(path, trial(1, 1.0))
    (stored,) = trials.read_trials(path)
    assert time_to_bug.covers(stored, trial(1))
    assert not time_to_bug.covers(stored, trial(2))
    assert not time_to_bug.covers(stored, trial(1, full=True))
    path.write_text(path.read_text() + '{"version": 1, "bu')
    with pytest.raises(TokfuzzError, match="line 2"):
        trials.read_trials(path)


def test_the_plot_averages_over_seeds():
    curve = plot.curve_of([trial(1, 4.0), trial(2), trial(1, 2.0, "abort")], "default")
    assert curve.steps == [(2.0, 1.0), (4.0, 1.5)]
    assert "tokfuzz: 1.5 of 2" in "".join(ElementTree.fromstring(plot.draw([curve])).itertext())


def test_the_soak_summary_shows_a_leak_and_a_slowdown():
    samples = [
        {
            "seconds": s,
            "cases": 100 * min(s, 1500) + 50 * max(0, s - 1500),
            "cpu_s": 2 * s,
            "memory_mb": 400 if s < 1500 else 600,
            "worker_mb": [200],
            "folder_mb": 1,
            "machine_speed": 20 if s < 1500 else 16,
        }
        for s in range(0, 2701, 20)
    ]
    text = soak.summary(samples, 2700)
    assert "| memory, MB | 400.0 | 600.0 | 1.50 |" in text
    assert "| cases per CPU second | 50.0 | 25.0 | 0.50 |" in text
    assert "| cases in the time of one loop | 5.0 | 3.1 | 0.62 |" in text

    for sample in samples:
        del sample["machine_speed"]
    assert "| memory, MB | 400.0 | 600.0 | 1.50 |" in soak.summary(samples, 2700)
