"""A snippet must give what the library's adapter gives, for every operation that the adapter has."""

import json
import subprocess

import pytest

from tokfuzz.backends.catalogue import libraries_in
from tokfuzz.backends.client import Host
from tokfuzz.backends.ecosystems.literals import python, value_of
from tokfuzz.backends.ecosystems.pypi.repro import Caller
from tokfuzz.backends.ecosystems.pypi.snippets import SNIPPETS
from tokfuzz.backends.ecosystems.repro import Example, VersionedBackend
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.model.case import make_call
from tokfuzz.model.outcome import Failure
from tokfuzz.model.verdict import Verdict
from tokfuzz.output.repro import harness, tokenizer_code


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.heavy)


def calls_on(tokenizer):
    marker = next(marker for marker in tokenizer.markers if marker.special)
    text, ids = f"It's {marker.text} 12", [300, marker.id, 301]
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes"}]
    return [
        *(make_call("encode", t, add_special_tokens=add) for t in (text, "a b") for add in (False, True)),
        *(make_call(op, text) for op in ("encode_ordinary", "encode_offsets")),
        *(make_call(op, ["a b", "c"]) for op in ("encode_batch", "encode_threads")),
        make_call("encode_segments", [{"text": text, "allow_special": on} for on in (True, False)]),
        *(
            make_call(op, ids, skip_special_tokens=s)
            for op in ("decode", "decode_stream")
            for s in (False, True)
        ),
        make_call("decode", [tokenizer.markers[-1].id]),
        make_call("chat", messages),
        make_call("chat", messages, add_generation_prompt=False, continue_final_message=True),
    ]


def test_every_library_has_a_snippet():
    assert {
        library.module for library in libraries_in("pypi").values() if not library.builtin
    } <= SNIPPETS.keys()


@pytest.mark.parametrize(
    ("spec", "vocabulary"),
    [
        *((spec, "builtin") for spec in ("tiktoken", "riptoken", "tokenizers", "fastokens")),
        *(slow(spec, "smollm2") for spec in ("jinja2", "minijinja", "transformers", "transformers==4.44.2")),
        *(slow(spec, "gpt2") for spec in ("kitoken", "tokie", "tokie==0.0.5", "gigatoken", "iree-tokenizer")),
        *(slow(spec, "builtin") for spec in ("riptoken==0.1.0", "fastokens==0.1.2", "splintr-rs")),
        *(slow(spec, "gpt2") for spec in ("tokenizers==1.0.0", "tokenizers==0.21.0", "splintr-rs")),
        slow("tokenizers,convert=transformers", "builtin"),
        slow("sentencepiece", "t5"),
        *(slow(spec, "xlmr_model") for spec in ("sentencepiece", "kitoken")),
        slow("transformers", "whisper"),
        slow("mistral-common", "tekken"),
    ],
)
def test_a_snippet_makes_the_adapters_calls(request, spec, vocabulary):
    tokenizer, backend = request.getfixturevalue(vocabulary), resolve_backend(spec)
    host = Host(backend, tokenizer)
    try:
        host.ready()
        chat_only = libraries_in("pypi")[backend.library].chat_only
        calls = [
            c for c in calls_on(tokenizer) if c.op in host.operations and (c.op == "chat" or not chat_only)
        ]
        answers = [
            pair for pair in zip(calls, host.run(calls), strict=True) if not isinstance(pair[1], Failure)
        ]
    finally:
        host.close()
    caller = Caller(
        SNIPPETS[backend.adapter](VersionedBackend(backend, host.version), tokenizer), "tokenizer", tokenizer
    )
    results = ", ".join(caller.expression(call, python(call.payload)) for call, _ in answers)
    body = "\n".join([*caller.setup(), f"print(json.dumps([{results}]))"])
    example = Example(tokenizer, tuple(calls), Verdict("agreed"), frozenset())
    provision = tokenizer_code.outside_code(example, tokenizer, set(tokenizer_code.VARIABLES.findall(body)))
    arguments = f"arguments = argparse.Namespace(tokenizer={str(tokenizer.folder)!r})"
    source = "\n".join([*harness.MODULES.values(), caller.snippet.imports, arguments, provision, body])
    done = subprocess.run([backend.python, "-"], input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert answers
    assert json.loads(done.stdout) == [value_of(outcome, call.op) for call, outcome in answers]
