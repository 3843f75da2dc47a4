"""Today's program opens every file that a release wrote, and reads the same from it as the release did."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

import tokfuzz
from released import survey
from released.program import read_json
from released.superset import losses

FINDINGS_TABLES = ("findings", "sightings", "pending", "campaigns", "totals", "sweeps")
FINDINGS_VIEWS = ("ranked_findings", "findings_by_backend", "recent_campaigns")
CORRECTED = "6705d5"
"""A finding of v1 in a backend that ignores a truncation block. The release's reference obeyed the block, and
today's ignores it as transformers does. So the finding still opens whole, but its right answer has changed."""


@pytest.fixture
def today(today, release):
    """Today's program, in a copy of the release's sample folder."""
    today.copy_samples(release)
    return today


def reading(release, name):
    return read_json(release / "readings" / f"{name}.json")


def by_id(document):
    return {finding["id"]: finding for finding in document["findings"]}


def in_any_order(cases):
    return sorted(json.dumps(calls, sort_keys=True) for calls in cases)


def assert_findings_and_campaigns_are_whole(today, release):
    released, listed = by_id(reading(release, "list")), by_id(today.json("list"))
    assert listed.keys() == released.keys()
    assert losses(released, listed) == []
    merged = reading(release, "show-merged")
    assert losses(merged, today.json("show", merged["id"])) == []
    assert losses(reading(release, "status"), today.json("status")) == []


def tables(folder):
    """The columns and the number of rows of each documented table and view."""
    with closing(sqlite3.connect(folder / "crashes" / "findings.db")) as database:
        cursors = {
            name: database.execute(f"select * from {name}") for name in FINDINGS_TABLES + FINDINGS_VIEWS
        }
        return {
            name: {
                "columns": {column[0]: True for column in cursor.description},
                "rows": len(cursor.fetchall()),
            }
            for name, cursor in cursors.items()
        }


def test_the_sample_holds_findings_in_every_state(release, today):
    findings = reading(release, "list")["findings"]
    assert {finding["status"] for finding in findings} >= {"new", "pinned", "fixed"}
    assert {finding["kind"] for finding in findings} >= {"ids", "error", "crash"}
    assert any(finding["private"] for finding in findings) and any(
        finding["mutation"] for finding in findings
    )
    assert all(table["rows"] for table in tables(today.folder).values())


def test_findings_and_campaigns_open_whole_and_reading_changes_nothing(release, today):
    assert_findings_and_campaigns_are_whole(today, release)
    for name in ("crashes/findings.db", "tokfuzz.pins"):
        assert (today.folder / name).read_bytes() == (release / "folder" / name).read_bytes()


def test_a_write_migrates_the_database_and_loses_nothing(release, today):
    before = tables(today.folder)
    (fixed,) = (finding for finding in reading(release, "list")["findings"] if finding["status"] == "fixed")
    today.run("replay", fixed["id"], "--trust-stored")
    assert losses(before, tables(today.folder)) == []
    assert_findings_and_campaigns_are_whole(today, release)


def test_python_reads_the_findings(release, today):
    released = by_id(reading(release, "list"))
    findings = tokfuzz.read_findings(today.folder)
    assert {finding.id for finding in findings} == released.keys()
    for finding in findings:
        old = released[finding.id]
        for name in ("backend", "reference", "kind", "title", "status", "hits", "versions"):
            assert getattr(finding, name) == old[name]
        for call, written in zip(finding.case, old["case"]["calls"], strict=True):
            assert (call.op, call.payload) == (written["op"], written.get("text", written.get("ids")))
            assert call.options.items() <= written.items()


def test_the_html_report_shows_every_finding(release, today):
    today.run("report", "--out", "report.html")
    page = (today.folder / "report.html").read_text(encoding="utf-8")
    assert [finding_id for finding_id in by_id(reading(release, "list")) if finding_id not in page] == []


def test_a_new_pin_keeps_the_old_pins_and_comments(release, today):
    released = by_id(reading(release, "list"))
    new = next(finding_id for finding_id, finding in released.items() if finding["status"] == "new")
    today.run("pin", new, "--note", "later")
    released[new] |= {"status": "pinned", "note": "later"}
    assert losses(released, by_id(today.json("list"))) == []
    assert "\n# A comment, after a blank line.\n" in (today.folder / "tokfuzz.pins").read_text(
        encoding="utf-8"
    )


