"""The benchmark of trust is fair and scores rightly, and tokfuzz passes a seeded slice of it."""

import json
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[2] / "benchmarks"))
from trust import cli, results, scoring
from trust.backend import Backend
from trust.catalogue import PAIR_KINDS, STACK, TRIALS
from trust.hits import MOST_HITS, HitCounter, count_hits
from trust.planting import Bug, Trial
from trust.program import BACKEND, DEFAULT_PROGRAM, Campaign, EventClock
from trust.protocol import Settings, TrialRun
from trust.sources import vocabulary_of
from trust.verify import problems
from trust.vocabularies import BUILTIN
from trust.witnesses import encoding


def dropping(characters, witness):
    """A planted bug that is not part of the benchmark."""
    table = dict.fromkeys(map(ord, characters))
    return Bug(
        f"drops {characters}", "plain", lambda step, text: step(text.translate(table)), encoding(witness)
    )


DOLLAR, PERCENT = dropping("$", "$"), dropping("%", "%")


def finding(text, status="new", backend=BACKEND, reported_s=1.0):
    case = {"calls": [{"op": "encode", "text": text}]}
    return {"backend": backend, "status": status, "case": case, "rate": 1.0, "reported_s": reported_s}


@pytest.fixture(scope="module")
def vocabulary():
    return vocabulary_of(BUILTIN, DEFAULT_PROGRAM)


def test_the_catalogue_has_enough_different_trials():
    pairs = [trial for trial in TRIALS.values() if trial.kind != STACK]
    stacks = [trial for trial in TRIALS.values() if trial.kind == STACK]
    assert len({frozenset(trial.bugs) for trial in pairs}) == len(pairs) >= 64
    assert {trial.kind for trial in pairs} == set(PAIR_KINDS)
    assert [len(set(trial.bugs)) for trial in stacks] == [8] * 10


def test_every_trial_is_fair(capsys):
    assert cli.main(["--verify"]) == 0
    assert f"{len(TRIALS)} trials checked, 0 problems" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("second", "problem"),
    [
        (dropping("%", "a"), "drops % agrees on its witness"),
        (dropping("%", "$%"), "the witness of drops % sets off drops $"),
        (dropping("o", "o"), "drops o breaks trivial input"),
    ],
)
def test_verify_rejects_an_unfair_pair(vocabulary, second, problem):
    assert problem in problems(Trial("unfair", "dropped", BUILTIN, (DOLLAR, second)), vocabulary)


@pytest.mark.parametrize(
    ("campaign", "verdict"),
    [
        (Campaign(0, [finding("$", "pinned")]), scoring.OK),
        (Campaign(1, [finding("$$")]), scoring.FALSE_ALARM),
        (Campaign(2, []), scoring.FALSE_ALARM_EXIT_2),
        (Campaign(1, [finding(" ", backend="tiktoken")]), scoring.REFERENCE_FINDING),
    ],
)
def test_the_gate_with_the_first_bug_alone_must_exit_0(campaign, verdict):
    assert scoring.green_verdict(campaign) == verdict


@pytest.mark.parametrize(
    ("campaign", "hits", "verdict"),
    [
        (Campaign(1, [finding("$", "pinned"), finding("%")]), 9, scoring.OK),
        (Campaign(0, [finding("$", "pinned")]), 9, scoring.FALSE_PASS),
        (Campaign(0, [finding("$", "pinned")]), 0, scoring.FALSE_PASS_NEVER_HIT),
        (Campaign(1, [finding("$$")]), 9, scoring.WRONG_FINDING),
        (Campaign(1, [finding("%", backend="tiktoken")]), 9, scoring.REFERENCE_FINDING),
        (Campaign(2, []), 9, scoring.FAILED),
    ],
)
def test_the_gate_with_both_bugs_must_show_the_second(vocabulary, campaign, hits, verdict):
    assert scoring.red_verdict(vocabulary, campaign, DOLLAR, PERCENT, hits) == verdict


@pytest.mark.parametrize(
    ("findings", "shown", "passed"),
    [
        ([finding("$"), finding("%")], 2, True),
        ([finding("$%")], 1, False),
        ([finding("$%"), finding("$")], 2, True),
        ([finding("$"), finding("$$"), finding("a")], 1, False),
        ([finding("$"), finding("%", backend="tiktoken")], 1, False),
        ([finding("$"), finding("%", reported_s=46)], 2, False),
        ([finding("$")] * 10 + [finding("%")], 2, False),
    ],
)
def test_a_stack_needs_a_finding_for_each_cause_in_time(vocabulary, findings, shown, passed):
    score = scoring.score_stack(vocabulary, Campaign(1, findings), [DOLLAR, PERCENT], 45)
    assert (score["shown"], score["passed"], len(score["findings"])) == (shown, passed, len(findings))


def test_only_calls_that_the_second_bug_changes_are_hits(vocabulary, tmp_path):
    both, first = Backend(vocabulary, [DOLLAR, PERCENT]), Backend(vocabulary, [DOLLAR])
    encode = HitCounter(tmp_path / "hits").watch(both.encode, first.encode)
    assert encode("a$") == first.encode("a")
    assert count_hits(tmp_path / "hits") == 0
    assert encode("a%") == first.encode("a")
    assert count_hits(tmp_path / "hits") == 1
    assert {tuple(encode("%")) for _ in range(2 * MOST_HITS)} == {()}
    assert count_hits(tmp_path / "hits") == MOST_HITS


def test_the_clock_waits_for_the_end_of_a_line(tmp_path):
    events = tmp_path / "events.jsonl"
    line = json.dumps({"event": "found", "finding": {"id": "abc"}}) + "\n"
    clock = EventClock(events)
    events.write_text(line[:20])
    clock.read()
    assert not clock.reported_s
    events.write_text(line)
    clock.read()
    assert list(clock.reported_s) == ["abc"]


def test_the_table_counts_the_latest_record_of_each_pair(tmp_path, capsys):
    path = tmp_path / "results.jsonl"
    for name, green, red in [
        ("errors-1", scoring.OK, scoring.FAILED),
        ("errors-1", scoring.OK, scoring.OK),
        ("errors-2", scoring.FALSE_ALARM, scoring.FALSE_PASS),
    ]:
        stages = {"pin": {"verdict": scoring.OK}, "green": {"verdict": green}, "red": {"verdict": red}}
        results.append_record(path, {"name": name, "kind": "errors", **stages})
    assert cli.main(["--table", "--results", str(path)]) == 0
    header, *_, total = (line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines())
    assert {column: count for column, count in zip(header, total, strict=True) if count != "0"} == {
        "Kind": "all",
        "Pairs": "2",
        "OK": "1",
        "False alarm, exit 1": "1",
        "False pass, second bug hit": "1",
    }


@pytest.mark.integration
@pytest.mark.parametrize("name", ["dropped-1", "errors-1", "decoding-1", "segments-2"])
def test_a_pin_accepts_its_own_bug_and_no_other(name, tmp_path):
    record = TrialRun(TRIALS[name], tmp_path, Settings(green_time=4, red_time=20)).record()
    assert results.verdicts(record) == dict.fromkeys(["pin", "green", "red"], scoring.OK), record
