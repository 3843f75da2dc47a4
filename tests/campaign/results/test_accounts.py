"""Every divergence is explained, excused or open, and only a complete campaign passes. The bugs are planted."""

import json
import threading
from dataclasses import astuple
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from xml.etree import ElementTree

import pytest
from tokenizers import Tokenizer

from live_campaign import LiveCampaign
from running import findings_of, planted, tokfuzz, tokfuzz_json
from tokfuzz import Settings, run_campaign
from tokfuzz.campaign.planning.search_plan import SearchPlan
from tokfuzz.campaign.results import accounts
from tokfuzz.campaign.results.gaps import gaps_of
from tokfuzz.campaign.units import EVERYDAY, InputSource, Ready, Search, Searched
from tokfuzz.model.case import Call
from tokfuzz.model.finding import Harm
from tokfuzz.model.report import Account, BackendReport, Tally
from tokfuzz.store.corpus import ANY_TOKENIZER, Corpus, Entry
from tokfuzz.store.pins import change_pins
from tokfuzz.triage.reach.traffic import ROUNDS


def campaign(folder, backend, **settings):
    settings = {"seed": 1, "time": 1, "workers": 1, "families": ["controls"]} | settings
    report = run_campaign(Settings(backends=[backend], dir=folder, **settings))
    return report, report.backends[-1]


def pinned_and_changed(folder, first, second, **settings):
    """Find and pin the planted bug `first`, then overwrite its backend file with `second`. Returns the file's path."""
    spec = planted(folder, first)
    change_pins(folder / "tokfuzz.pins", findings_of(folder / "first", spec, **settings))
    Path(spec).write_bytes(Path(planted(folder, second)).read_bytes())
    return spec


def test_a_bug_on_most_inputs_is_explained_in_full_and_hides_no_other(tmp_path):
    xml, spec = tmp_path / "run.xml", planted(tmp_path, "DropsSpacesAndBell")
    arguments = ("--family", "controls", "--family", "decode", "--time", "2s", "--seed", 1, "--workers", 1)
    status, report = tokfuzz_json("run", "-b", spec, *arguments, "--dir", tmp_path, "--junit", xml)
    assert status == 1
    assert sorted(finding["case"]["calls"][0]["text"] for finding in report["findings"]) == ["\a", " "]
    backend = report["backends"][-1]
    diverged, policy = (sum(t[name] for t in backend["tallies"].values()) for name in ("diverged", "policy"))
    assert diverged > 100
    assert backend["account"] == {
        "divergences": diverged + policy, "explained": diverged, "excused": policy, "open": 0,
    }  # fmt: skip
    properties = {p.get("name"): p.get("value") for p in ElementTree.parse(xml).iter("property")}
    assert {name: int(properties[f"{name} of {spec}"]) for name in backend["account"]} == backend["account"]


def test_a_pinned_bug_passes_with_nothing_open(tmp_path):
    spec = pinned_and_changed(tmp_path, "DropsCarriageReturn", "DropsCarriageReturn", families=["controls"])
    report, backend = campaign(tmp_path, spec, seed=2)
    divergences, explained, excused, still_open = astuple(backend.account)
    assert (report.verdict, still_open, divergences) == ("pass", 0, explained + excused)
    assert explained > 0


def test_a_pin_does_not_accept_other_behaviour_on_its_own_case(tmp_path):
    spec = pinned_and_changed(
        tmp_path, "DropsCarriageReturn", "RaisesOnCarriageReturn", families=["controls"]
    )
    report, _ = campaign(tmp_path, spec, time=0.3)
    assert (report.verdict, [finding.kind for finding in report.findings]) == ("fail", ["error"])


@pytest.mark.integration
def test_growth_checks_go_on_beside_a_pinned_slow_finding(tmp_path):
    spec = pinned_and_changed(tmp_path, "Quadratic", "QuadraticTwice", families=["growth"])
    report, _ = campaign(tmp_path, spec, families=["growth"], time=60, stop_on_finding=True)
    (new,) = (finding for finding in report.findings if finding.status == "new")
    assert (new.kind, set(new.case[0].payload)) == ("slow", {" "})


