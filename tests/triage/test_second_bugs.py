"""A finding explains its own bug, and no second one. The bugs are planted."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from tokfuzz.model.case import make_call
from tokfuzz.model.finding import Finding
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.triage.attribution import KnownFindings
from tokfuzz.triage.experiment import Experiment
from tokfuzz.triage.generalize.long_text import LongText
from triaging import FAITHFUL, bench_of, explains, observed, triaged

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


@pytest.fixture(scope="module")
def json_builtin(builtin, tmp_path_factory):
    folder = tmp_path_factory.mktemp("json")
    shutil.copy(builtin.folder / builtin.json_file, folder / "tokenizer.json")
    return load_tokenizer(str(folder))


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


def test_a_bug_in_an_added_token_s_flag_hides_none_in_its_text(tmp_path, json_builtin):
    source = Path(__file__).parents[1].joinpath("planted_life_cycle.py").read_text()
    source += """
class load(IgnoresLstrip):
    def with_tokens(self, tokens):
        return super().with_tokens([token for token in tokens if "~" not in token["content"]])
"""

    def adding(content):
        return make_call("encode_added", f" {content}", added_tokens=[{"content": content, "lstrip": True}])

    with bench_of(json_builtin, tmp_path, source) as bench:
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


LOSES_TEXT = """
class load(OnTokenizers):
    def __init__(self, path):
        super().__init__(load_tokenizer(path))
    def encode(self, text, add_special_tokens=False):
        return super().encode({}, add_special_tokens)
"""
_A, _SPACE, _COMMA = b"a ,"
_CUTS_RUNS = r'__import__("re").sub(r"(?<=a{300})a+|(?<=1{40})1+", "", text)'


@pytest.mark.parametrize(
    ("source", "first", "second"),
    [
        (LOSES_SPACES, make_call("decode", [_SPACE]), make_call("decode", [_A, _SPACE, _COMMA])),
        (
            LOSES_TEXT.format(r'text.replace("\U0001fae0", "").replace("\u0378", "")'),
            make_call("encode", "\U0001fae0"),
            make_call("encode", "\u0378"),
        ),
        (LOSES_TEXT.format(_CUTS_RUNS), make_call("encode", "a" * 301), make_call("encode", "1" * 400)),
    ],
    ids=["an edge", "a recent character", "a run"],
)
@pytest.mark.parametrize("overtime", [0.0, 4.0])
def test_a_trigger_stays_narrow_when_generalizing_runs_out_of_time(
    source, first, second, overtime, tmp_path, monkeypatch, json_builtin
):
    monkeypatch.setattr("tokfuzz.triage.triage.GENERALIZE_SECONDS", 0.0)
    monkeypatch.setattr("tokfuzz.triage.experiment._OVERTIME_SECONDS", overtime)
    with bench_of(json_builtin, tmp_path, FAITHFUL + source) as bench:
        finding = triaged(bench, first)
        assert explains(bench, finding, first)
        assert not explains(bench, finding, second)


def test_a_trigger_leaves_out_an_operation_that_gave_no_answer(tmp_path, json_builtin):
    source = FAITHFUL + LOSES_TEXT.format('text.replace("~", "")')
    with bench_of(json_builtin, tmp_path, source) as bench:
        finding = triaged(bench, make_call("encode", "~"))
    source += "    def encode_ordinary(self, text):\n        return self.encode(text)\n"
    with bench_of(json_builtin, tmp_path, source) as bench:
        assert explains(bench, finding, make_call("encode", "~"))
        assert not explains(bench, finding, make_call("encode_ordinary", "~"))


CUTS_CONTRACTIONS = """
class load(OnTokenizers):
    def __init__(self, path):
        super().__init__(load_tokenizer(path))
    def encode(self, text, add_special_tokens=False):
        encode, pieces = super().encode, __import__("re").split(r"(?<=[\\t0-9]')", text)
        return [token for piece in pieces for token in encode(piece)]
"""


@pytest.mark.integration
def test_a_wrong_split_after_a_digit_hides_none_after_whitespace(tmp_path, gpt2):
    with bench_of(gpt2, tmp_path, FAITHFUL + CUTS_CONTRACTIONS) as bench:
        finding = triaged(bench, make_call("encode", "1's"))
        assert explains(bench, finding, make_call("encode", "7's"))
        assert not explains(bench, finding, make_call("encode", "\t's"))


SKIPS_ONE_ID = """
class load(OnTokenizers):
    def __init__(self, path):
        super().__init__(load_tokenizer(path))
    def decode(self, ids, skip_special_tokens=False):
        if {}:
            raise NotImplementedError
        return super().decode([i for i in ids if i not in {}], skip_special_tokens)
"""


def test_ids_that_get_no_answer_do_not_widen_a_trigger(tmp_path, bert):
    first, *others = (marker.id for marker in bert.markers)
    refuses_the_others = SKIPS_ONE_ID.format(f"set(ids) & {set(others)}", [first])
    with bench_of(bert, tmp_path, FAITHFUL + refuses_the_others) as bench:
        finding = triaged(bench, make_call("decode", [first]))
    with bench_of(bert, tmp_path, FAITHFUL + SKIPS_ONE_ID.format(False, [first, others[0]])) as bench:
        assert explains(bench, finding, make_call("decode", [first]))
        assert not explains(bench, finding, make_call("decode", others[:1]))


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
