"""A policy excuses one thing. The wrong backends here are planted; the libraries are real."""

import json
import os
import random
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import real_vocabularies

from foreign_hosts import host
from running import findings_of, planted, tokfuzz, tokfuzz_json
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.compare.verdict import baseline, verdicts_by_experiment
from tokfuzz.model.case import Call, make_call
from tokfuzz.model.outcome import Failure
from tokfuzz.model.results import pack, unpack
from tokfuzz.output.suites import parity
from tokfuzz.output.suites.suite import Fixture, Suite
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.workflows.export_references import answer_with_leeway

UNKNOWN = 4_000_000
HELLO = [*b"Hello"]  # in the built-in tokenizer, a byte's id is its value
WITH_UNKNOWN = Call("decode", [*HELLO, UNKNOWN, *b" you"])
WITH_INVALID = Call("decode", [*HELLO, 0xFF, 0xFF, *b"!"])
WITH_TAIL = Call("decode_stream", [*HELLO, 0xE4])
WITH_SURROGATE = Call("encode", "Hello \ud800 you")
ERROR = Failure("error", "ValueError: planted")


@pytest.fixture(scope="module")
def tiktoken(builtin):
    with host("tiktoken", builtin) as running:
        yield running


@pytest.fixture(scope="module")
def judged(builtin, tiktoken):
    """The verdict on a backend that is the reference, except for the answers given for some payloads."""
    tokens = TokenTable(builtin)

    def judge(call, answer, others=()):
        def backend(calls):
            planted = [(call, answer), *others]
            honest = tiktoken.run(list(map(baseline, calls)))
            return [next((a for p, a in planted if p == c), h) for c, h in zip(calls, honest, strict=True)]

        expected = tiktoken.run([baseline(call)])
        return verdicts_by_experiment([call], expected, [answer], backend, tiktoken.run, tokens)[0]

    return judge


def alone(answer):
    return (Call("decode", [UNKNOWN]), answer)


@pytest.mark.parametrize(
    ("call", "answer", "others", "policy"),
    [
        (WITH_UNKNOWN, "Hello you", [alone("")], "unknown ids"),
        (WITH_UNKNOWN, "Hello<unk> you", [alone("<unk>")], "unknown ids"),
        (WITH_UNKNOWN, "Hello ⁇  you", [alone(" ⁇ ")], "unknown ids"),
        (WITH_INVALID, "Hello!", [], "invalid UTF-8"),
        (WITH_INVALID, "Hello\ufffd!", [], "invalid UTF-8"),
        (WITH_INVALID, ERROR, [], "invalid UTF-8"),
        (WITH_TAIL, "Hello", [], "a stream's tail"),
        (WITH_TAIL, ERROR, [(Call("decode", WITH_TAIL.payload), ERROR)], "invalid UTF-8"),
        (WITH_SURROGATE, ERROR, [], "lone surrogates"),
    ],
)
def test_honest_choices_are_policy(judged, call, answer, others, policy):
    assert judged(call, answer, others)[:2] == ("policy", policy)


@pytest.mark.parametrize(
    ("call", "answer", "others", "kind"),
    [
        (WITH_UNKNOWN, "", [alone("")], "text"),
        (WITH_UNKNOWN, "Hello", [alone("")], "text"),
        (WITH_UNKNOWN, "Helloyou", [alone("")], "text"),
        (WITH_UNKNOWN, "GARBAGE", [alone("GARBAGE")], "text"),
        (WITH_UNKNOWN, "Hello<unk><unk> you", [alone("<unk>")], "text"),
        (WITH_INVALID, "GARBAGE", [], "text"),
        (WITH_INVALID, "Hello\ufffd\ufffd", [], "text"),
        (WITH_INVALID, "Hello" + "\ufffd" * 9 + "!", [], "text"),
        (WITH_INVALID, ERROR, [(Call("decode", [*b"Hello!"]), ERROR)], "error"),
        (WITH_TAIL, "", [], "text"),
        (WITH_TAIL, "Hell", [], "text"),
        (WITH_TAIL, ERROR, [], "error"),
        (WITH_SURROGATE, pack(HELLO), [], "ids"),
        (WITH_SURROGATE, ERROR, [(Call("encode", "Hello  you"), pack([1]))], "ids"),
    ],
)
def test_a_policy_excuses_nothing_else(judged, call, answer, others, kind):
    assert judged(call, answer, others)[:2] == ("diverged", kind)


