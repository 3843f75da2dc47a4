from dataclasses import replace

import pytest

from tokfuzz.model.finding import Explanation, Finding, Harm
from tokfuzz.triage.wrong_pretokenizer import mended_by_same_pre

BLAME = '; tokenizer.ggml.pre is "qwen2", and "llama-bpe" agrees'


def finding(title):
    return Finding("id", "m.gguf", "llama.cpp", "tiktoken", "reference", "ids", title, None, (), (), b"", b"")


def test_cases_that_one_change_of_pre_mends_are_one_finding():
    known = finding(f'm.gguf: ids differ for "11"{BLAME}')
    assert mended_by_same_pre(finding(f'm.gguf: ids differ for "word"{BLAME}'), [known]) is known
    assert mended_by_same_pre(finding('m.gguf: ids differ for "word"'), [known]) is None


@pytest.mark.parametrize(
    "change",
    [
        {"status": "pinned"},
        {"backend": "other.gguf"},
        {"title": "m.gguf: ids differ" + BLAME.replace("llama-bpe", "tekken")},
        {"explanation": Explanation(Harm.OTHER_IDS_ON_EXOTIC_TEXT)},
    ],
)
def test_a_case_does_not_join_a_pin_another_cause_or_a_lesser_harm(change):
    new = finding(f"m.gguf: ids differ{BLAME}")
    assert mended_by_same_pre(new, [replace(new, **change)]) is None