@pytest.mark.integration
def test_a_hang_that_waits_for_triage_is_no_pass_beside_a_pin(tmp_path):
    spec = pinned_and_changed(
        tmp_path, "DropsCarriageReturn", "DropsCarriageReturnAndHangs", families=["controls"]
    )
    arguments = ("-b", spec, "--workers", 1, "--family", "controls", "--pins", tmp_path / "tokfuzz.pins")
    with LiveCampaign(tmp_path / "folder", *arguments) as live:
        live.until(Path(spec).with_suffix(".hung").exists, "the hang")
        live.process.terminate()
        assert live.finish() == 2
    assert any("open" in gap or "under way" in gap for gap in live.events("finished")[0]["report"]["gaps"])


@pytest.mark.parametrize(
    ("bug", "kind", "harm"),
    [
        ("RaisesOnce", "error", Harm.ERROR),
        pytest.param("AbortsNowAndThen", "crash", Harm.CRASH_OR_HANG, marks=pytest.mark.integration),
    ],
)
def test_a_rare_failure_is_a_finding_with_its_rate(tmp_path, bug, kind, harm):
    (finding,) = findings_of(tmp_path, planted(tmp_path, bug), families=["words"])
    assert (finding.kind, finding.explanation.harm) == (kind, harm)
    assert 0 < finding.rate < 0.005


@pytest.mark.integration
def test_a_pin_accepts_a_rare_failure(tmp_path):
    spec = pinned_and_changed(tmp_path, "AbortsNowAndThen", "AbortsNowAndThen", families=["words"])
    report, backend = campaign(tmp_path, spec, families=["words"], time=12, seed=2)
    assert (report.verdict, backend.account.open) == ("pass", 0)
    assert backend.account.explained > 0


@pytest.mark.parametrize("bug", ["DeclinesNearlyAll", "Sluggish"])
def test_too_little_compared_is_no_pass(tmp_path, bug):
    report, backend = campaign(tmp_path, planted(tmp_path, bug), families=["words"])
    assert report.verdict == "error"
    assert "too little was compared" in report.gaps[0]
    if bug == "DeclinesNearlyAll":
        assert backend.not_compared["longer text"] == backend.tallies["encode"].unsupported


@pytest.mark.parametrize(
    ("tallies", "account", "gap"),
    [
        ({"encode": Tally(5000), "chat": Tally(unsupported=900)}, Account(), ""),
        ({"encode": Tally(5000), "decode": Tally(400, unsupported=600)}, Account(), ""),
        (
            {"encode": Tally(5000), "decode": Tally(10, unsupported=600)},
            Account(),
            "10 of 610 calls of decode",
        ),
        ({"encode": Tally(5000), "chat": Tally(not_tested=900)}, Account(), "0 of 900 calls of chat"),
        ({"encode": Tally(400, unsupported=600)}, Account(), "400 of 1,000 calls of encode"),
        ({"encode": Tally(5000), "encode_inputs": Tally(10, unsupported=900)}, Account(), ""),
        ({"encode": Tally(5000), "encode_inputs": Tally(1, not_tested=900)}, Account(), "of encode_inputs"),
        ({"encode": Tally(5000), "encode_copy": Tally(not_tested=900)}, Account(), "of encode_copy"),
        ({"encode": Tally(99)}, Account(), "99 calls"),
        ({"encode": Tally(5000, 3)}, Account(3, 2, 0, 1), "1 divergence is open"),
    ],
)
def test_the_rule_for_a_pass(tallies, account, gap):
    backend = BackendReport("server", operations=tuple(tallies), tallies=tallies, account=account)
    assert [gap in each for each in gaps_of([backend], ["server"], {})] == [True] * bool(gap)


@pytest.mark.parametrize("encoded", [{}, {"encode": Tally(3)}])
def test_a_search_that_hardly_reached_encode_is_no_pass(encoded):
    backend = BackendReport(
        "server", operations=("encode", "decode"), tallies={"decode": Tally(5000)} | encoded
    )
    (gap,) = gaps_of([backend], ["server"], {})
    assert "calls of encode" in gap
    assert gaps_of([backend], ["server"], {}, encode_is_due=False) == []


