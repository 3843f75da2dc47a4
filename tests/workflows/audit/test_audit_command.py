"""`tokfuzz audit` as a user runs it. The bugs are planted, except in the test on transformers."""

import csv
import gzip
import json
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from running import COMMAND, planted, tokfuzz

SECRET = "hunter2-swordfish"


def write_log(path, records):
    lines = (record if isinstance(record, str) else json.dumps(record) for record in records)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def prompts(count):
    return [{"id": f"req-{n}", "prompt": f"Tell me about the number {n}."} for n in range(1, count + 1)]


def audit(folder, bug, *arguments, tokenizer="builtin", workers=1):
    spec = planted(folder, bug)
    done = tokfuzz("audit", tokenizer, "-b", spec, "--workers", workers, "--json", *arguments, cwd=folder)
    assert "internal error" not in done.stderr
    return done, json.loads(done.stdout)


def changes_of(document):
    return [(change["file"], change["record"]) for change in document["backends"][0]["changes"]]


@pytest.mark.integration
def test_it_names_each_changed_and_each_unreadable_record_and_shows_no_text(tmp_path):
    records = prompts(600)
    for number in (3, 251, 600):
        records[number - 1]["prompt"] = f"{SECRET}\r\nline {number}"
    records[8] = "{broken"
    write_log(tmp_path / "a.jsonl", records)
    conversation = [{"role": "user", "content": f"{SECRET}\r\n"}]
    write_log(tmp_path / "b.jsonl", ["", *prompts(1), {"messages": conversation}])
    outputs = ("--no-text", "--junit", "out.xml", "--html", "out.html")
    done, document = audit(tmp_path, "DropsCarriageReturn", "a.jsonl", "b.jsonl", *outputs)

    assert (done.returncode, document["records"]) == (1, 602)
    assert changes_of(document) == [("a.jsonl", 3), ("a.jsonl", 251), ("a.jsonl", 600), ("b.jsonl", 2)]
    assert [(each["file"], each["record"]) for each in document["skipped"]] == [("a.jsonl", 9)]
    (backend,), (finding,) = document["backends"], document["findings"]
    assert (backend["compared"], backend["changed"], finding["private"]) == (601, 4, True)
    assert {(c["finding"], c["confirmed"]) for c in backend["changes"]} == {(finding["id"], True)}
    assert backend["changes"][0]["id"] == "req-3"
    assert "4 of 601 prompts change (0.7%), all from one cause; 1 more was not compared." in done.stderr
    assert (tmp_path / "crashes" / finding["id"] / "case.json").is_file()

    suites = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert (suites.get("failures"), suites.get("errors")) == ("1", "1")
    assert tokfuzz("report", "--no-text", "--out", "later.html", cwd=tmp_path).returncode == 0
    files = [(tmp_path / name).read_text() for name in ("out.xml", "out.html", "later.html")]
    for output in (done.stdout + done.stderr, *files):
        assert "4 of 601 prompts change" in output
        assert SECRET not in output
        assert "\\r" not in output


@pytest.mark.parametrize(
    ("last_line", "status"), [("", 0), pytest.param("[1, 2", 2, marks=pytest.mark.integration)]
)
def test_it_passes_only_if_every_record_was_compared(tmp_path, last_line, status):
    write_log(tmp_path / "log.jsonl", [*prompts(3), last_line])
    done, document = audit(tmp_path, "Faithful", "log.jsonl")
    assert (done.returncode, document["backends"][0]["compared"]) == (status, 3)
    assert "0 of 3 prompts change" in done.stderr


@pytest.mark.integration
def test_the_notes_say_how_a_file_was_read_and_what_was_not_compared(tmp_path):
    (tmp_path / "prompts.txt").write_text("one\ntwo\n")
    _, document = audit(tmp_path, "Faithful", "prompts.txt", "--reference", "tokenizers")
    assert "prompts.txt is read as one prompt" in document["notes"][0]
    assert "add_special_tokens is not compared" in document["notes"][1]


def test_a_report_never_overwrites_the_prompts(tmp_path):
    log = write_log(tmp_path / "log.jsonl", prompts(1))
    assert tokfuzz("audit", "builtin", log, "--junit", "log.jsonl", cwd=tmp_path).returncode == 2
    assert "req-1" in log.read_text()


@pytest.mark.integration
def test_a_difference_of_policy_is_a_change(tmp_path):
    write_log(tmp_path / "log.jsonl", [{"id": "\ud800\x1b[2J", "prompt": "half an emoji: \ud83d"}])
    done, document = audit(tmp_path, "Faithful", "log.jsonl", "--html", "out.html")
    (change,) = document["backends"][0]["changes"]
    assert (done.returncode, change["policy"], change["id"]) == (1, "lone surrogates", "\ud800\x1b[2J")
    assert "but the prompts change all the same" in done.stderr
    assert "\x1b" not in done.stderr + (tmp_path / "out.html").read_text()


@pytest.mark.integration
def test_a_backend_that_cannot_load_is_no_pass(tmp_path):
    write_log(tmp_path / "log.jsonl", prompts(3))
    (tmp_path / "broken.py").write_text("def load(path):\n    raise RuntimeError('no such model')\n")
    done, document = audit(tmp_path, "Faithful", "log.jsonl", "-b", "./broken.py")
    assert done.returncode == 2
    assert [backend["compared"] for backend in document["backends"]] == [3, 0]
    assert "no such model" in document["gaps"][0]


