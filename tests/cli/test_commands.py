"""The contract of the command line, through the installed program."""

import json
import shutil
from pathlib import Path

import pytest

from running import findings_of, planted, tokfuzz, tokfuzz_json

QUICK = ("--workers", 1, "--family", "runs", "--stop-on-finding")


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    folder = tmp_path_factory.mktemp("campaign")
    return folder, *tokfuzz_json("run", "-b", "riptoken", "--seed", 1, *QUICK, cwd=folder)


@pytest.fixture
def folder(campaign, tmp_path):
    return shutil.copytree(campaign[0], tmp_path / "copy")


@pytest.fixture
def finding(campaign):
    return campaign[2]["findings"][0]


def test_run_reports_the_contracts_fields(campaign, finding):
    _, status, report = campaign
    assert (status, len(report["findings"]), report["seed"]) == (1, 1, 1)
    assert min(report["cases"], report["seconds"]) > 0
    assert (finding["backend"], finding["kind"]) == ("riptoken", "ids")
    assert 500 <= len(finding["case"]["calls"][0]["text"].encode()) <= 504


def test_list_show_and_replay_read_it_back(folder, finding):
    assert [f["case"] for f in tokfuzz_json("list", "--dir", folder)[1]["findings"]] == [finding["case"]]
    assert "boundary" in tokfuzz("show", finding["id"][:4], "--dir", folder).stdout
    assert '"' not in tokfuzz("show", finding["id"], "--no-text", "--dir", folder).stdout
    status, replayed = tokfuzz_json("replay", "--dir", folder)
    assert (status, replayed["findings"][0]["result"]) == (1, "reproduced")
    status, replayed = tokfuzz_json("replay", "-b", "tokenizers", "--dir", folder)
    assert (status, replayed["findings"][0]["result"]) == (0, "agrees")


@pytest.mark.integration
def test_a_pin_alone_makes_a_gate_pass_with_any_seed(folder, finding, tmp_path):
    tokfuzz("pin", finding["id"], "--note", "known upstream", "--dir", folder)
    saved = "\ufeff# accepted\n\n" + (folder / "tokfuzz.pins").read_text()
    (tmp_path / "tokfuzz.pins").write_bytes(saved.replace("\n", "\r\n").encode())
    assert tokfuzz("replay", cwd=tmp_path).returncode == 0
    status, report = tokfuzz_json("run", "-b", "riptoken", "--seed", 2, "--time", "2s", *QUICK, cwd=tmp_path)
    assert (status, [(f["status"], f["note"]) for f in report["findings"]]) == (
        0,
        [("pinned", "known upstream")],
    )


@pytest.mark.integration
def test_the_life_cycle_of_a_finding(tmp_path):
    backend = Path(planted(tmp_path, "DropsCarriageReturn"))
    source = backend.read_text()

    def replayed(new, *flags):
        backend.write_text(source.replace('"\\r\\n", "\\n"', new))
        done = tokfuzz("replay", *flags, cwd=tmp_path)
        return done.returncode, done.stdout + done.stderr

    def stored():
        return tokfuzz_json("list", cwd=tmp_path)[1]["findings"][0]

    tokfuzz("run", "-b", backend, "--family", "controls", "--stop-on-finding", "--workers", 1, cwd=tmp_path)
    bug, fixed, changed = '"\\r\\n", "\\n"', '"", ""', '"\\r\\n", "\\r"'
    status, said = replayed(bug)
    assert (status, "--trust-stored" in said) == (2, True)
    assert (replayed(fixed, "-b", backend)[0], stored()["status"]) == (0, "fixed")
    assert (replayed(bug, "--trust-stored")[0], stored()["status"]) == (1, "regressed")
    tokfuzz("pin", stored()["id"], cwd=tmp_path)
    assert replayed(bug, "-b", backend)[0] == 0
    for new, words in ((changed, "not the pinned one"), (fixed, "now agrees")):
        status, said = replayed(new, "-b", backend)
        assert (status, words in said) == (1, True)