def test_a_surrogate_may_be_dropped_or_replaced(judged, tiktoken):
    for ids in tiktoken.run([Call("encode", "Hello  you"), Call("encode", "Hello ? you")]):
        assert judged(WITH_SURROGATE, ids).result == "policy"


def test_an_experiment_without_an_answer_excuses_nothing(judged):
    away = (Call("decode", [*b"Hello!"]), Failure("unavailable", "the server is away (HTTP 503)"))
    verdict = judged(WITH_INVALID, ERROR, [away])
    assert (verdict.result, verdict.reason) == ("not_tested", "the server is away")


def test_a_reference_that_refuses_every_conversation_excuses_none(builtin):
    chat, tokens = Call("chat", [{"role": "tool", "content": "a"}]), TokenTable(builtin)
    results = [
        verdicts_by_experiment([chat], [ERROR], [pack([1])], None, lambda _, a=plain: [a], tokens)[0].result
        for plain in (pack([1]), ERROR)
    ]
    assert results == ["policy", "not_tested"]


def test_a_reserved_id_and_an_image_pad_excuse_only_themselves(kimi):
    tokens = TokenTable(kimi)
    slot = next(m for m in kimi.markers if m.reserved and not m.special)
    pad = next(m for m in kimi.markers if m.text == "<|media_pad|>")
    with host("kimi", kimi) as reference:

        def result(call, answer, backend=reference.run):
            expected = reference.run([call])
            return verdicts_by_experiment([call], expected, [answer], backend, reference.run, tokens)[
                0
            ].result

        hello = unpack(reference.run([Call("encode", "Hello")])[0])
        skipping = make_call("decode", [*hello, slot.id], skip_special_tokens=True)
        assert [result(skipping, a) for a in ("Hello", "", ERROR)] == ["policy", "diverged", "diverged"]

        chat = Call("chat", [{"role": "user", "content": pad.text}])
        prompt = tokens.join(unpack(reference.run([chat])[0])).decode()
        (anchored,) = reference.run([Call("encode", prompt)])
        assert result(chat, anchored) == "policy"
        assert result(chat, anchored, lambda calls: [pack([1])] * len(calls)) == "diverged"


def flawed_calls(tokenizer, count):
    tokens, draw = TokenTable(tokenizer), random.Random(1)
    partial = [token for token in range(len(tokens)) if tokens.id_class(token) == "partial"]
    letters = [token for token in range(len(tokens)) if len(tokens.bytes_of(token)) == 1]
    pools = [
        range(len(tokens)),
        partial or letters,
        letters,
        [UNKNOWN],
        [m.id for m in tokenizer.markers] or letters,
    ]
    for _ in range(count):
        ids = [draw.choice(draw.choice(pools)) for _ in range(draw.randint(1, 6))]
        yield make_call(
            draw.choice(["decode", "decode_stream"]), ids, skip_special_tokens=draw.random() < 0.3
        )


@pytest.mark.parametrize(
    ("name", "spec"), [("builtin", "tokenizers"), ("builtin", "fastokens"), ("gpt2", "tokenizers")]
)
def test_real_libraries_keep_their_policies(request, name, spec):
    tokenizer = request.getfixturevalue(name)
    with Bench(make_lineup(tokenizer, [spec])) as bench:
        verdicts = Judge(bench, spec, "reference").verdicts([(c,) for c in flawed_calls(tokenizer, 1500)])
    assert {verdict.result for verdict in verdicts} == {"agreed", "policy"}


