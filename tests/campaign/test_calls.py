"""Campaigns on pairs, truncation, positions, counts, batch decoding and lookups. Every bug here is planted."""

import subprocess
import sys
from functools import cache
from pathlib import Path
from types import MethodType

import pytest
import real_vocabularies
import tokenizers
from uv import find_uv_bin

from running import findings_of, tokfuzz, tokfuzz_json
from tokfuzz.backends.ecosystems.user.adapter import UserAdapter
from tokfuzz.backends.host.dispatch import handlers_for
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.compare.spans import span_fault
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.compare.verdict import verdict_of
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call, make_call
from tokfuzz.model.case_json import call_to_json, case_from_json
from tokfuzz.model.display import call_source
from tokfuzz.model.outcome import Failure
from tokfuzz.model.results import OFFSETS, TOKEN_IDS

BERT = real_vocabularies.source_of("bert")


def backend_of(folder, name):
    faithful = Path(real_vocabularies.__file__).with_name("faithful_wrapper.py").read_text()
    bugs = Path(__file__).parents[1].joinpath("planted_calls.py").read_text()
    path = folder / "mine.py"
    path.write_text(f"{faithful}\n{bugs.replace('from faithful_wrapper import', '#')}\nload = {name}\n")
    return str(path)


def heavy(*values):
    return pytest.param(*values, marks=pytest.mark.heavy)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.integration)


