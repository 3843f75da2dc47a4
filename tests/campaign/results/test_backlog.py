"""What becomes of a divergence that an earlier campaign left waiting. The divergences are made up."""

import threading

import pytest
import tokenizers

from running import planted
from tokfuzz import Settings, run_campaign
from tokfuzz.campaign.results.backlog import Backlog
from tokfuzz.events import Notice, Progressed
from tokfuzz.model.case import Call
from tokfuzz.model.excuses import GONE
from tokfuzz.model.finding import Divergence
from tokfuzz.model.outcome import Failure
from tokfuzz.model.report import BackendReport
from tokfuzz.store.findings import FindingStore

CASE = (Call("encode", "an ordinary text"),)


def divergence_of(spec, kind="crash", message="SIGSEGV"):
    return Divergence(spec, "reference", kind, CASE, expected=b"", actual=Failure(kind, message))


def backlog_of(store, digest="digest", spec="tokenizers", version="1", reference="1", strict=False):
    running = [BackendReport("tiktoken", reference, is_reference=True), BackendReport(spec, version)]
    return Backlog(store, digest, running, strict)


def campaign_after_a_crash(folder, tokenizer, spec, version, signal="SIGSEGV", listener=lambda event: None):
    with FindingStore(folder, write=True) as store:
        backlog_of(store, tokenizer.ref.digest, spec, version).add([divergence_of(spec, message=signal)])
    stop = threading.Event()

    def stop_once_triaged(event):
        listener(event)
        if isinstance(event, Progressed) and event.cases and not event.pending:
            stop.set()

    settings = Settings(backends=[spec], dir=folder, seed=1, workers=1, families=["words"])
    return run_campaign(settings, stop_once_triaged, stop)


@pytest.mark.parametrize(
    ("kind", "change", "keeps_evidence"),
    [
        ("crash", {}, True),
        ("error", {}, True),
        ("crash", {"version": "2"}, False),
        ("crash", {"reference": "2", "strict": True}, True),
        ("error", {"reference": "2"}, False),
        ("error", {"strict": True}, False),
    ],
)
def test_the_old_answer_is_evidence_until_what_it_depends_on_changes(tmp_path, kind, change, keeps_evidence):
    with FindingStore(tmp_path, write=True) as store:
        backlog_of(store).add([divergence_of("tokenizers", kind)])
        later = backlog_of(store, **change)
        key, divergence = later.take(1)
    assert (divergence.actual is not None, key not in later.perhaps_mended) == (keeps_evidence,) * 2


def test_a_key_without_a_stamp_says_nothing_of_the_version(tmp_path):
    with FindingStore(tmp_path, write=True) as store:
        store.change_pending("digest", {"old": divergence_of("tokenizers")})
        assert backlog_of(store).perhaps_mended == {"old"}


@pytest.mark.integration
def test_a_rare_crash_of_an_unchanged_release_is_a_finding(tmp_path, builtin):
    report = campaign_after_a_crash(tmp_path, builtin, "tokenizers", tokenizers.__version__)
    assert (report.verdict, [finding.kind for finding in report.findings]) == ("fail", ["crash"])
    assert GONE not in report.policies


def test_a_crash_of_another_release_is_excused_once_a_replay_agrees(tmp_path, builtin):
    report = campaign_after_a_crash(tmp_path, builtin, "tokenizers", "0.0.1")
    assert (report.findings, report.policies[GONE], report.backends[-1].account.open) == ((), 1, 0)


def test_a_crash_whose_replay_gets_no_answer_stays_open(tmp_path, builtin):
    report = campaign_after_a_crash(tmp_path, builtin, planted(tmp_path, "DeclinesNearlyAll"), "")
    assert (report.verdict, report.backends[-1].account.open) == ("error", 1)
    assert GONE not in report.policies


@pytest.mark.integration
def test_a_kill_of_an_unchanged_release_stays_open_and_is_named(tmp_path, builtin):
    events = []
    report = campaign_after_a_crash(
        tmp_path, builtin, "tokenizers", tokenizers.__version__, "SIGKILL", events.append
    )
    assert (report.verdict, report.backends[-1].account.open) == ("error", 1)
    assert any(isinstance(event, Notice) and "was killed during a call" in event.message for event in events)


def test_a_long_text_is_triaged_before_a_short_conversation():
    backlog = backlog_of(None)
    calls = [Call("chat", [{"role": "user", "content": "a"}]), Call("encode", "a" * 5000)]
    backlog.add(Divergence("tokenizers", "reference", "ids", (call,)) for call in calls)
    _, first = backlog.take(fruitless_seconds=1)
    assert first.case == (calls[1],)