@pytest.mark.integration
def test_merged_findings_are_listed_as_one(tmp_path):
    first, second = findings_of(
        tmp_path, planted(tmp_path, "TwoBugs"), wanted=2, families=["whitespace", "runs"]
    )
    assert tokfuzz("merge", first.id, second.id, cwd=tmp_path).returncode == 0
    options = ("--time", "1s", "--family", "whitespace", "--seed", 1, "--workers", 1)
    _, report = tokfuzz_json("run", "-b", first.backend, *options, cwd=tmp_path)
    assert [finding["id"] for finding in report["findings"]] == [first.id]


def test_check_shows_kimis_ids_and_their_reverse(kimi):
    status, result = tokfuzz_json("check", kimi.ref.source, "-b", "riptoken", "--text", " " * 1000)
    ids = [160994, 160994, 160994, 54447, 9759, 22625]
    assert (status, result["agree"]) == (1, False)
    assert result["results"] == {"tiktoken": [{"ids": ids}], "riptoken": [{"ids": ids[::-1]}]}


def test_check_reads_a_case_as_windows_saves_it(tmp_path):
    calls = [{"op": "encode", "text": [["a\r\n", 2]]}, {"op": "decode", "ids": [97]}]
    (tmp_path / "case.json").write_text(json.dumps({"calls": calls}, indent=1), "utf-16", newline="\r\n")
    status, result = tokfuzz_json("check", "builtin", "-b", "tokenizers", "--case", tmp_path / "case.json")
    assert (status, result["agree"], result["results"]["tokenizers"][1]) == (0, True, {"text": "a"})


def test_check_shows_no_ids_in_json_with_no_text():
    _, result = tokfuzz_json("check", "builtin", "-b", "tokenizers", "--text", "a", "--no-text")
    assert result["results"] == {"tiktoken": [None], "tokenizers": [None]}
    assert result["verdicts"] == {"tokenizers": ["agreed"]}


def test_replay_passes_on_a_pins_file_without_pins(tmp_path):
    (tmp_path / "tokfuzz.pins").touch()
    assert tokfuzz_json("replay", cwd=tmp_path) == (0, {"findings": []})


@pytest.mark.integration
def test_replay_on_another_library_claims_no_fix(tmp_path):
    findings_of(tmp_path, planted(tmp_path, "DropsCarriageReturn"))
    done = tokfuzz("replay", "-b", "tokenizers", cwd=tmp_path)
    assert ": agrees  (" in done.stdout


def test_a_file_gives_each_campaign_a_verdict(tmp_path):
    (tmp_path / "tokfuzz.toml").write_text(
        'time = "1s"\nworkers = 1\nfamilies = ["words"]\n'
        '[[campaign]]\nbackends = ["tokenizers"]\n[[campaign]]\ntokenizer = "./missing"\n'
    )
    done = tokfuzz("run", "--json", "--events", "events.jsonl", cwd=tmp_path)
    assert done.returncode == 2
    assert [campaign["verdict"] for campaign in json.loads(done.stdout)["campaigns"]] == ["pass", "error"]
    events = [json.loads(line)["event"] for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    assert {"started", "progressed", "finished"} <= set(events)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("run", "./missing"), "missing"),
        (("run", "-b", "riptokn"), "did you mean riptoken"),
        (("run", "-b", "./broken.py", "--workers", 1), "nothing could be compared"),
        (("run", "--time", "soon"), "not a duration"),
        (("run", "--engine", "afl"), "unknown engine"),
        (("show", "ffffff"), "no finding"),
        (("replay",), "nothing to replay"),
        (("check", "builtin"), "either --text or --case"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(tmp_path, args, message):
    (tmp_path / "broken.py").write_text("import nothing_like_this")
    done = tokfuzz(*args, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