@pytest.mark.parametrize(
    ("bug", "family", "minimal", "title"),
    [
        slow(
            "IgnoresTheSide",
            "inputs",
            "max_length=1, truncation_side='left')",
            "truncation_side=left for ordinary text",
        ),
        slow("SecondTextHasTypeZero", "inputs", "output='type_ids')", "values of type_ids differ"),
        heavy("AttendsToPadding", "inputs", '("", pad_to=1, ', "with pad_to for ordinary text"),
        heavy("DropsAnEmptyPair", "inputs", '("", "", ', "an empty text as the second of a pair"),
        slow("CountsLineBreaks", "whitespace", 'count_tokens("\\n")', "the token count differs"),
        slow("LineBreaksAreWords", "whitespace", 'encode_word_ids("\\n")', "word ids differ"),
        slow("BatchDropsEmptyLists", "decode_batch", "decode_batch([[]])", "a batch with an empty list"),
        heavy("BatchAlwaysSkips", "decode_batch", "decode_batch([[", "a batch with special ids"),
        slow("LookupMissesMarkers", "token_lookups", 'token_to_id("[PAD]")', "ids differ in token_to_id"),
        slow("UnknownIdsWrap", "id_lookups", "id_to_token([30522])", "ids outside the vocabulary"),
        slow("SizeIsLastId", "everyday", "vocab_size()", "in vocab_size for this tokenizer"),
        slow(
            "StreamForgetsThePrompt",
            "stream",
            "([1037], prompt_ids=[1037])",
            "with prompt_ids for ordinary ids",
        ),
    ],
)
def test_a_bug_is_found_shrunk_and_listed_once(tmp_path, bug, family, minimal, title):
    settings = {"tokenizer": BERT, "families": [family]}
    (finding,) = findings_of(tmp_path, backend_of(tmp_path, bug), **settings)
    assert minimal in call_source(finding.case[-1])
    assert title in finding.title
    # A second campaign must take every divergence for that one.
    again = findings_of(tmp_path, finding.backend, wanted=2, time=1, seed=2, **settings)
    assert [each.title for each in again] == [finding.title]
    if bug not in ("SecondTextHasTypeZero", "BatchDropsEmptyLists"):
        return  # These two have the payloads and results that no other test of repros and exports has.

    done = tokfuzz("repro", finding.id, "--trust-stored", "--dir", tmp_path, "--out", tmp_path / "out")
    assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr

    # The exported suite must pass on the reference.
    suite = tmp_path / "suite"
    assert (
        tokfuzz(
            "export", "--format", "parity", "--trust-stored", "--dir", tmp_path, "--out", suite
        ).returncode
        == 0
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-rs"], cwd=suite, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


def verdicts(tokenizer, backend, check, *calls):
    with Bench(make_lineup(tokenizer, [backend])) as bench:
        return [Judge(bench, backend, check).verdict((call,))[:2] for call in calls]


def test_a_part_is_compared_and_refused_arguments_are_no_finding(tmp_path, bert):
    def call(*texts, **options):
        return make_call("encode_inputs", list(texts), **options)

    text = "one two three four"
    assert verdicts(
        bert,
        backend_of(tmp_path, "OnlyTruncates"),
        "reference",
        call(text, max_length=2),
        call(text, text),
        call(text, pad_to=9),
    ) == [("agreed", ""), ("unsupported", ""), ("unsupported", "")]
    # tokenizers raises an error for the first, and panics for the second.
    refused = (
        call(text, max_length=2, truncation_strategy="only_second"),
        call(text, max_length=2, stride=2, overflow=True),
    )
    for spec, check in [(backend_of(tmp_path, "Faithful"), "reference"), ("tokenizers", "survives")]:
        assert "diverged" not in dict(verdicts(bert, spec, check, *refused))


@pytest.mark.parametrize("refusal", [Failure("error", "too short"), Failure("crash", "`stride` is too long")])
@pytest.mark.parametrize(
    ("actual", "result"),
    [
        (b"", "policy"),
        (Failure("timeout", "no answer"), "diverged"),
        (Failure("unsupported", "stride"), "unsupported"),
        (Failure("unavailable", "lost"), "not_tested"),
    ],
)
def test_refused_arguments_excuse_neither_a_hang_nor_a_call_that_was_not_made(gpt2, refusal, actual, result):
    call = make_call("encode_inputs", ["a b c"], max_length=2, stride=2)
    assert verdict_of(call, refusal, actual, TokenTable(gpt2), strict=False).result == result


def test_offsets_are_checked_without_a_reference(tmp_path, bert):
    calls = [Call("encode_offsets", text) for text in ("naïve  Ǆ 😀 [SEP]x", "plain words")]
    assert verdicts(bert, backend_of(tmp_path, "Faithful"), "spans", *calls) == [("agreed", "")] * 2
    assert verdicts(bert, backend_of(tmp_path, "OffsetsInBytes"), "spans", *calls) == [
        ("diverged", "span_range"),
        ("agreed", ""),
    ]


@pytest.mark.parametrize(
    ("spans", "kind"),
    [
        ([[0, 1], [1, 3]], None),
        ([[0, 1], [2, 3]], None),
        ([[0, 1]], "span_count"),
        ([[0, 1], [1, 4]], "span_range"),
        ([[1, 3], [0, 1]], "span_order"),
        ([[0, 1], [1, 2]], "span_text"),
        ([[0, 3], [1, 3]], "span_text"),
    ],
)
def test_each_rule_for_offsets(gpt2, spans, kind):
    assert span_fault(Call("encode_offsets", "a b"), OFFSETS.pack(spans), [64, 275], TokenTable(gpt2)) == kind


def test_a_library_s_own_methods_are_not_taken_for_an_adapter_s(gpt2):
    """An adapter that was written before these calls may pass unknown names on to a library."""

    class Forwards:
        def __init__(self, path):
            self.inner = tokenizers.Tokenizer.from_file(gpt2.for_host()["json_file"])

        def __getattr__(self, name):
            return getattr(self.inner, name)

        def count_tokens(self, text):
            return 7

    handlers = handlers_for(UserAdapter(Forwards, gpt2.for_host(), ""))
    assert handlers["count_tokens"]("a", {}) == 7
    assert not handlers.keys() & {"decode_batch", "token_to_id", "id_to_token"}


def test_an_adapter_s_methods_may_be_cached_static_or_compiled(gpt2):
    class Compiled:
        """As in pybind11, this gives a bound method that has no Python code."""

        def __get__(self, instance, owner):
            return MethodType(len, instance)

        __call__ = len

    class Decorated:
        vocab_size = Compiled()

        def __init__(self, path):
            self.encode = list

        @cache  # noqa: B019
        def token_to_id(self, token):
            return 5

        @staticmethod
        def count_tokens(text):
            return 7

    handlers = handlers_for(UserAdapter(Decorated, gpt2.for_host(), ""))
    assert handlers["token_to_id"]("a", {}) == TOKEN_IDS.pack([5])
    assert handlers["count_tokens"]("a", {}) == 7
    assert "vocab_size" not in handlers


def test_a_pair_may_be_written_as_encode():
    data = {"op": "encode", "text": "a", "pair": "", "max_length": 4}
    (call,) = case_from_json({"calls": [data]})
    assert call == Call("encode_inputs", ["a", ""], {"max_length": 4})
    assert call_to_json(call) == data | {"op": "encode_inputs"}
    with pytest.raises(TokfuzzError, match=r"truncation_side is .lfet.; did you mean left"):
        case_from_json({"calls": [data | {"truncation_side": "lfet"}]})


@pytest.mark.integration
@pytest.mark.parametrize(
    ("name", "backend", "family", "shown"),
    [
        ("mistral-7b-json", None, "decode", "Invalid prefix"),
        ("bert", "tokenizers==0.23.1", "inputs", "expected"),
    ],
)
def test_a_real_bug_is_found_and_its_repro_runs_alone(tmp_path, name, backend, family, shown):
    """The first is in the reference's own stream, and the second loses overflowing windows."""
    options = [
        *["-b", backend] * bool(backend),
        "--family",
        family,
        "--workers",
        1,
        "--seed",
        1,
        "--dir",
        tmp_path,
    ]
    _, report = tokfuzz_json("run", real_vocabularies.source_of(name), *options, "--stop-on-finding")
    finding = report["findings"][0]
    assert finding["title"].startswith("tokenizers: ")
    assert tokfuzz("repro", finding["id"], "--dir", tmp_path, "--out", tmp_path / "out").returncode == 0
    done = subprocess.run(
        [find_uv_bin(), "run", "-q", "repro.py"], cwd=tmp_path / "out", capture_output=True, text=True
    )
    assert (done.returncode, shown in done.stdout) == (1, True), done.stderr