@pytest.mark.integration
def test_a_cache_bug_shows_between_neighbours_wherever_the_work_is_divided(tmp_path):
    records, later = prompts(1200), [100, 251, 501, 751, 1001]
    for number in later:
        for offset, word in ((2, "one"), (1, "two")):
            records[number - offset]["prompt"] = f"{number} " + "the same system prompt. " * 10 + word
    write_log(tmp_path / "log.jsonl", records)
    _, document = audit(tmp_path, "StaleCache", "log.jsonl", workers=2)
    assert changes_of(document) == [("log.jsonl", number) for number in later]
    (finding,) = document["findings"]
    assert {(c["finding"], c["confirmed"]) for c in document["backends"][0]["changes"]} == {
        (finding["id"], True)
    }


@pytest.mark.integration
def test_each_change_gets_its_own_cause_and_a_pin_excuses_none(tmp_path):
    records = prompts(3000)
    for record in records[::2]:
        record["prompt"] += "\xa0!"
    records[1]["prompt"] += " " * 400 + "end"
    write_log(tmp_path / "log.jsonl", records)
    _, first = audit(tmp_path, "TwoBugs", "log.jsonl")
    common, rare = first["backends"][0]["causes"]
    assert (common["changed"], rare["changed"]) == (1500, 1)
    assert first["backends"][0]["changes"][1]["finding"] == rare["finding"] != common["finding"]

    assert tokfuzz("pin", common["finding"], rare["finding"], cwd=tmp_path).returncode == 0
    done, second = audit(tmp_path, "TwoBugs", "log.jsonl")
    assert (done.returncode, second["backends"][0]["changes"]) == (1, first["backends"][0]["changes"])
    assert "pinned, but the prompts change" in done.stderr


@pytest.mark.integration
def test_a_crash_costs_only_its_own_record(tmp_path):
    records = prompts(300)
    records[41]["prompt"] = "\t" * 25
    write_log(tmp_path / "log.jsonl", records)
    _, document = audit(tmp_path, "Aborts", "log.jsonl")
    assert (changes_of(document), document["backends"][0]["compared"]) == ([("log.jsonl", 42)], 300)
    assert [finding["kind"] for finding in document["findings"]] == ["crash"]


@pytest.mark.integration
def test_an_interrupted_audit_reports_what_it_knows_and_is_no_pass(tmp_path):
    records = prompts(600)
    records[500]["prompt"] = "\x1b"
    write_log(tmp_path / "log.jsonl", records)
    spec = planted(tmp_path, "DropsCarriageReturnAndHangs")
    command = [*COMMAND, "audit", "builtin", "log.jsonl", "-b", spec, "--workers", "1", "--json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        while not Path(spec).with_suffix(".hung").exists():
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.05)
        process.send_signal(signal.SIGINT)
        document = json.loads(process.communicate()[0])
    assert process.returncode == 2
    assert 250 <= document["backends"][0]["compared"] < 600
    assert document["gaps"][0].startswith("interrupted")


PLAIN_SCRIPT = """
import json, sys
from transformers import AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
for record in map(json.loads, open(sys.argv[2])):
    if "prompt" in record:
        print(tokenizer.encode(record["prompt"]))
    else:
        print(tokenizer.apply_chat_template(record["messages"], add_generation_prompt=True, return_dict=False))
"""


@pytest.mark.integration
def test_it_names_what_a_plain_script_finds_changed_by_transformers_5(tmp_path, smollm2):
    import pyarrow
    import pyarrow.parquet
    from everyday_prompts import records

    from tokfuzz.backends.registry import resolve_backend

    old, new = "transformers==4.57.6", "transformers==5.27.1"
    rows = list(records(700, chat_share=0.2))
    log = write_log(tmp_path / "log.jsonl", rows)
    ids = [
        subprocess.check_output(
            [resolve_backend(spec).python, "-c", PLAIN_SCRIPT, smollm2.folder, log]
        ).splitlines()
        for spec in (old, new)
    ]
    changed = [row for row, before, after in zip(rows, *ids, strict=True) if before != after]
    assert {"messages" in row for row in changed} == {True, False}

    (tmp_path / "log.jsonl.gz").write_bytes(gzip.compress(log.read_bytes()))
    texts = [row for row in rows if "prompt" in row]
    with (tmp_path / "sheet.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([("id", "prompt"), *(row.values() for row in texts)])
    columns = {name: [row.get(name) for row in rows] for name in ("id", "prompt", "messages")}
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "log.parquet")

    files = {"log.jsonl": rows, "log.jsonl.gz": rows, "sheet.csv": texts, "log.parquet": rows}
    done = tokfuzz("audit", smollm2.ref.source, *files, "--reference", old, "-b", new, "--json", cwd=tmp_path)
    assert done.returncode == 1, done.stderr
    document = json.loads(done.stdout)
    named = document["backends"][0]["changes"]
    assert [(c["file"], c["record"], c["id"]) for c in named] == [
        (file, number, row["id"])
        for file, held in files.items()
        for number, row in enumerate(held, 1)
        if row in changed
    ]
    assert document["skipped"] == []
    assert {change["finding"] for change in named} == {finding["id"] for finding in document["findings"]}
    assert len(document["findings"]) <= 2
