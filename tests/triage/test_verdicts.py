import pytest

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.compare.verdict import reference_failure, verdict_of
from tokfuzz.model.case import Call
from tokfuzz.model.outcome import Failure
from tokfuzz.model.results import pack
from tokfuzz.triage.explain import describe_chat

ERROR, PANIC = Failure("error", "ValueError: no"), Failure("crash", "PanicException: no")
TEXT, SURROGATE = Call("encode", "a"), Call("encode", "\ud800")
UNKNOWN, STREAM = Call("decode", [10**6]), Call("decode_stream", [64, 127])


@pytest.mark.parametrize(
    ("call", "expected", "actual", "result", "strict"),
    [
        (TEXT, pack([1]), pack([2]), "diverged", "diverged"),
        (TEXT, pack([1]), 1, "agreed", "agreed"),
        (TEXT, ERROR, Failure("error", "KeyError: other"), "agreed", "agreed"),
        (TEXT, PANIC, pack([1]), "not_tested", "not_tested"),
        (TEXT, ERROR, pack([1]), "not_tested", "not_tested"),
        (TEXT, pack([1]), Failure("unavailable", "429"), "not_tested", "not_tested"),
        (TEXT, pack([1]), Failure("unsupported", ""), "unsupported", "unsupported"),
        (SURROGATE, pack([1]), ERROR, "policy", "diverged"),
        (SURROGATE, pack([1]), PANIC, "diverged", "diverged"),
        (UNKNOWN, "", ERROR, "policy", "diverged"),
        (UNKNOWN, ERROR, PANIC, "diverged", "diverged"),
        (STREAM, "a\ufffd", "a", "policy", "diverged"),
        (STREAM, "a\ufffd", "b", "diverged", "diverged"),
    ],
)
def test_verdicts(gpt2, call, expected, actual, result, strict):
    tokens = TokenTable(gpt2)
    assert [verdict_of(call, expected, actual, tokens, s).result for s in (False, True)] == [result, strict]


def test_a_reference_is_blamed_only_on_valid_input(gpt2):
    tokens = TokenTable(gpt2)
    kinds = [reference_failure(*pair, tokens) for pair in ((TEXT, ERROR), (UNKNOWN, ERROR), (UNKNOWN, PANIC))]
    assert kinds == ["error", None, "crash"]


PROMPT = [50256, *range(300, 320)]


@pytest.mark.parametrize(
    ("actual", "hint"),
    [
        ([50256, *PROMPT], "is doubled, which suggests BOS handling"),
        (PROMPT[1:], "is missing, which suggests BOS handling"),
        (PROMPT[:-3], "the generation prompt"),
        (PROMPT[:5] + PROMPT[11:], "A block of 6 tokens is missing at token 5"),
        (list(range(900, 925)), "other tokenizer files"),
    ],
)
def test_a_chat_diff_says_what_it_suggests(gpt2, actual, hint):
    assert hint in describe_chat(PROMPT, actual, TokenTable(gpt2))
