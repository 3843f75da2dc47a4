"""Starts a backend from its spec, for the tests of crates, npm packages, servers and commands."""

import socket

from tokfuzz.backends.client import Host
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.model.case import make_call

TEXTS = ["", "Hello, world!", "it's 12345\r\n", "中文 🙂 é\u2028x", 'a\0"\\']


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def host(spec, tokenizer):
    return Host(resolve_backend(spec), tokenizer)


def ask(running, op, payload, **options):
    return running.run([make_call(op, payload, **options)])[0]


def everyday_calls(tokenizer, operations, without=""):
    texts = [*TEXTS, f"a{tokenizer.markers[0].text}b"]
    texts = ["".join(character for character in text if character not in without) for text in texts]
    ids = [300, tokenizer.markers[0].id, 301]
    calls = [make_call(op, text) for op in ("encode", "encode_ordinary", "encode_offsets") for text in texts]
    calls += [make_call("decode", ids), make_call("decode", ids, skip_special_tokens=True)]
    calls += [make_call("decode_stream", [300, 301]), make_call("encode_batch", texts)]
    return [call for call in calls if call.op in operations]


def assert_agrees(running, reference, tokenizer, without=""):
    with host(reference, tokenizer) as expected:
        calls = everyday_calls(tokenizer, running.operations & expected.operations, without)
        pairs = zip(running.run(calls), expected.run(calls), strict=True)
    compared = [pair for pair in pairs if getattr(pair[0], "kind", None) != "unsupported"]
    assert len(compared) > len(TEXTS)
    assert [ours for ours, _ in compared] == [theirs for _, theirs in compared]
