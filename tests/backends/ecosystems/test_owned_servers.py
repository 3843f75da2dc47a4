"""Deaths, hangs and restarts of a server that tokfuzz owns. Every bug here is planted, in `planted_server.py`."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from foreign_hosts import host
from live_campaign import LiveCampaign, running_under, until_gone
from running import tokfuzz
from stored_case import store_case
from tokfuzz.backends.process import served
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.errors import LoadError
from tokfuzz.model.case import Call
from tokfuzz.model.finding import Divergence
from tokfuzz.model.outcome import Failure
from tokfuzz.store.findings import FindingStore
from tokfuzz.triage.triage import MAX_ATTEMPTS, triage

pytestmark = pytest.mark.integration

ABORT = Failure("crash", "SIGABRT: thread 'worker' panicked at planted.rs:1:1: a vertical tab")


def planted(folder, bug):
    source, program = Path(__file__).parents[2] / "planted_server.py", folder / "planted-server"
    arguments = f'--bug {bug} --starts "{folder}/starts"'
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{source}" "$@" {arguments}\n')
    program.chmod(0o755)
    return f"vllm@{program},name=planted"


def starts(folder):
    """The process id of each server that was started."""
    return list(map(int, (folder / "starts").read_text().split()))


def cases_of(*texts):
    return [(Call("encode", text),) for text in texts]


def kinds(outcomes):
    return [outcome.kind if isinstance(outcome, Failure) else "ids" for outcome in outcomes]


def test_an_abort_becomes_a_minimal_finding_and_the_campaign_goes_on(tmp_path):
    spec = planted(tmp_path, "aborts")
    with LiveCampaign(
        tmp_path / "project", "-b", spec, "--time", "5m", "--workers", 1, "--seed", 1
    ) as campaign:
        campaign.until(lambda: campaign.events("found"), "a finding", 400)
        campaign.until_more_cases()
        campaign.until_more_cases()
        campaign.process.terminate()
        campaign.finish()
    with FindingStore(tmp_path / "project") as store:
        (finding,) = store.findings()
    assert (finding.kind, finding.case, finding.actual) == ("crash", (Call("encode", "\x0b"),), ABORT)
    assert finding.confirmed_cold
    # A killed server's id lasts until init reaps it, which can take a moment.
    pids = set(starts(tmp_path))
    until_gone([process for process in psutil.process_iter() if process.pid in pids])


def test_no_process_is_left_after_sigkill_of_the_campaign(tmp_path):
    spec = planted(tmp_path, "none")
    with LiveCampaign(tmp_path / "project", "-b", spec, "--time", "5m", "--workers", 1) as campaign:
        campaign.until_more_cases()
        family = running_under(campaign.pid)
        assert set(starts(tmp_path)) & {process.pid for process in family}
        campaign.process.kill()
        until_gone(family)


def test_a_death_meets_its_own_call_alone_or_in_a_list(tmp_path, builtin):
    cases = cases_of("a", "b\x0b", "c", "d")
    with host(planted(tmp_path, "aborts"), builtin) as server:
        alone = server.run([call for (call,) in cases])
        assert kinds(alone) == ["ids", "crash", "ids", "ids"] and alone[1] == ABORT
        assert len(starts(tmp_path)) == 2
        assert server.run_cases(cases) == alone


def test_a_death_that_no_single_call_repeats_is_still_a_crash(tmp_path, builtin):
    with host(planted(tmp_path, "aborts-on-lists"), builtin) as server:
        outcomes = server.run_cases(cases_of("a", "b", "c"))
    assert kinds(outcomes) == ["ids", "ids", "crash"] and outcomes[2].message.endswith("a list")


def test_a_hang_in_a_list_is_a_timeout_of_its_own_call(tmp_path, builtin):
    with host(planted(tmp_path, "hangs"), builtin) as server:
        assert kinds(server.run_cases(cases_of("\x0b", "c"))) == ["timeout", "ids"]


def test_a_dropped_connection_is_a_crash_that_needs_no_restart(tmp_path, builtin):
    with host(planted(tmp_path, "drops"), builtin) as server:
        outcomes = server.run_cases(cases_of("a", "\x0b", "c"))
    assert kinds(outcomes) == ["ids", "crash", "ids"] and outcomes[1].message.endswith("a handler gave up")
    assert len(starts(tmp_path)) == 1


def test_a_cache_bug_is_confirmed_on_a_fresh_server(tmp_path, builtin):
    first, second = Call("encode", "a" * 64 + "b"), Call("encode", "a" * 64 + "c")
    with host(planted(tmp_path, "caches"), builtin) as server:
        stale = server.run([first, second])
        assert stale[0] == stale[1] != server.run_cold([second])[0]


@pytest.mark.heavy
def test_a_cache_bug_becomes_a_finding_with_the_call_that_it_needs(tmp_path, builtin):
    spec, case = planted(tmp_path, "caches"), (Call("encode", "word " * 30),)
    history = (Call("encode", "Hi"), Call("encode", "word " * 40))
    in_its_last_turn = Divergence(spec, "reference", "ids", case, history=history, attempts=MAX_ATTEMPTS - 1)
    with Bench(make_lineup(builtin, [spec])) as bench:
        finding = triage(bench, in_its_last_turn, [], 5).result
    first, second = (call.text for call in finding.case)
    assert first[:64] == second[:64] and first != second and finding.confirmed_cold


def test_a_server_that_cannot_start_is_quoted(tmp_path, builtin):
    with pytest.raises(LoadError, match="ended while it started: exit status 1: no such vocabulary"):
        host(planted(tmp_path, "refuses-to-start"), builtin).ready()


def test_a_port_that_was_taken_is_replaced_and_no_secret_is_passed_on(tmp_path, builtin, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    with host(planted(tmp_path, "loses-its-first-port"), builtin):
        _, second = starts(tmp_path)
        variables = psutil.Process(second).environ()
    assert "HF_TOKEN" not in variables
    assert variables["DO_NOT_TRACK"] == variables["VLLM_NO_USAGE_STATS"] == "1"


@pytest.mark.parametrize(
    ("bug", "text", "check"),
    [
        ("aborts", "\x0b", "reference"),
        pytest.param("hangs", "\x0b", "reference", marks=pytest.mark.heavy),
        pytest.param("is-quadratic", "a" * 16_000, "growth", marks=pytest.mark.heavy),
    ],
    ids=lambda value: value[:12],
)
def test_a_repro_shows_the_bug_with_curl_and_passes_without_it(tmp_path, builtin, bug, text, check):
    spec, out = planted(tmp_path, bug), tmp_path / "out"
    finding = store_case(tmp_path, builtin, spec, Call("encode", text), check=check)
    done = tokfuzz("repro", finding.id, "--dir", tmp_path, "--out", out, "-b", spec)
    assert done.returncode == 0, done.stderr
    assert "--host 127.0.0.1" in Path(out, "serve.sh").read_text()
    assert not any(str(tmp_path) in file.read_text() for file in out.iterdir())
    with served(resolve_backend(planted(tmp_path, "none")), builtin) as url:
        assert subprocess.run([sys.executable, out / "repro.py", url]).returncode == 0
