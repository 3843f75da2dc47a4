"""Who is hit by a finding. The bugs are planted, and each is met through an input that nobody would send."""

from dataclasses import replace
from pathlib import Path

import pytest

from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.model.case import Call
from tokfuzz.model.finding import AUDIT, EVERYDAY, Cause, Divergence, Reach
from tokfuzz.model.outcome import Failure
from tokfuzz.model.verdict import Verdict
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.reach import classify
from tokfuzz.triage.reach.repertoire import is_everyday
from tokfuzz.triage.reach.short_texts import short_texts
from tokfuzz.triage.reach.upgrade import first_reach, upgrades
from tokfuzz.triage.record import bare_finding
from tokfuzz.triage.triage import triage

PLANTED = (Path(__file__).parents[2] / "planted.py").read_text(encoding="utf-8")


def dropping(pattern):
    return f"def encode(self, text): return self.ids(re.sub({pattern!r}, '', text))"


def bench_with(folder, method):
    (folder / "bug.py").write_text(f"{PLANTED}\nclass load(Faithful):\n    {method}\n", encoding="utf-8")
    return Bench(make_lineup(load_tokenizer(None), [str(folder / "bug.py")]))


def judge_of(bench):
    return Judge(bench, *bench.candidates, "reference")


def finding_for(bench, *calls, **origin):
    case, judge = tuple(Call("encode", c) if isinstance(c, str) else c for c in calls), judge_of(bench)
    verdict = judge.verdict(case, cold=True)
    assert verdict.diverged
    return triage(bench, Divergence(judge.spec, "reference", verdict.kind, case, **origin), [], 60).result


@pytest.mark.parametrize(
    ("pattern", "text", "source"),
    [
        (r"\r(?=\n)", "\x00\r\n", "CRLF"),
        (r"(?m)^ {4}", "\x00\n    ", "indented"),
        ("[\u0900-\u0903\u093a-\u094f\ua8e0]", "\ua8e0", ""),
        ("[\U0001f300-\U0001faff]", "\U0001f5ff", "emoji"),
        ("\xa0", "\xa0", ""),
        ("-{72}", "-" * 5000, "a rule"),
        ("qz", "qz", "its trigger in prose"),
        pytest.param(r"\S{3000}", "\x00" * 9000, "", marks=pytest.mark.integration),
        pytest.param(r"(?s)(?<=\A.{20000}).+", "\x00" * 30000, "long", marks=pytest.mark.integration),
        ("\x12", "\x12", "PDF"),
    ],
    ids=["CRLF", "indent", "marks", "emoji", "NBSP", "rule", "pair", "blob", "document", "glyph code"],
)
def test_an_everyday_bug_gets_an_everyday_example(tmp_path, pattern, text, source):
    with bench_with(tmp_path, dropping(pattern)) as bench:
        reach = finding_for(bench, text).reach
        assert (reach.level, source in reach.source) == ("ordinary", True), reach
        assert judge_of(bench).verdict(reach.example).diverged
        assert " becomes " in reach.change


@pytest.mark.parametrize(
    ("pattern", "text"),
    [("\u0378", "a\u0378"), pytest.param(" {5000}", " " * 6000, marks=pytest.mark.integration)],
    ids=["unassigned", "spaces"],
)
def test_a_bug_on_input_that_nobody_sends_is_exotic(tmp_path, pattern, text):
    with bench_with(tmp_path, dropping(pattern)) as bench:
        assert finding_for(bench, text).reach.level == "exotic"


def test_an_everyday_divergence_of_another_cause_is_no_example(tmp_path):
    with bench_with(tmp_path, dropping("\x00|\r(?=\n)")) as bench:
        assert finding_for(bench, "\x00").reach.level == "exotic"


def test_a_trigger_that_is_too_narrow_does_not_make_a_finding_exotic(tmp_path):
    narrow = {
        "\u1cd0": {"type": "slots", "slots": [{"chars": "\u1cd0"}]},
        "\u2e3b" * 600: {"type": "run", "bytes": 1800, "chars": "\u2e3b", "groups": []},
    }
    with bench_with(tmp_path, dropping("[\u1cd0\u0948]|[\u2000-\uffff]{600}")) as bench:
        judge, sources = judge_of(bench), []
        for text, trigger in narrow.items():
            case = (Call("encode", text),)
            bare = bare_finding(
                judge, Divergence(judge.spec, "reference", "ids", case), case, judge.verdict(case)
            )
            sources.append(classify.reach_of(replace(bare, cause=Cause(triggers=(trigger,))), judge).source)
        assert ("Hindi" in sources[0], "Chinese" in sources[1]) == (True, True), sources


@pytest.mark.integration
def test_a_stale_cache_is_shown_on_a_shared_system_prompt(tmp_path):
    with bench_with(tmp_path, "last, encode = (None, None), StaleCache.encode") as bench:
        reach = finding_for(bench, "\x00" * 300 + "a", "\x00" * 300 + "b").reach
        assert reach.source == "two questions after one system prompt"
        assert judge_of(bench).verdict(reach.example, cold=True).diverged


