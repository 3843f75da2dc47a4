"""Inputs that look unlike each other, but have one cause, give one finding with a true title. The bugs are planted."""

import pytest
import real_vocabularies

from tokfuzz.model.case import make_call
from tokfuzz.model.verdict import Verdict
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.triage.explain import votes
from tokfuzz.triage.triage import Explained
from triaging import FAITHFUL, bench_of, explains, triaged

WITH = """
class load(OnTokenizers):
    def __init__(self, path):
        super().__init__(load_tokenizer(path))
    def encode(self, text, add_special_tokens=False):
        ids = list(super().encode(text, add_special_tokens))
        {encode}
        return ids
    def decode(self, ids, skip_special_tokens=False):
        text = super().decode(ids, skip_special_tokens)
        {decode}
        return text
"""


TILDE = 28845
"""Mistral's id of "~"."""


def planted(encode="pass", decode="pass"):
    return FAITHFUL + WITH.format(encode=encode, decode=decode)


@pytest.fixture(scope="module")
def mistral():
    return load_tokenizer(real_vocabularies.source_of("mistral-7b-json"))


@pytest.mark.integration
def test_characters_without_a_token_are_one_cause(tmp_path, mistral):
    source = planted("if any(3 <= i < 259 for i in ids) or '中' * 2 in text: raise ValueError('planted')")
    with bench_of(mistral, tmp_path, source) as bench:
        finding = triaged(bench, make_call("encode", "\u0903"))
        assert "for a character without a token" in finding.title
        for text in ("\x00", "a\u2029", "\u05ef", "\U00010000"):
            assert explains(bench, finding, make_call("encode", text))
        assert not explains(bench, finding, make_call("encode", "中中"))


@pytest.mark.integration
def test_lost_spaces_between_words_are_not_called_a_repeated_id(tmp_path, mistral):
    loses_spaces = "text = text.replace(' ', '')"
    with bench_of(mistral, tmp_path, planted(decode=loses_spaces)) as bench:
        finding = triaged(bench, make_call("decode", [264, 264]))
        assert "the same id" not in finding.title
        assert explains(bench, finding, make_call("decode", [272, 5255]))
    with bench_of(mistral, tmp_path, planted(decode=f"{loses_spaces}.replace('~', '')")) as bench:
        assert not explains(bench, finding, make_call("decode", [264, TILDE]))


def test_a_known_bug_beside_an_excused_id_is_not_blamed_on_that_id(tmp_path, bert):
    source = planted(decode="if not text or max(ids) >= 30522: raise ValueError('planted')")
    with bench_of(bert, tmp_path, source) as bench:
        empty = triaged(bench, make_call("decode", []))
        assert triaged(bench, make_call("decode", [30522]), empty) == Explained(empty.id)


def test_a_bug_on_any_text_is_not_narrowed_to_the_empty_one_by_a_second_bug(tmp_path, bert):
    source = planted(
        "if text.isspace(): raise ValueError('planted')\n        ids = ids[: len(ids) - add_special_tokens]"
    )
    with bench_of(bert, tmp_path, source) as bench:
        finding = triaged(bench, make_call("encode", "Hello", add_special_tokens=True))
        assert finding.title.endswith("nearly any text")
        assert finding.reach.level == "ordinary"


def test_backends_that_are_right_on_a_batch_do_not_side_with_the_wrong_one():
    verdict = Verdict("diverged", "text", "right", "wrong")
    assert votes({"a": "right", "b": "wrong"}, "mine", "mine", verdict) == "Right: a. With mine: b."
