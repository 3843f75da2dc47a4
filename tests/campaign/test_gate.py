"""`--fail-on` and `--max-size` in whole campaigns, and the verdicts at their end."""

import json
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from made_up import FINDING, REPORT
from running import planted, tokfuzz, tokfuzz_json
from tokfuzz import Settings, TokfuzzError, run_campaign
from tokfuzz.campaign.config import read_config
from tokfuzz.model.finding import Divergence, Reach
from tokfuzz.model.report import Account
from tokfuzz.output.documents import report_document
from tokfuzz.output.junit import write_campaigns
from tokfuzz.sizes import parse_size
from tokfuzz.store.findings import FindingStore, ranked

EXOTIC = replace(FINDING, id="e1", reach=Reach("exotic"))
ORDINARY = replace(FINDING, id="o1", reach=Reach("ordinary"))
MEASURES = """
class load(Faithful):
    def encode(self, text):
        if len(text.encode(errors="surrogatepass")) > 300:
            Path(__file__).with_name("too large").touch()
        return self.ids(re.sub("[ a]{200}", "", text))
"""


@pytest.mark.parametrize(
    ("finding", "gaps", "verdict", "words"),
    [
        (ORDINARY, (), "fail", "goes wrong on everyday input: 1 ordinary finding (o1)"),
        (FINDING, (), "fail", "unclassed counts as ordinary"),
        (EXOTIC, (), "pass", "goes wrong only on exotic input"),
        (EXOTIC, ("./mine.py: 2 divergences are open",), "error", "cannot be cleared"),
        (replace(ORDINARY, status="pinned"), (), "pass", "apart from 1 pinned finding"),
        (replace(ORDINARY, backend="./oracle.py"), (), "pass", "agrees with the reference"),
    ],
)
def test_every_output_agrees_with_the_gate(tmp_path, finding, gaps, verdict, words):
    backends = tuple(replace(backend, account=Account()) for backend in REPORT.backends[:2])
    report = replace(REPORT, backends=backends, findings=(finding,), gaps=gaps, fail_on="ordinary")
    assert report.verdict == verdict
    assert replace(report, fail_on="any").verdict == ("pass" if finding.status == "pinned" else "fail")
    document = report_document(report)
    assert document["findings"][0]["fails"] == (verdict == "fail")
    assert words in document["backends"][1]["verdict"]
    assert "Not compared: chat, encode_batch; 40 calls" in document["backends"][1]["verdict"]
    write_campaigns(tmp_path / "junit.xml", [("made-up", report)], show_text=True)
    counts = ElementTree.parse(tmp_path / "junit.xml").getroot().attrib
    assert (int(counts["failures"]), int(counts["errors"])) == (verdict == "fail", verdict == "error")


@pytest.mark.parametrize("op", ["encode_inputs", "encode_copy", "encode_added"])
def test_the_verdict_names_an_offered_operation_that_was_never_compared(op):
    reference, mine = REPORT.backends[:2]
    report = replace(REPORT, backends=(reference, replace(mine, operations=(*mine.operations, op))))
    assert op in report_document(report)["backends"][1]["verdict"].partition("Not compared: ")[2]


def test_the_verdict_counts_the_minor_operations_that_a_backend_lacks():
    reference, mine = REPORT.backends[:2]
    reference = replace(reference, operations=(*reference.operations, "token_to_id", "vocab_size"))
    verdict = report_document(replace(REPORT, backends=(reference, mine)))["backends"][1]["verdict"]
    assert "Not compared: chat, encode_batch; 2 minor operations that it lacks;" in verdict


def test_the_verdict_shortens_a_library_s_long_error():
    reference, mine = REPORT.backends[:2]
    broken = replace(mine, tallies={}, problem="could not load: bad pattern\n" + "x|" * 500)
    report = replace(REPORT, backends=(reference, broken), findings=(), gaps=())
    assert (
        "cannot be cleared: could not load: bad pattern …."
        in report_document(report)["backends"][1]["verdict"]
    )


def test_who_is_hit_ranks_before_harm():
    assert ranked([EXOTIC, FINDING, ORDINARY]) == [ORDINARY, FINDING, EXOTIC]


def test_sizes_and_gates_as_people_write_them(tmp_path):
    sizes = [parse_size(text) for text in ("4096", "64k", "1MB", "1.5 kB", "2MiB")]
    assert sizes == [4096, 64_000, 1_000_000, 1500, 2 << 20]
    for bad in (lambda: parse_size("-1"), lambda: Settings(max_size=0), lambda: Settings(fail_on="exotic")):
        with pytest.raises(TokfuzzError, match=r"size|--fail-on"):
            bad()
    (tmp_path / "t.toml").write_text('fail-on = "ordinary"\nmax_size = "64k"\n')
    assert read_config(tmp_path / "t.toml")[0] == {"fail_on": "ordinary", "max_size": 64_000}


