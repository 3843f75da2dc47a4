"""Whose fault a run reports in copies, counts, lookups and truncation. Every backend file here is planted."""

import textwrap
from dataclasses import replace

import pytest

from tokfuzz.compare.batch import Comparer
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.invariants import Invariants
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.compare.preflight import notices, preflight
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.compare.verdict import reference_failure, verdict_of
from tokfuzz.model.case import Call, make_call
from tokfuzz.model.outcome import Failure

FAITHFUL = """
from pathlib import Path
from tokenizers import Tokenizer

class Faithful:
    def __init__(self, path):
        self.inner = Tokenizer.from_file(str(min(Path(path).rglob("tokenizer.json"))))
    def encode(self, text):
        return self.inner.encode(text, add_special_tokens=False).ids
    def decode(self, ids, skip_special_tokens):
        return self.inner.decode(ids, skip_special_tokens=skip_special_tokens)

class load(Faithful):
"""


def adapter(folder, methods, name="mine"):
    path = folder / f"{name}.py"
    path.write_text(FAITHFUL + textwrap.indent(textwrap.dedent(methods), "    "))
    return str(path)


@pytest.mark.parametrize("role", ["only a reference", "no backend named", "alone"])
def test_a_reference_s_markers_and_auxiliary_calls_count_only_if_it_is_under_test(tmp_path, builtin, role):
    faults = """
        def decode(self, ids, skip_special_tokens): return super().decode(ids, True)
        def decode_batch(self, batch, skip_special_tokens): return []
        def encode_batch(self, texts): return []
        def vocab_size(self): raise RuntimeError("no size")
    """
    reference = adapter(tmp_path, faults, "reference")
    mine = reference if role == "alone" else adapter(tmp_path, "def vocab_size(self): return 1")
    lineup = replace(make_lineup(builtin, [mine], reference), tests_references=role == "no backend named")
    calls = [
        Call("encode", "a"),
        Call("decode_batch", [[70]]),
        Call("encode_batch", ["a"]),
        Call("vocab_size", []),
    ]
    with Bench(lineup) as bench:
        comparer = Comparer(bench)
        found = [*Invariants(bench).broken(comparer.compare(list(zip(calls)), {})), *comparer.mismatches]
    assert {each.backend for each in found} == {reference}
    more = set() if role == "only a reference" else {"encode", "decode_batch", "vocab_size"}
    assert {each.case[-1].op for each in found} == {"encode_batch", *more}


COUNTS_BOS = "def count_tokens(self, text): return 1 + len(self.encode(text))\n"


@pytest.mark.parametrize(
    ("methods", "is_compared"),
    [
        ("def count_tokens(self, messages): return sum(len(m['content']) for m in messages)", False),
        (
            COUNTS_BOS + "def decode_batch(self, batch): return [self.decode(ids, False) for ids in batch]",
            False,
        ),
        ("def count_tokens(self, text): return len(self.encode(text)) + (' ' in text)", True),
        (COUNTS_BOS + "def encode_inputs(self, text): return [self.encode(text)]", True),
    ],
)
def test_a_method_that_may_have_an_operation_s_name_by_chance_gets_a_notice(
    tmp_path, gpt2, methods, is_compared
):
    spec = adapter(tmp_path, methods)
    with Bench(make_lineup(gpt2, [spec])) as bench:
        preflight(bench)
        assert not bench.problems
        assert bool(bench.oracle(spec, "count_tokens")) == is_compared
        assert [op for _, op in bench.doubted] == ["count_tokens"] * (not is_compared)
        assert any("count_tokens is not compared" in notice for notice in notices(bench)) != is_compared


@pytest.mark.parametrize(
    ("texts", "options", "is_valid"),
    [
        (["a"], {"max_length": 32}, True),
        (["a", "b"], {"max_length": 32, "truncation_side": "left"}, True),
        (["a"], {"max_length": 32, "stride": 4, "overflow": True}, True),
        (["a"], {"pad_to": 4}, True),
        (["a"], {"max_length": 1, "add_special_tokens": True}, False),
        (["a"], {"max_length": 32, "stride": 32}, False),
        (["a"], {"max_length": 32, "truncation_strategy": "only_second"}, False),
        (["a", "b"], {"max_length": 32, "truncation_strategy": "only_first"}, False),
    ],
)
def test_raising_on_valid_arguments_is_no_refusal(builtin, texts, options, is_valid):
    call = make_call("encode_inputs", texts, **options)
    kind = reference_failure(call, Failure("error", "no"), TokenTable(builtin))
    assert kind == ("error" if is_valid else None)


@pytest.mark.parametrize(("refusal", "result"), [("error", "diverged"), ("crash", "policy")])
def test_a_crash_on_refused_arguments_is_excused_only_if_the_reference_crashes(builtin, refusal, result):
    call = make_call("encode_inputs", ["a b c"], max_length=2, stride=2)
    outcomes = Failure(refusal, "`stride` is too long"), Failure("crash", "aborted")
    assert verdict_of(call, *outcomes, TokenTable(builtin), strict=False).result == result
