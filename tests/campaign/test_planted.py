"""Whole campaigns against planted bugs: what is found, how small it gets, and that it is listed once."""

import pytest

from running import findings_of, planted
from tokfuzz import Settings, TokfuzzError, run_campaign
from tokfuzz.model.case import Call, case_size


@pytest.mark.parametrize(
    ("bug", "kind", "text"),
    [
        ("DropsCarriageReturn", "ids", "\r\n"),
        ("Raises", "error", "\x00"),
        ("Aborts", "crash", "\t" * 20),
        pytest.param("Hangs", "timeout", "\u2028", marks=pytest.mark.integration),
        pytest.param("Hoards", "crash", "\x0b", marks=pytest.mark.integration),
    ],
)
def test_each_kind_is_found_and_minimized(tmp_path, monkeypatch, bug, kind, text):
    monkeypatch.setenv("TOKFUZZ_HOST_MEMORY_MB", "256")
    (finding,) = findings_of(tmp_path, planted(tmp_path, bug))
    assert (finding.kind, finding.case) == (kind, (Call("encode", text),))
    assert (tmp_path / "crashes" / finding.id / "case.json").exists()


def test_a_stale_cache_needs_two_calls(tmp_path):
    (finding,) = findings_of(tmp_path, planted(tmp_path, "StaleCache"))
    first, second = (call.payload for call in finding.case)
    assert (len(first), len(second), first[:200]) == (201, 201, second[:200])


def test_a_cut_at_an_odd_size_is_found_and_shrunk_to_its_first_edge(tmp_path):
    backend = planted(tmp_path, "CutsALineEnd")
    (finding,) = findings_of(tmp_path, backend, families=["slides"], engines=["hypothesis"], max_size=9000)
    assert finding.case == (Call("encode", "a" * 2740 + "\n\n"),)


def test_two_bugs_in_one_backend_give_two_findings(tmp_path):
    findings = findings_of(tmp_path, planted(tmp_path, "TwoBugs"), wanted=2)
    # A second campaign starts from both, and must take every divergence for one of them.
    assert len(findings_of(tmp_path, findings[0].backend, wanted=3, time=2, seed=2)) == 2
    assert sorted(finding.case[0].payload for finding in findings) == [" " * 301, "\xa0"]


@pytest.mark.parametrize(
    ("bug", "op"),
    [("BatchPads", "encode_batch"), ("SharedBuffer", "encode_threads")],
)
def test_a_backend_is_held_to_its_own_single_calls(tmp_path, bug, op):
    (finding,) = findings_of(tmp_path, planted(tmp_path, bug), families=[op.removeprefix("encode_")])
    assert (finding.case[-1].op, finding.check) == (op, "itself")
    assert case_size(finding.case) <= 8


@pytest.mark.integration
def test_quadratic_time_is_a_slow_finding(tmp_path):
    (finding,) = findings_of(tmp_path, planted(tmp_path, "Quadratic"), families=["growth"])
    assert finding.kind == "slow"


@pytest.mark.integration
def test_a_stateful_reference_is_blamed_itself(tmp_path):
    stale = planted(tmp_path, "StaleCache")
    (finding,) = findings_of(tmp_path, "tiktoken", reference=stale, families=["prefixes"], time=300)
    assert (finding.backend, finding.check, len(finding.case)) == (stale, "cold", 2)


def test_a_faithful_wrapper_gives_no_finding(tmp_path):
    report = run_campaign(
        Settings(backends=[planted(tmp_path, "Faithful")], dir=tmp_path, time=2, seed=1, workers=2)
    )
    assert report.cases > 0
    assert [finding for finding in report.findings if finding.check != "survives"] == []


def test_a_set_up_fault_is_no_finding(tmp_path):
    with pytest.raises(TokfuzzError, match="set-up fault: encode fails on trivial input"):
        findings_of(tmp_path, planted(tmp_path, "AlwaysBos"))


def test_a_backend_that_fails_on_nearly_everything_is_set_aside(tmp_path):
    wrong = planted(tmp_path, "NearlyAlwaysWrong")
    report = run_campaign(Settings(backends=[wrong], dir=tmp_path, seed=1, workers=2))
    assert 1 <= [finding.backend for finding in report.findings].count(wrong) <= 2
    assert all(finding.backend == wrong or finding.check == "survives" for finding in report.findings)
    assert report.stopped_by == "no backend left"


@pytest.mark.parametrize("engine", ["hypothesis", "atheris", "sweep"])
def test_each_engine_alone_finds_riptokens_long_runs(tmp_path, engine):
    (finding,) = findings_of(tmp_path, "riptoken", engines=[engine])
    assert (finding.kind, finding.found_by.partition("/")[0]) == ("ids", engine)
    assert 500 <= case_size(finding.case) <= 504


@pytest.mark.integration
@pytest.mark.parametrize(
    ("bug", "op", "sign"),
    [
        ("FlatPrompt", "chat", "encoded as one string"),
        ("IgnoresSkip", "decode", "something extra"),
        ("NoEffortDirective", "chat", "A block of 67 tokens is missing"),
        ("SwapsImageSize", "chat", "in place of"),
    ],
)
def test_shipped_kimi_bugs_shrink_to_one_message_or_id(tmp_path, kimi, bug, op, sign):
    (finding,) = findings_of(tmp_path, planted(tmp_path, bug, "planted_kimi.py"), tokenizer=kimi.ref.source)
    ((found_op, payload, _),) = finding.case
    assert (found_op, len(payload)) == (op, 1)
    assert sign in finding.explanation.symptom


@pytest.mark.integration
def test_a_crash_that_needs_many_earlier_calls_keeps_them(tmp_path):
    (finding,) = findings_of(tmp_path, planted(tmp_path, "AbortsWhenFull"), families=["words"])
    assert (finding.kind, len(finding.case)) == ("crash", 700)


@pytest.mark.integration
def test_wrong_answers_that_never_repeat_are_one_finding(tmp_path):
    (finding,) = findings_of(tmp_path, planted(tmp_path, "WrongNowAndThen"), families=["words"])
    assert finding.kind == "ids"
    assert finding.rate < 1


@pytest.mark.integration
def test_time_that_explodes_is_reported_on_a_case_that_hangs(tmp_path):
    (finding,) = findings_of(tmp_path, planted(tmp_path, "Backtracks"), families=["runs"])
    assert (finding.kind, set(finding.case[0].payload)) == ("timeout", {"\t"})


def test_a_named_backend_that_cannot_load_is_no_pass(tmp_path):
    backends = ["tokenizers", planted(tmp_path, "AlwaysBos")]
    report = run_campaign(Settings(backends=backends, dir=tmp_path, time=0.5, workers=1, families=["words"]))
    assert ["set-up fault" in gap for gap in report.gaps] == [True]
