"""Campaigns on a backend that has no second implementation. Every bug here is planted."""

import subprocess
import sys
import threading

import pytest

from running import planted, tokfuzz
from tokfuzz import Settings, run_campaign
from tokfuzz.backends import registry
from tokfuzz.compare.batch import Comparer
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.invariants import Invariants
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.errors import TokfuzzError
from tokfuzz.events import Found, Progressed
from tokfuzz.model.case import Call
from tokfuzz.output.documents import report_document

SEGMENTS = Call("encode_segments", [{"text": text, "allow_special": False} for text in ("th", "e")])


def backend_of(folder, name):
    return planted(folder, name, "planted_alone.py")


def campaign(folder, **settings):
    """Run until the first finding, or until a pass has enough cases."""
    stop, least = threading.Event(), settings.pop("cases", None)

    def listen(event):
        if isinstance(event, Found) or (least and isinstance(event, Progressed) and event.cases > least):
            stop.set()

    return run_campaign(Settings(seed=1, time=120, workers=1, dir=folder, **settings), listen, stop)


@pytest.mark.parametrize(
    ("name", "calls", "checks"),
    [
        ("Raises", [Call("encode", "a\0")], ["survives"]),
        ("DropsBell", [*[Call("encode", "a")] * 99, Call("encode", "a\a")], ["roundtrip"]),
        ("OrdinaryCutsAtTabs", [Call("encode_ordinary", "\t" * 8)], ["equivalent"]),
        ("JoinsSegments", [SEGMENTS], ["equivalent"]),
        ("JoinsSegments", [Call("encode_ordinary", "a<|endoftext|>")], []),
        ("StreamDropsTabs", [Call("decode_stream", [9])], ["reference"]),
        ("RemembersAnEscape", [Call("encode", "\x1b"), Call("encode", "the")], ["cold"]),
    ],
)
def test_one_batch_shows_what_a_lone_backend_gets_wrong(tmp_path, builtin, name, calls, checks):
    spec = backend_of(tmp_path, name)
    with Bench(make_lineup(builtin, [spec], spec)) as bench:
        comparer = Comparer(bench)
        shares = comparer.compare([(call,) for call in calls], {}, thorough=True)
        found = [*comparer.mismatches, *Invariants(bench).broken(shares)]
    assert [(mismatch.backend, mismatch.check) for mismatch in found] == [(spec, check) for check in checks]


@pytest.mark.integration
def test_a_faithful_backend_passes_and_the_report_says_what_was_checked(tmp_path):
    spec = backend_of(tmp_path, "Faithful")
    report = campaign(tmp_path, backends=[spec], reference=spec, families=["classes"], cases=500)
    own, candidate = report_document(report)["backends"]
    assert (report.verdict, candidate["alone"], candidate["lacks_reference"]) == ("pass", True, "")
    assert {"crashes", "round trips"} <= set(candidate["checked_alone"])
    assert "agrees with itself" in candidate["verdict"]
    assert "ids were compared with nothing" in candidate["verdict"]
    assert "Not checked: growth of time" in candidate["verdict"]
    assert own["verdict"].endswith("was its own reference.")


@pytest.mark.integration
def test_a_finished_sweep_claims_no_agreement(tmp_path):
    report = campaign(tmp_path, backends=["tiktoken"], families=["names"])
    assert [sentence.endswith("pass the checks of a lone library") for sentence in report.covered] == [True]


@pytest.mark.integration
def test_a_sweep_that_broke_an_invariant_is_not_claimed(tmp_path):
    spec = backend_of(tmp_path, "DropsBell")
    settings = {"backends": [spec], "reference": spec, "families": ["ascii_pairs"], "engines": ["sweep"]}
    report = run_campaign(Settings(seed=1, time=120, workers=1, dir=tmp_path, **settings))
    assert (report.stopped_by, report.verdict, report.covered) == ("sweeps complete", "fail", ())


def test_a_crash_in_offsets_shows_though_no_reference_has_them(tmp_path, builtin):
    spec = backend_of(tmp_path, "OffsetsAbort")
    with Bench(make_lineup(builtin, [spec])) as bench:
        shares, invariants = Comparer(bench).compare([(Call("encode", "a"),)], {}), Invariants(bench)
        found = {(m.backend, m.verdict.kind) for _ in range(8) for m in invariants.broken(shares)}
    assert found == {(spec, "crash")}


@pytest.mark.integration
def test_without_a_second_backend_the_search_runs_and_is_no_pass(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "installed_backends", lambda _: ["tiktoken"])
    report = campaign(tmp_path, families=["classes"], cases=500)
    assert report.verdict == "error"
    assert ["no second backend is installed" in gap for gap in report.gaps] == [True]
    assert report.backends[-1].invariants["roundtrip"] > 0


def test_only_a_campaign_lets_a_backend_stand_alone(builtin, monkeypatch):
    monkeypatch.setattr(registry, "installed_backends", lambda _: ["tiktoken"])
    with pytest.raises(TokfuzzError, match="no second backend"):
        make_lineup(builtin, [])


def test_a_candidate_stands_alone_only_if_the_default_reference_cannot_load(tmp_path, builtin, monkeypatch):
    spec, broken = backend_of(tmp_path, "Faithful"), tmp_path / "broken.py"
    broken.write_text("def load(path):\n    raise ValueError('unknown normalizer')\n")
    monkeypatch.setattr(registry, "default_reference", lambda *_: str(broken))
    with Bench(make_lineup(builtin, [spec], may_stand_alone=True)) as bench:
        failed, *_, candidate = bench.describe()
    assert "unknown normalizer" in failed.problem
    assert (candidate.alone, candidate.lacks_reference) == (True, "no reference could load the tokenizer")
    assert "decode" in candidate.operations
    with Bench(make_lineup(builtin, [spec], str(broken), may_stand_alone=True)) as bench:
        assert not bench.oracle(spec, "encode")


@pytest.mark.parametrize(
    ("name", "family", "check"),
    [
        pytest.param("JoinsSegments", "segments", "equivalent", marks=pytest.mark.integration),
        pytest.param("AbortsPastTheTable", "all_ids", "survives", marks=pytest.mark.integration),
        pytest.param("OrdinaryCutsAtTabs", "whitespace", "equivalent", marks=pytest.mark.heavy),
        pytest.param("RemembersAnEscape", "controls", "cold", marks=pytest.mark.heavy),
        pytest.param("StreamDropsTabs", "all_ids", "reference", marks=pytest.mark.heavy),
    ],
)
def test_a_campaign_finds_the_bug_and_its_repro_shows_it(tmp_path, name, family, check):
    spec = backend_of(tmp_path, name)
    report = campaign(tmp_path, backends=[spec], reference=spec, families=[family])
    finding = report.findings[0]
    assert (report.verdict, finding.backend, finding.check) == ("fail", spec, check)
    written = tokfuzz("repro", finding.id, "--dir", tmp_path, "-b", spec, "--out", tmp_path / "out")
    assert written.returncode == 0, written.stderr
    command = [sys.executable, "repro.py", spec]
    shown = subprocess.run(command, cwd=tmp_path / "out", capture_output=True, text=True)
    assert (shown.returncode, "actual:" in shown.stdout) == (1, True), shown.stderr