@pytest.mark.integration
def test_a_decoder_is_tried_on_the_ids_of_everyday_text(tmp_path):
    method = "def decode(self, ids, skip): return self.tokenizer.decode(ids, skip).replace('\\t', ' ')"
    with bench_with(tmp_path, method) as bench:
        assert finding_for(bench, Call("decode", [0, 9])).reach.source.startswith("the ids of")


def test_the_users_own_prompt_makes_a_finding_ordinary_and_is_not_its_example(tmp_path):
    with bench_with(tmp_path, dropping("\u0378")) as bench:
        reach = finding_for(bench, "secret \u0378", found_by=AUDIT, private=True).reach
        assert reach == Reach("ordinary", "one of your own prompts")


def test_a_finding_is_upgraded_only_by_everyday_input_that_it_explains(tmp_path):
    with bench_with(tmp_path, dropping("\x00|\r(?=\n)")) as bench:
        judge = judge_of(bench)
        findings = [replace(finding_for(bench, text), reach=Reach("exotic")) for text in ("\r\n", "\x00")]

        def upgraded(text, found_by):
            case = (Call("encode", text),)
            origin = Divergence(judge.spec, "reference", "ids", (), found_by=found_by)
            return list(upgrades(origin, [Observation(case, judge.verdict(case))], findings, judge))

        assert upgraded("one\r\ntwo", EVERYDAY) == upgraded("a\r\n", "hypothesis/short") == [findings[0].id]
        assert upgraded("\x00\r\n", "hypothesis/short") == []
        assert upgraded("\x00\r\n", AUDIT) == [finding.id for finding in findings]


def test_an_unrelated_offsets_bug_upgrades_no_finding_about_ids(tmp_path, gpt2):
    (tmp_path / "bug.py").write_text(
        """
from tokenizers import Tokenizer
class load:
    def __init__(self, path): self.inner = Tokenizer.from_file(path + "/tokenizer.json")
    def encode(self, text): return self.inner.encode(text.replace("\\u0378", "")).ids
    def encode_offsets(self, text):
        return [(start, end + ("\\xe9" in text)) for start, end in self.inner.encode(text).offsets]
"""
    )
    with Bench(make_lineup(gpt2, [str(tmp_path / "bug.py")])) as bench:
        judge, case = judge_of(bench), (Call("encode_offsets", "caf\xe9 au lait"),)
        wide = Cause(triggers=({"type": "slots", "slots": [{"chars": "\u0378\xe9"}]},))
        own = (Call("encode", "\u0378"),)
        bare = bare_finding(judge, Divergence(judge.spec, "reference", "ids", own), own, judge.verdict(own))
        finding = replace(bare, cause=wide, reach=Reach("exotic"))
        seen = Observation(case, judge.verdict(case))
        assert classify.Causes(finding, judge, []).explains(seen)
        origin = Divergence(judge.spec, "reference", "offsets", case, found_by=EVERYDAY)
        assert upgrades(origin, [seen], [finding], judge) == {}


def test_without_time_a_finding_stays_unclassed(tmp_path, monkeypatch):
    monkeypatch.setattr(classify, "REACH_SECONDS", -1)
    with bench_with(tmp_path, dropping(r"\r(?=\n)")) as bench:
        reach = finding_for(bench, "\x00\r\n").reach
        assert (reach.level, reach.reason) == ("unclassed", "there was no time to try everyday input")


def test_what_counts_as_everyday_text():
    assert [text for text in short_texts() if not is_everyday(text)] == []
    for text in (
        "\u0378",
        "a\x00",
        " " * 1_000_000,
        "\u4e2d\u0e49",
        "a" + "\u0301" * 9,
        "a." * 40_000,
        "\ud800",
    ):
        assert not is_everyday(text)


def test_a_finding_made_from_everyday_input_is_ordinary_even_if_its_trigger_misses_that_input(tmp_path):
    with bench_with(tmp_path, dropping("\u0378|\r(?=\n)")) as bench:
        finding = finding_for(bench, "\u0378")
        origin = Divergence(
            finding.backend, "reference", "ids", (Call("encode", "a\r\n"),), found_by=EVERYDAY
        )
        assert finding.reach.level == "exotic"
        assert first_reach(finding, origin, bench, []).level == "ordinary"


def test_a_conversation_that_a_server_did_not_answer_leaves_doubt_and_a_refused_one_does_not():
    case, away = (Call("chat", [{"role": "user", "content": "Hi"}]),), Failure("unavailable", "no answer")
    expected = (b"", Failure("timeout", ""), Failure("error", ""))
    doubts = [
        classify._leaves_doubt(Observation(case, Verdict("not_tested", "", one, away))) for one in expected
    ]
    assert doubts == [True, True, False]


def test_a_bug_in_a_corner_of_a_wide_class_is_tried_on_its_everyday_neighbours(tmp_path):
    with bench_with(tmp_path, dropping("[\u24b6-\u24b7\u24c3-\u24d1](?='q)")) as bench:
        finding = finding_for(bench, "\u24b6'q")
        wide = {
            "type": "slots",
            "slots": [{"classes": ["So3"]}, {"chars": "'"}, {"chars": "aq"}],
            "anchor": 1,
        }
        finding = replace(finding, cause=Cause(triggers=(wide,)))
        assert classify.reach_of(finding, judge_of(bench)).level == "ordinary"