@pytest.mark.integration
def test_an_exotic_finding_passes_until_an_imported_prompt_sets_it_off(tmp_path):
    run = ("run", "-b", planted(tmp_path, "Raises"), "--fail-on", "ordinary", "--max-size", "4k")
    run += ("--time", "4s", "--workers", 1, "--seed", 1, "--engine", "hypothesis")
    status, report = tokfuzz_json(*run, cwd=tmp_path)
    assert (status, [finding["reach"]["level"] for finding in report["findings"]]) == (0, ["exotic"])
    (tmp_path / "log.jsonl").write_text(json.dumps({"prompt": "secret\x00"}))
    assert tokfuzz("import", "log.jsonl", cwd=tmp_path).returncode == 0
    status, report = tokfuzz_json(*run, cwd=tmp_path)
    (finding,) = report["findings"]
    assert (status, finding["reach"]["source"]) == (1, "one of your own prompts")
    text = (tmp_path / "crashes" / finding["id"] / "finding.txt").read_text()
    assert "Ordinary" in text
    assert "secret" not in text


@pytest.mark.integration
def test_no_call_is_larger_than_max_size_and_a_replay_classes_an_old_finding(tmp_path):
    spec = Path(planted(tmp_path, "Faithful"))
    spec.write_text(spec.read_text() + MEASURES)
    run = ("run", "-b", spec, "--max-size", 300, "--time", "5s", "--workers", 1, "--seed", 1)
    run += ("--fail-on", "ordinary")  # Everyday input then meets the bug, however busy the machine is.
    status, report = tokfuzz_json(*run, cwd=tmp_path)
    assert status == 1
    assert not (tmp_path / "too large").exists()
    assert "input of more than 300 bytes" in report["backends"][-1]["verdict"]
    with FindingStore(tmp_path, write=True) as store:
        old = replace(store.findings()[0], reach=Reach())
        store.update(old)
    assert "Unclassed, so it counts as ordinary" in tokfuzz("show", old.id, cwd=tmp_path).stdout
    assert tokfuzz("replay", "-b", spec, cwd=tmp_path).returncode == 1
    assert "Ordinary: it is set off by" in tokfuzz("show", old.id, cwd=tmp_path).stdout


@pytest.mark.integration
def test_transformers_5_on_smollm2_fails_with_an_ascii_example(tmp_path):
    backends = ("--reference", "transformers==4.57.6", "-b", "transformers==5.27.1")
    gate = ("--fail-on", "ordinary", "--stop-on-finding", "--workers", 1)
    done = tokfuzz("run", "HuggingFaceTB/SmolLM2-135M-Instruct", *backends, *gate, cwd=tmp_path, timeout=900)
    assert done.returncode == 1, done.stderr
    assert re.search(r'example +encode\("([ -\[\]-~]|\\n)+"\)\n', done.stdout)
    assert "transformers==5.27.1 goes wrong on everyday input" in done.stdout


@pytest.mark.integration
def test_fastokens_on_kimi_differs_only_on_exotic_input(tmp_path, kimi):
    # The limit leaves out tiktoken's own failure on a million spaces, whose triage may not end on a busy machine.
    gate = ("--fail-on", "ordinary", "--time", "15s", "--seed", 1, "--max-size", "900k")
    status, report = tokfuzz_json(
        "run", kimi.ref.source, "-b", "fastokens==0.3.5", *gate, cwd=tmp_path, timeout=900
    )
    assert (status, report["verdict"]) == (0, "pass")


def test_a_case_that_may_hold_a_second_bug_keeps_a_run_from_passing(tmp_path, builtin, monkeypatch):
    spec, digest = planted(tmp_path, "Faithful"), builtin.ref.digest
    waiting = Divergence(spec, "reference", "ids", FINDING.case, counted=True)
    with FindingStore(tmp_path, write=True) as store:
        store.change_pending(digest, {"left by an earlier run": waiting})
    monkeypatch.setattr("tokfuzz.campaign.results.recorder.Recorder.next_triage", lambda *_, **__: None)
    report = run_campaign(Settings(backends=[spec], dir=tmp_path, time=1, workers=1, families=["words"]))
    assert report.verdict == "error"
    assert "second bug" in report.gaps[-1]
