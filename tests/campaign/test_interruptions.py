"""Whole campaigns that are stopped, killed, resumed, starved of disk or run side by side, on planted bugs."""

import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from live_campaign import LiveCampaign, query, running_under, until, until_gone, workers_under
from running import COMMAND, planted, tokfuzz, tokfuzz_json
from tokfuzz.model.case import Call
from tokfuzz.model.finding import Divergence
from tokfuzz.store.findings import FindingStore

pytestmark = pytest.mark.integration

LIGHT = ("--workers", 1, "--family", "controls")
"""These arguments avoid huge texts, on which the reference has a real bug of its own."""


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "folder"


@pytest.fixture
def buggy(tmp_path):
    return planted(tmp_path, "DropsCarriageReturn")


def listed(folder):
    return [finding["id"] for finding in tokfuzz_json("list", "--dir", folder)[1]["findings"]]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_group_saves_everything_and_leaves_nothing(folder, buggy, number):
    with LiveCampaign(folder, "-b", buggy, "--workers", 1, "--time", "10m") as campaign:
        found = campaign.until_event("found")["finding"]
        processes = running_under(campaign.pid)
        os.killpg(campaign.pid, number)
        assert campaign.finish() == 1
    until_gone(processes)
    report = campaign.events("finished")[0]["report"]
    assert report["stopped_by"] == "interrupt"
    assert query(folder, "select state, cases from campaigns") == [("finished", report["cases"])]
    assert query(folder, "select id, hits from findings") == [(found["id"], report["findings"][0]["hits"])]
    assert query(folder, "select count(*) from entries", "corpus/corpus.db") == [(report["corpus"],)]
    assert not list(campaign.temporary.iterdir())


def test_ctrl_c_while_workers_start_gives_no_traceback(folder, buggy):
    with LiveCampaign(folder, "-b", buggy, *LIGHT) as campaign:
        workers = campaign.until(lambda: workers_under(campaign.pid), "a worker")
        os.killpg(campaign.pid, signal.SIGINT)
        assert campaign.finish() == 2
    assert "interrupted" in campaign.output()
    until_gone(workers)


def test_a_killed_campaign_resumes_its_corpus_sweeps_and_totals(folder):
    # The backend is a library. For a file, whose code may have changed, finished sweeps would start again.
    arguments = ("-b", "tokenizers", "--workers", 1, "--engine", "sweep", "--time", "10m")

    def positions():
        return dict(query(folder, "select family, position from sweeps"))

    with LiveCampaign(folder, *arguments) as first:
        first.until_event("started")
        first.until(lambda: sum(positions().values()) >= 8, "some units of the sweeps")
        processes = running_under(first.pid)
    until_gone(processes)
    reached, [(cases,)] = positions(), query(folder, "select cases from totals")
    corpus = query(folder, "select behaviours from entries", "corpus/corpus.db")
    with LiveCampaign(folder, *arguments) as second:
        started = second.until_event("started")["report"]
        second.process.terminate()
        assert second.finish() in (0, 2)
    assert 0 < started["corpus"] <= len(corpus)
    kept = query(folder, "select behaviours from entries", "corpus/corpus.db")
    assert behaviours(corpus) <= behaviours(kept)
    assert all(positions()[family] >= position for family, position in reached.items())
    [(more,)] = query(folder, "select cases from campaigns where state = 'finished'")
    assert query(folder, "select runs, cases from totals") == [(2, cases + more)]


def behaviours(rows):
    return {behaviour for (text,) in rows for behaviour in json.loads(text)}


def test_a_stored_divergence_is_minimized_by_the_next_campaign(folder, buggy, builtin):
    case = (Call("encode", "left by an earlier\r\ncampaign"),)
    with FindingStore(folder, write=True) as store:
        divergence = Divergence(buggy, "reference", "ids", case, found_by="earlier")
        store.change_pending(builtin.ref.digest, {"left": divergence})
    _, report = tokfuzz_json("run", "-b", buggy, *LIGHT, "--stop-on-finding", "--dir", folder)
    assert [finding["found_by"] for finding in report["findings"]] == ["earlier"]
    assert query(folder, "select * from pending where key = 'left'") == []


def test_two_campaigns_share_a_folder_that_can_be_read_meanwhile(folder, buggy):
    arguments = ("-b", buggy, *LIGHT, "--time", "10m")
    with LiveCampaign(folder, *arguments) as one, LiveCampaign(folder, *arguments) as other:
        ids = {campaign.until_event("found")["finding"]["id"] for campaign in (one, other)}
        assert len(ids) == 1 and listed(folder) == [*ids]
        assert tokfuzz_json("show", *ids, "--dir", folder)[1]["backend"] == buggy
        for campaign in (one, other):
            campaign.process.terminate()
        assert (one.finish(), other.finish()) == (1, 1)
    assert query(folder, "select id from findings") == [(*ids,)]


def test_a_disk_that_fills_up_ends_the_campaign_and_keeps_its_findings(folder, buggy):
    command = [*COMMAND, "run", "-b", buggy, *map(str, LIGHT), "--time", "2m", "--dir", folder]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as campaign:
        [case] = until(lambda: list(folder.glob("crashes/*/original.json")), "a finding")
        processes = running_under(campaign.pid)
        # To SQLite, a file that may not grow is a full disk.
        psutil.Process(campaign.pid).rlimit(resource.RLIMIT_FSIZE, (1 << 15, 1 << 15))
        error = campaign.communicate()[1]
    assert campaign.returncode == 2
    assert "the disk is full" in error and len(error.splitlines()) == 1, error
    until_gone(processes)
    assert listed(folder) == [case.parent.name]
    assert query(folder, "pragma integrity_check") == [("ok",)]


def test_a_changed_backend_or_tokenizer_is_noticed(folder, buggy, builtin, tmp_path):
    file = tmp_path / "model" / "tokenizer.json"
    file.parent.mkdir()
    file.write_bytes((builtin.folder / builtin.json_file).read_bytes())

    def run():
        done = tokfuzz("run", file, "-b", buggy, *LIGHT, "--stop-on-finding", "--dir", folder)
        return " ".join(done.stdout.split())

    run()
    [(first, version)] = query(folder, "select id, version from findings")
    Path(buggy).write_text(Path(buggy).read_text() + "\n")
    assert f"{version}; on " in run()
    assert query(folder, "select count(distinct version) from sightings") == [(2,)]
    assert query(folder, "select runs from totals") == [(1,), (1,)]
    file.write_bytes(file.read_bytes() + b"\n")
    assert "have changed; 1 finding(s)" in run()
    assert query(folder, "select count(distinct digest) from findings") == [(2,)]
    assert first in listed(folder)


@pytest.mark.integration
def test_kills_at_random_moments_lose_nothing():
    script = Path(__file__).parents[2] / "benchmarks" / "kills.py"
    command = [sys.executable, script, "--kills", "6", "--scene", "campaign"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    counts = json.loads(done.stdout)["campaign"]
    assert [counts[f"kills of a {victim}"] for victim in ("coordinator", "worker", "host")] == [2, 2, 2]
