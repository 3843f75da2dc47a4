"""The code that a repro cuts from an adapter must give what the host gives, for every operation."""

import json
import re
import subprocess

import pytest

from tokfuzz.backends.catalogue import libraries_in
from tokfuzz.backends.client import Host
from tokfuzz.backends.ecosystems.literals import python, value_of
from tokfuzz.backends.ecosystems.pypi.repro import AdapterCaller
from tokfuzz.backends.ecosystems.repro import TOKENIZER_VARIABLES, Example, ReproRequest
from tokfuzz.backends.registry import resolve_backend, write_repro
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
        *(
            make_call(op, text, added_tokens=[{"content": "s", "rstrip": True}])
            for op in ("encode_added", "decode_added")
        ),
        make_call("encode_copy", text, copied_by="save"),
        make_call("decode_copy", "a b", copied_by="pickle"),
        make_call("chat", messages),
        make_call("chat", messages, add_generation_prompt=False, continue_final_message=True),
    ]


RELEASES = [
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
    slow("sentencepiece", "xlmr"),
    slow("openai-harmony", "harmony"),
    slow("fastokens,convert=own", "builtin"),
    *(slow("pytorch-tokenizers", name) for name in ("builtin", "gpt2")),
    slow("onnxruntime-extensions", "smollm2"),
    *(slow(spec, "bert") for spec in ("openvino-tokenizers", "onnxruntime-extensions,convert=own")),
    slow("transformers,use_fast=false", "bert"),
]
# A library that the list above does not name is tested too, on the built-in tokenizer.
_LISTED = {getattr(row, "values", row)[0] for row in RELEASES}
RELEASES += [
    slow(name, "builtin")
    for name, one in libraries_in("pypi").items()
    if not one.builtin and name not in _LISTED
]


def request_for(backend, version, tokenizer, calls, **fields):
    example = Example(tokenizer, tuple(calls), Verdict("agreed"), frozenset())
    return ReproRequest(backend, version, "", "reference", example, False, 1, **fields)


@pytest.mark.parametrize(("spec", "vocabulary"), RELEASES)
def test_a_repro_makes_the_adapters_calls(request, spec, vocabulary):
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
    assert answers
    # As in a real script, the subject's code and the reference's share one namespace.
    imports, setup, results = [], [], []
    for as_reference in (False, True):
        asked = request_for(backend, host.version, tokenizer, calls, as_reference=as_reference)
        caller = AdapterCaller(asked)
        results += [caller.expression(call, python(call.payload)) for call, _ in answers]
        own_imports, own_setup = caller.setup()
        imports, setup = imports + own_imports, setup + own_setup
    body = "\n".join([*setup, f"print(json.dumps([{', '.join(results)}]))"])
    assert not re.search(r"IN_HOST|refuse_|NotImplementedError|\bfiles\b|tokfuzz", body + str(imports))
    used = TOKENIZER_VARIABLES.intersection(re.findall(r"\w+", body))
    provision = tokenizer_code.outside_code(asked.example, tokenizer, used)
    arguments = f"arguments = argparse.Namespace(tokenizer={str(tokenizer.folder)!r})"
    source = "\n".join([*harness.MODULES.values(), *imports, arguments, provision, body])
    done = subprocess.run([backend.python, "-"], input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [value_of(outcome, call.op) for call, outcome in answers] * 2


@pytest.mark.parametrize(
    ("spec", "load", "call"),
    [
        ("riptoken", "riptoken.CoreBPE(ranks, specials, pattern)", "encode(text, set(specials))"),
        (
            "tokenizers",
            "tokenizers.Tokenizer.from_file(json_file)",
            "encode(text, add_special_tokens=False).ids",
        ),
    ],
)
def test_a_repro_shows_only_the_calls_that_it_needs(builtin, spec, load, call):
    program = write_repro(request_for(resolve_backend(spec), "1.0", builtin, [make_call("encode", "a")]))
    assert (program.imports, program.setup) == ([f"import {spec}"], [f"tokenizer = {load}"])
    assert program.driver == f"actual = attempt(lambda: tokenizer.{call})"
