from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from made_up import FINDING, HOSTILE, REPORT, SPELLED, hostile_findings
from tokfuzz.errors import TokfuzzError
from tokfuzz.output.junit import write_campaigns, write_replays
from tokfuzz.triage.replay import Replayed

PINNED = replace(FINDING, status="pinned", note="reported upstream")


def verdicts(path):
    return [
        (test.get("classname"), test.get("name").split()[0], test[0].tag if len(test) else "pass")
        for test in ElementTree.parse(path).iter("testcase")
    ]


def test_only_agreement_passes(tmp_path):
    path = tmp_path / "new" / "junit.xml"
    write_campaigns(path, [("a", REPORT), ("b", TokfuzzError("no such model"))], show_text=True)
    assert verdicts(path) == [
        ("./mine.py", "3fa9c1", "failure"),
        ("./mine.py", "every", "skipped"),
        ("./mine.py", "calls", "skipped"),
        ("./mine.py", "encode", "skipped"),
        ("./mine.py", "decode", "pass"),
        ("./mine.py", "chat", "skipped"),
        ("./broken.py", "loads", "skipped"),
        ("b", "campaign", "error"),
    ]
    root = ElementTree.parse(path).getroot()
    assert [root.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["8", "1", "1", "5"]
    assert 'encode("secret\\r\\n")' in root.find(".//failure").text


def test_a_gap_is_an_error(tmp_path):
    report = replace(REPORT, findings=(PINNED,), gaps=("./mine.py: 2 divergences are open",))
    write_campaigns(tmp_path / "x", [("a", report)], show_text=True)
    assert ElementTree.parse(tmp_path / "x").find(".//error").get("message") == report.gaps[0]


def test_a_pinned_finding_does_not_fail(tmp_path):
    write_campaigns(tmp_path / "x", [("a", replace(REPORT, findings=(PINNED,)))], show_text=True)
    root = ElementTree.parse(tmp_path / "x").getroot()
    assert root.get("failures") == "0"
    assert root.find(".//skipped").get("message") == "pinned: reported upstream"


@pytest.mark.parametrize(
    ("finding", "result", "fails", "tag", "words"),
    [
        (FINDING, "reproduced", True, "failure", "still diverges"),
        (FINDING, "agrees", False, "pass", ""),
        (FINDING, "not tested", False, "error", "not tested: why"),
        (PINNED, "reproduced", False, "skipped", "pinned"),
        (PINNED, "changed", True, "failure", "not the pinned one"),
        (PINNED, "agrees", True, "failure", "now agrees"),
    ],
)
def test_replays(tmp_path, finding, result, fails, tag, words):
    write_replays(tmp_path / "x", [(Replayed(finding, "./mine.py", "1.0", result, "why"), fails)])
    assert verdicts(tmp_path / "x") == [("./mine.py", "3fa9c1", tag)]
    assert words in (tmp_path / "x").read_text()


def test_text_is_left_out_on_request_and_from_private_replays(tmp_path):
    write_campaigns(tmp_path / "run", [("a", REPORT)], show_text=False)
    write_replays(
        tmp_path / "replay", [(Replayed(replace(FINDING, private=True), "b", "", "reproduced"), True)]
    )
    for name in ("run", "replay"):
        written = (tmp_path / name).read_text()
        assert "3fa9c1" in written
        assert "secret" not in written
        assert "7001" not in written


def test_hostile_text_stays_text(tmp_path):
    report = replace(REPORT, findings=tuple(hostile_findings()))
    write_campaigns(tmp_path / "x", [("a", report), (HOSTILE, TokfuzzError(HOSTILE))], show_text=True)
    root = ElementTree.parse(tmp_path / "x").getroot()
    failures = list(root.iter("failure"))
    assert len(failures) == len(report.findings)
    assert all(SPELLED in f.get("message") and SPELLED in f.text and not len(f) for f in failures)
    assert root.find(".//error").get("message") == SPELLED


@given(st.text(st.characters(exclude_categories=())))
def test_any_text_gives_well_formed_xml(tmp_path, text):
    finding = replace(FINDING, title=text, note=text, backend=text)
    write_replays(tmp_path / "x", [(Replayed(finding, text, text, "changed", text), True)])
    assert [tag for *_, tag in verdicts(tmp_path / "x")] == ["failure"]


def test_a_path_that_cannot_be_written(tmp_path):
    with pytest.raises(TokfuzzError, match="cannot write"):
        write_replays(tmp_path, [])
