"""`llamacpp:URL` against llama-server 9222 with SmolLM2: its recorded replies, and the server itself."""

import pytest
from gguf_files import cached_gguf

from compared_server import AWKWARD, compared, encodes, recorded_and_live, said
from tokfuzz.backends.process import served
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.model.case import make_call
from tokfuzz.model.results import unpack
from tokfuzz.tokenizer.load import load_tokenizer


def start():
    return served(resolve_backend("llamacpp:9222"), load_tokenizer(str(cached_gguf("smollm2", "smollm"))))


@recorded_and_live(pytest.mark.heavy)
def llama(request, smollm2):
    with compared(request, "llama-server-smollm2", start, smollm2, "llamacpp:{}") as server:
        yield server


def test_every_operation_agrees(llama):
    assert llama.judge.host.version == "b1-3c585b3"
    calls = [*encodes("", AWKWARD, "a<|im_end|>b"), make_call("encode_ordinary", "a<|im_end|>b")]
    assert llama.results(*calls, make_call("decode", [1, 300]), said(AWKWARD)) == ["agreed"] * 6


def test_skipping_and_an_unknown_id_are_not_sent(llama):
    calls = [make_call("decode", [1], skip_special_tokens=True), make_call("decode", [49152])]
    assert llama.results(*calls) == ["unsupported"] * 2
    assert not llama.server.seen


def test_curl_alone_renders_a_chat_and_tokenizes_it(llama, tmp_path):
    assert llama.by_curl(said(AWKWARD), tmp_path) == unpack(llama.expected(said(AWKWARD)))