@pytest.mark.integration
def test_a_stream_may_not_raise_on_ids_that_its_library_decodes(tmp_path):
    """tokenizers' "Invalid prefix encountered", on Mistral 7B's vocabulary with its byte fallback."""
    model = Path(real_vocabularies.source_of("mistral-v3")).with_name("tokenizer.model.v1")
    (tmp_path / "tokenizer.json").write_text(json.dumps(byte_fallback_document(model)))
    tokenizer = load_tokenizer(str(tmp_path))
    with ExitStack() as stack:
        backend, oracle = (stack.enter_context(host("tokenizers", tokenizer)) for _ in range(2))
        calls = [Call("decode_stream", [68, 131, 28708]), Call("decode_stream", [68, 231])]
        outcomes = oracle.run(list(map(baseline, calls))), backend.run(calls)
        raises, holds_back = verdicts_by_experiment(
            calls, *outcomes, backend.run, oracle.run, TokenTable(tokenizer)
        )
    assert raises[:2] == ("diverged", "error")
    assert "Invalid prefix" in raises.actual.message
    assert holds_back.result == "policy"


def byte_fallback_document(model):
    """The model's pieces with the decoder of its `tokenizer.json`. Decoding needs no merges."""
    import sentencepiece

    processor = sentencepiece.SentencePieceProcessor(model_file=str(model))
    vocab = {processor.id_to_piece(token): token for token in range(len(processor))}
    decoders = [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ]
    return {
        "added_tokens": [],
        "decoder": {"type": "Sequence", "decoders": decoders},
        "model": {"type": "BPE", "vocab": vocab, "merges": [], "byte_fallback": True},
    }


PLANTED = """
class Planted:
    def encode(self, text):
        return [1]

    def decode(self, ids):
        if max(ids) > 255:
            return {unknown}
        return {invalid} if 255 in ids else bytes(ids).decode()

    def decode_stream(self, ids):
        return {tail} if ids[-1] == 0xE4 else [bytes(ids).decode()]


def load(path):
    return Planted()
"""


@pytest.mark.integration
def test_an_exported_suite_follows_the_same_rule(builtin, tiktoken, tmp_path):
    calls, tokens = [WITH_UNKNOWN, WITH_INVALID, WITH_TAIL, Call("decode", HELLO)], TokenTable(builtin)
    answers = [answer_with_leeway(c, *tiktoken.run([baseline(c)]), tiktoken, tokens) for c in calls]
    fixtures = [Fixture(f"case_{i}", (calls[i],), answers=(answer,)) for i, answer in enumerate(answers)]
    for name, content in parity.write([Suite("builtin", builtin, fixtures)]).files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.read_bytes() if isinstance(content, Path) else content)

    def summary(**answers):
        (tmp_path / "planted.py").write_text(PLANTED.format(**answers))
        settings = {"PARITY_BACKEND": "./planted.py", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | settings, capture_output=True, text=True
        )
        return done.stdout.splitlines()[-1]

    skips = "bytes(i for i in ids if i < 256).decode()"
    assert summary(unknown=skips, invalid='"Hello!"', tail='["Hello"]').startswith("1 passed, 3 skipped")
    assert summary(unknown='""', invalid='"GARBAGE"', tail="[]").startswith("3 failed, 1 passed")


LOSES_TEXT = """

class LosesText(Faithful):
    def decode(self, ids, skip_special_tokens):
        known = [token for token in ids if token < {size}]
        return super().decode(known, skip_special_tokens) if known == ids or MENDED else ""


MENDED = False
load = LosesText
"""


@pytest.mark.integration
def test_such_a_finding_is_mended_once_only_the_policy_is_left(builtin, tmp_path):
    backend = Path(planted(tmp_path, "Faithful"))
    backend.write_text(backend.read_text() + LOSES_TEXT.format(size=builtin.size))
    (finding, *_) = findings_of(tmp_path, str(backend), engines=["hypothesis"])
    assert (finding.kind, finding.actual) == ("text", "")
    about = (finding.id, "-b", backend, "--dir", tmp_path)
    assert tokfuzz("repro", *about, "--out", tmp_path / "repro").returncode == 0

    def results():
        script = [sys.executable, "-B", tmp_path / "repro" / "repro.py", backend]
        said = subprocess.run(script, capture_output=True, text=True).stdout.splitlines()[-1]
        return tokfuzz_json("replay", *about)[1]["findings"][0]["result"], said

    assert results() == ("reproduced", "The bug is there.")
    backend.write_text(backend.read_text().replace("MENDED = False", "MENDED = True"))
    assert results() == ("agrees", "The bug is fixed.")
