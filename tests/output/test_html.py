import base64
import hashlib
import re
from dataclasses import replace
from datetime import UTC, datetime
from html.parser import HTMLParser

import pytest

from made_up import FINDING, HOSTILE, RAW, REPORT, SPELLED, fill, hostile_findings
from running import tokfuzz
from tokfuzz.cli import report as commands
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call
from tokfuzz.model.excuses import GONE
from tokfuzz.model.finding import Reach
from tokfuzz.model.report import BackendReport
from tokfuzz.output.html.page import render
from tokfuzz.store.campaigns import CampaignStatus
from tokfuzz.store.findings import FindingStore


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.text = source, [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def page(findings, report=REPORT, *, show_text=True):
    campaign = CampaignStatus("finished", report, 0.0, 20.0, 1.0, 1, report.cases, report.seconds)
    return Page(render(findings, [campaign], show_text=show_text, now=datetime.now(UTC)))


def test_it_shows_the_table_the_finding_and_the_plots():
    shown = page([FINDING])
    for words in (
        "1 open finding",
        "1,234 diverged",
        "8,000 agreed",
        "not tested",
        "unsupported",
        "could not load: no such file",
        'encode("secret\\r\\n")',
        "7003",
        "It needs the whole secret.",
        "130 behaviours",
    ):
        assert words in shown.text
    assert [tag for tag, _ in shown.tags].count("svg") == 2
    assert FINDING.tokenizer.source not in shown.source


def test_it_shows_who_is_hit_apart_from_the_minimal_case():
    example = (Call("encode", "a first call"), Call("encode", "a later call"))
    shown = page([replace(FINDING, reach=Reach("ordinary", "a letter", example))])
    assert shown.text.count("a later call") == 1
    assert (
        shown.text.index("7003") < shown.text.index("set off by a letter") < shown.text.index("a later call")
    )
    assert "./mine.py 1.0 goes wrong on everyday input" in shown.text


def test_a_campaign_whose_findings_were_fixed_since_gets_no_verdict():
    shown = page([replace(FINDING, status="fixed")], replace(REPORT, gaps=()))
    assert "1,234 diverged" in shown.text
    assert "agrees with the reference" not in shown.text


def test_it_is_self_contained_and_its_policy_admits_its_style():
    shown = page([FINDING, *hostile_findings()])
    for tag, attributes in shown.tags:
        assert tag not in ("script", "link", "img", "iframe")
        assert not {"src", "style"} & attributes.keys()
        assert attributes.get("href", "#").startswith("#")
    style = re.search("<style>(.*)</style>", shown.source, re.DOTALL)[1]
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    assert f"default-src 'none'; style-src 'sha256-{digest}'" in shown.source


@pytest.mark.parametrize("finding", hostile_findings(), ids=lambda finding: finding.id)
def test_hostile_text_stays_text(finding):
    backends = (BackendReport(HOSTILE, HOSTILE, problem=HOSTILE),)
    report = replace(REPORT, tokenizer=finding.tokenizer, backends=backends, covered=(HOSTILE,))
    shown = page([replace(finding, note=HOSTILE)], report)
    assert RAW.isdisjoint(shown.source)
    assert "</script" not in shown.source
    assert not any("x" in attributes for tag, attributes in shown.tags if tag != "text")
    assert f"Swept: {SPELLED}." in shown.text
    assert f"{SPELLED} \\ud800" in shown.text


def test_no_text_hides_text_and_ids():
    shown = page([FINDING], show_text=False)
    assert "encode of size 8" in shown.text
    assert "secret" not in shown.source
    assert "7001" not in shown.source


def test_excuses_that_are_no_policy_are_listed_apart():
    shown = page([], replace(REPORT, policies={"unknown ids": 3, GONE: 2}))
    assert "Differences of policy (findings with --strict): unknown ids 3." in shown.text
    assert f"Also excused: {GONE} 2." in shown.text


def test_pinned_and_fixed_findings_are_not_open():
    shown = page([replace(FINDING, status="pinned"), replace(FINDING, id="b", status="fixed")])
    assert "No open findings" in shown.text
    assert "1 finding fixed" in shown.text


def test_hundreds_of_findings_are_all_there_and_mostly_folded():
    shown = page([replace(FINDING, id=f"{number:06x}") for number in range(300)])
    cards = [attributes for tag, attributes in shown.tags if tag == "details" and "id" in attributes]
    assert len(cards) == 300
    assert 0 < sum("open" in card for card in cards) < 20


def test_an_empty_folder_is_not_a_pass(tmp_path):
    commands.report(tmp_path / "r.html", tmp_path)
    assert "Nothing has been compared yet" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert [path.name for path in tmp_path.iterdir()] == ["r.html"]


def test_it_reads_during_a_write_and_warns_of_private_text(tmp_path):
    fill(tmp_path, [replace(FINDING, private=True)], finished=False)
    with FindingStore(tmp_path, write=True) as store, store.database.transaction():
        done = tokfuzz("report", "--dir", tmp_path, "--out", tmp_path / "r.html")
    assert done.returncode == 0
    assert "your own prompts (3fa9c1)" in done.stderr
    text = Page((tmp_path / "r.html").read_text(encoding="utf-8")).text
    assert "Check before you share" in text
    assert "running" in text


@pytest.mark.parametrize(
    ("out", "words"), [("crashes", "cannot write"), ("crashes/findings.db", "overwrite")]
)
def test_a_bad_destination(tmp_path, out, words):
    with pytest.raises(TokfuzzError, match=words):
        commands.report(tmp_path / out, fill(tmp_path, [FINDING]))