@pytest.mark.parametrize(
    ("families", "searched", "is_due"),
    [((), 2, True), (("decode", "words"), 1, True), (("decode",), 1, False)],
)
def test_encode_is_due_unless_the_chosen_families_have_all_been_searched(families, searched, is_due):
    sources = {InputSource("hypothesis", "decode"): 1.0, InputSource("hypothesis", "words"): 1.0}
    plan = SearchPlan(Ready((), sources, {}), Settings(families=families), {}, [], repeat=False)
    for source in list(sources)[:searched]:
        plan.done(Search(source, 0, 1.0), Searched(), 0.1, 0)
    assert plan.encode_is_due == is_due


def test_imported_cases_go_before_any_generated_input():
    imported = Entry((Call("encode", "my prompt"),), origin="import")
    ready = Ready((), {InputSource("hypothesis", "short"): 9.0}, {})
    assert imported in SearchPlan(ready, Settings(), {}, [imported], repeat=False).take(1.0).entries


def test_everyday_input_is_missing_until_each_round_has_come_back():
    plan = SearchPlan(Ready((), {EVERYDAY: 1.0}, {}), Settings(fail_on="ordinary"), {}, [], repeat=False)
    lost, *others = [plan.take(1.0) for _ in range(ROUNDS)]
    for unit in others:
        plan.done(unit, Searched(), 0.1, 0)
    assert plan.everyday_is_missing and not plan.everyday_is_due
    plan.lost(lost, 0.1)
    plan.done(plan.take(1.0), Searched(), 0.1, 0)
    assert not plan.everyday_is_missing


@pytest.mark.parametrize("arguments", [("--time", "soon"), ("-b", "./missing.py")])
def test_a_run_that_cannot_start_leaves_an_error_in_the_junit_file(tmp_path, arguments):
    xml = tmp_path / "run.xml"
    xml.write_text('<testsuites errors="0"/>')
    assert tokfuzz("run", *arguments, "--junit", xml, cwd=tmp_path).returncode == 2
    assert ElementTree.parse(xml).getroot().get("errors") == "1"


@pytest.mark.integration
def test_the_next_run_goes_on_with_the_imported_cases(tmp_path):
    with Corpus(tmp_path, write=True) as corpus:
        prompts = [(Call("encode", f"{i} " + "word " * 4000),) for i in range(1500)]
        corpus.add(ANY_TOKENIZER, [Entry(case, origin="import") for case in prompts])
    spec = planted(tmp_path, "Faithful")
    first, second = (campaign(tmp_path, spec, families=[], engines=["sweep"])[0].imports_left for _ in "12")
    assert 0 < second < first < 1500


@pytest.mark.integration
def test_a_server_that_aborts_is_lost_and_its_fatal_input_reported(tmp_path, builtin, monkeypatch):
    tokenizer = Tokenizer.from_file(str(builtin.folder / builtin.json_file))

    class AbortsOnEscape(BaseHTTPRequestHandler):
        """A stand-in for a server that offers only encoding."""

        def do_POST(self):
            prompt = json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("prompt")
            self.server.alive = "\x1b" not in (prompt or "")
            if self.server.alive:
                ids = tokenizer.encode((prompt or "").encode(errors="replace").decode()).ids
                self.send_response(404 if prompt is None else 200)
                self.end_headers()
                self.wfile.write(json.dumps({"tokens": ids}).encode())

        def log_message(self, *_):
            pass

    def serve():
        with server:
            while server.alive:
                server.handle_request()

    server = HTTPServer(("127.0.0.1", 0), AbortsOnEscape)
    server.alive = True
    threading.Thread(target=serve, daemon=True).start()
    monkeypatch.setattr(accounts, "LOST_SECONDS", 2)
    report, backend = campaign(tmp_path, f"smg:http://127.0.0.1:{server.server_port}", time=120)
    (finding,) = report.findings
    assert (finding.kind, report.stopped_by) == ("crash", "no backend left")
    assert "\x1b" in finding.case[-1].payload
    assert backend.problem.startswith("lost")