def test_the_corpus_exports_as_it_did(release, today):
    suites = read_json(release / "exports" / "parity" / "parity.json")["suites"]
    released = {case["name"]: case for suite in suites for case in suite["cases"]}
    for case in released.values():
        # Policies and the reach of a pin are today's judgement. The corpus does not store them.
        for expected in case["expected"]:
            expected.pop("policy", None)
        if "finding" not in case:
            case.pop("pins", None)
        if case["name"] == f"finding_{CORRECTED}":
            del case["expected"]
    assert losses(released, {case["name"]: case for case in today.exported_cases()}) == []


@pytest.mark.integration
@pytest.mark.parametrize("name", ["parity", "vllm", "llamacpp", "smg"])
def test_an_export_imports_whole(release, today, name):
    shutil.copytree(release / "exports" / name, today.folder / name)
    released = reading(release, f"import-{name}")
    assert released and in_any_order(today.imported_cases(name)) == in_any_order(released)


@pytest.mark.integration
def test_the_cases_in_the_folders_of_findings_open_whole(release, today):
    imported = today.imported_cases(*today.folder.glob("crashes/*/*.json"))
    assert in_any_order(imported) == in_any_order(reading(release, "import-cases"))


@pytest.mark.integration
def test_findings_and_pins_replay_as_they_did(release, today):
    released = by_id(reading(release, "replay"))
    replayed = by_id(today.json("replay", "--trust-stored", status=(1,)))
    for finding in released.values():
        # These are today's wording, and the version that is installed today.
        del finding["detail"], finding["version"]
        if finding["id"] == CORRECTED:
            finding |= {"result": "agrees", "fails": False}
    assert losses(released, replayed) == []


@pytest.mark.integration
def test_a_waiting_divergence_becomes_a_finding(release, today):
    """The campaign generates no call to decode, so only the stored divergence can lead to the second bug."""
    (today.folder / "tokfuzz.toml").unlink()
    report = today.campaign("-b", "./decoder.py", "--engine", "sweep", "--family", "ascii_pairs", status=(1,))
    assert {finding["kind"] for finding in report["findings"]} == {"error", "text"}
    assert len(by_id(report).keys() - by_id(reading(release, "list")).keys()) == 1
    assert report["pending"] == 0


@pytest.mark.integration
def test_the_configuration_runs_and_its_campaigns_resume(release, today):
    def set_up(campaign):
        return [(backend["spec"], backend["version"]) for backend in campaign["backends"]]

    campaigns = today.json("run")["campaigns"]
    released, now = reading(release, "status")["campaigns"], today.json("status")["campaigns"]
    assert [set_up(campaign)[-1][0] for campaign in campaigns] == ["./mended.py", "tokenizers"]
    for campaign in campaigns:
        # Totals are kept by version, so they start again once a library has been upgraded.
        earlier = sum(old["totals"]["cases"] for old in released[:2] if set_up(old) == set_up(campaign))
        latest = next(new for new in now if set_up(new) == set_up(campaign))
        assert latest["totals"]["cases"] == earlier + campaign["cases"]


@pytest.mark.integration
def test_a_fixture_still_shows_its_bug_and_a_new_one_has_its_fields(release, today):
    fixture = read_json(release / "fixture.json")
    finding = fixture["finding"]
    backend, reference = finding["backend"], finding["reference"]
    (today.folder / "case.json").write_text(json.dumps(finding["case"]), encoding="utf-8")
    checked = today.json(
        "check", "builtin", "-b", backend, "--reference", reference, "--case", "case.json", status=(1,)
    )
    assert checked["results"] == {reference: [finding["expected"]], backend: [finding["actual"]]}

    today.run("repro", finding["id"], "--out", "repro")
    written = read_json(today.folder / "repro" / "fixture.json")
    kept = {
        name: finding[name] for name in ("id", "backend", "reference", "kind", "case", "expected", "actual")
    }
    assert losses({"finding": kept}, written) == []
    if written["version"] == fixture["version"]:
        assert survey.fields(fixture["finding"]).keys() <= survey.fields(written["finding"]).keys()
