"""A finding explains its own bug, and no second one. The bugs are planted."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import real_vocabularies

from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.model.case import make_call
from tokfuzz.model.finding import Divergence, Finding
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.triage.attribution import KnownFindings
from tokfuzz.triage.experiment import Experiment
from tokfuzz.triage.generalize.long_text import LongText
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.retest import Retester
from tokfuzz.triage.triage import triage

FAITHFUL = Path(real_vocabularies.__file__).with_name("faithful_wrapper.py").read_text()
TRUNCATES = """
class load(OnTokenizers):
    def __init__(self, path):
        super().__init__(load_tokenizer(path))
    def encode_inputs(self, text, pair=None, max_length=0, truncation_side="right", pad_to=0, output="ids"):
        if max_length:
            {}
        return super().encode_inputs(
            text, pair, max_length=max_length, truncation_side=truncation_side, pad_to=pad_to, output=output
        )
"""
TEXT = "one two three four five six " * 5


def bench_of(tokenizer, folder, source):
    (folder / "mine.py").write_text(source)
    return Bench(make_lineup(tokenizer, [str(folder / "mine.py")]))


def observed(bench, call):
    judge = Judge(bench, *bench.candidates, "reference")
    seen = Observation((call,), judge.verdict((call,)))
    assert seen.verdict.diverged, call
    return judge, seen


def triaged(bench, call, *known):
    judge, seen = observed(bench, call)
    return triage(bench, Divergence(judge.spec, "reference", seen.verdict.kind, seen.case), known, 60).result


def explains(bench, finding, call):
    judge, seen = observed(bench, call)
    retest = Retester(judge, distrusts_state=False)
    return bool(KnownFindings([finding], bench.tokens).attribute("reference", [seen], retest)[0].finding)


def inputs(*texts, **options):
    return make_call("encode_inputs", list(texts), **options)


@pytest.mark.parametrize(
    ("first", "second", "call"),
    [
        (
            "max_length += 1",
            "max_length -= 3 * (truncation_side == 'left')",
            inputs(TEXT, max_length=9, truncation_side="left"),
        ),
        ("max_length += pair is None", "max_length += pair is not None", inputs(TEXT, TEXT, max_length=9)),
        ("max_length += max_length < 8", "max_length += max_length >= 20", inputs(TEXT, max_length=24)),
    ],
    ids=["another effect", "a pair", "another length"],
)
def test_a_pinned_truncation_bug_accepts_no_second_one(tmp_path, bert, first, second, call):
    with bench_of(bert, tmp_path, FAITHFUL + TRUNCATES.format(first)) as bench:
        pin = replace(triaged(bench, inputs(TEXT, max_length=4)), status="pinned")
        for options in ({}, {"truncation_side": "left"}, {"pad_to": 12}, {"output": "attention_mask"}):
            assert explains(bench, pin, inputs(TEXT, max_length=6, **options))
    with bench_of(bert, tmp_path, FAITHFUL + TRUNCATES.format(f"{first}; {second}")) as bench:
        assert not explains(bench, pin, call)
        assert isinstance(triaged(bench, call, pin), Finding)


def test_a_bug_in_an_added_token_s_flag_hides_none_in_its_text(tmp_path, builtin):
    (tmp_path / "json").mkdir()
    shutil.copy(builtin.folder / builtin.json_file, tmp_path / "json" / "tokenizer.json")
    source = Path(__file__).parents[1].joinpath("planted_life_cycle.py").read_text()
    source += """
class load(IgnoresLstrip):
    def with_tokens(self, tokens):
        return super().with_tokens([token for token in tokens if "~" not in token["content"]])
"""

    def adding(content):
        return make_call("encode_added", f" {content}", added_tokens=[{"content": content, "lstrip": True}])

    with bench_of(load_tokenizer(str(tmp_path / "json")), tmp_path, source) as bench:
        finding = triaged(bench, adding("zq"))
        assert finding.cause.triggers[0]["ops"] == ["encode_added", "decode_added"]
        assert explains(bench, finding, adding("qxz"))
        assert not explains(bench, finding, adding("q~z"))


LOSES_SPACES = """
class load(OnTokenizers):
    def __init__(self, path):
        super().__init__(load_tokenizer(path))
    def decode(self, ids, skip_special_tokens=False):
        return super().decode(ids, skip_special_tokens).removeprefix(" ").replace(" ,", ",")
"""


@pytest.mark.parametrize("probes_in_time", [0, 2])
def test_a_trigger_stays_narrow_when_generalizing_runs_out_of_time(probes_in_time, tmp_path, monkeypatch):
    probe_all, left = Experiment.probe_all, iter(range(probes_in_time))

    def until_time_is_up(experiment, cases):
        if next(left, None) is None:
            experiment.deadline = 0.0
        return probe_all(experiment, cases)

    monkeypatch.setattr(Experiment, "probe_all", until_time_is_up)
    gpt2 = load_tokenizer(real_vocabularies.source_of("gpt2"))
    letter, space, comma = 64, 220, 11
    with bench_of(gpt2, tmp_path, FAITHFUL + LOSES_SPACES) as bench:
        finding = triaged(bench, make_call("decode", [space]))
        assert explains(bench, finding, make_call("decode", [space]))
        assert not explains(bench, finding, make_call("decode", [letter, space, comma]))


LOSES_THE_MIDDLE = """
class load(OnTokenizers):
    def __init__(self, path):
        super().__init__(load_tokenizer(path))
    def encode(self, text, add_special_tokens=False):
        half = len(text) // 2
        is_lost = half >= 1024 and text[half : half + 2] == "a."
        return super().encode(text[:half] + text[half + is_lost :], add_special_tokens)
"""


def test_a_bug_at_a_cut_is_not_taken_for_a_limit_on_some_character(tmp_path, bert):
    with bench_of(bert, tmp_path, FAITHFUL + LOSES_THE_MIDDLE) as bench:
        judge, seen = observed(bench, make_call("encode", "a." * 1024))
        experiment = Experiment(judge, KnownFindings([], bench.tokens), seen)
        assert (
            LongText(seen.call.text, lambda text: (make_call("encode", text),), experiment).by_count() is None
        )
