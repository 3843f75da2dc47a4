"""A hang or a kill that the replay of its case does not repeat is never a pass. The bugs are planted."""

from pathlib import Path

import pytest

from running import planted
from tokfuzz import Settings, run_campaign
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.model.case import Call
from tokfuzz.model.finding import Divergence
from tokfuzz.model.outcome import Failure
from tokfuzz.model.results import pack
from tokfuzz.triage import chance
from tokfuzz.triage.triage import triage

FAULT = """
class load(Faithful):
    calls = 0

    def encode(self, text):
        self.calls += 1
        flag = Path(__file__).with_suffix(".failed")
        if self.calls > {after} and not ({once} and flag.exists()):
            flag.touch()
            {fault}
        return self.ids(text)
"""
KILL = "os.kill(os.getpid(), 9)"


def faulty(folder, fault, *, after, once):
    path = Path(planted(folder, "Faithful"))
    path.write_text(path.read_text() + FAULT.format(fault=fault, after=after, once=once))
    return str(path)


def triaged(tokenizer, spec, failure):
    case = (Call("encode", "b"),)
    divergence = Divergence(spec, "reference", failure.kind, case, expected=pack([65]), actual=failure)
    with Bench(make_lineup(tokenizer, [spec])) as bench:
        return triage(bench, divergence, [], 60, 1000).result


@pytest.mark.integration
def test_only_the_hang_is_blamed_on_a_backend_whose_replays_all_agree(tmp_path, builtin, monkeypatch):
    monkeypatch.setattr(chance, "_REPEAT_SECONDS", 0.05)
    spec = planted(tmp_path, "Faithful")
    finding = triaged(builtin, spec, Failure("timeout", "no answer after 2.0 s"))
    assert (finding.kind, finding.rate) == ("timeout", 1 / 1000)
    assert triaged(builtin, spec, Failure("crash", "SIGKILL")) is None


@pytest.mark.integration
def test_a_backend_that_kills_itself_now_and_then_has_a_finding(tmp_path, builtin, monkeypatch):
    monkeypatch.setattr(chance, "_REPEAT_SECONDS", 60)
    finding = triaged(builtin, faulty(tmp_path, KILL, after=200, once=False), Failure("crash", "SIGKILL"))
    assert finding.kind == "crash"
    assert 0 < finding.rate < 0.01


@pytest.mark.integration
@pytest.mark.parametrize(
    ("fault", "verdict", "kinds", "still_open"),
    [("time.sleep(600)", "fail", ["timeout"], 0), (KILL, "error", [], 1)],
)
def test_a_campaign_with_one_hang_or_kill_is_no_pass(tmp_path, fault, verdict, kinds, still_open):
    spec = faulty(tmp_path, fault, after=200, once=True)
    report = run_campaign(
        Settings(backends=[spec], dir=tmp_path, time=3, seed=1, workers=1, families=["words"])
    )
    assert (report.verdict, [finding.kind for finding in report.findings]) == (verdict, kinds)
    assert report.backends[-1].account.open == still_open


def test_a_rate_is_put_into_round_words():
    assert list(map(chance.how_often, (0.9, 0.5, 0.00052))) == [
        "most calls",
        "about one call in 2",
        "about one call in 2,000",
    ]
