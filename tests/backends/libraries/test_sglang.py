"""`sglang:URL` against the HTTP server of SGLang 1.0.1, run without its engine: recorded replies, and the server."""

import json
from dataclasses import replace
from functools import partial

import pytest

import other_servers
from compared_server import AWKWARD, HI, compared, encodes, recorded_and_live, said
from foreign_hosts import host
from tokfuzz.backends.libraries.sglang.adapter import Api
from tokfuzz.model.case import make_call
from tokfuzz.model.results import unpack


@recorded_and_live(pytest.mark.heavy)
def sglang(request, smollm2):
    start = partial(other_servers.sglang, smollm2)
    with compared(request, "sglang-smollm2", start, smollm2, "sglang:{}/v1") as server:
        yield server


def test_the_version_is_read_under_either_name(sglang, monkeypatch):
    assert sglang.judge.host.version == "1.0.1"
    monkeypatch.setattr(sglang.server, "hidden", ("/server_info",))
    with host(f"sglang:{sglang.server.url}", sglang.tokenizer) as early:
        assert early.version == "1.0.1"


def test_prompts_share_a_request(sglang):
    assert sglang.results(*encodes("", "\x04", AWKWARD, "a<|im_end|>b")) == ["agreed"] * 4
    assert len(sglang.server.seen) == 1


def test_decoding_agrees_and_an_unknown_id_is_refused_by_design(sglang):
    calls = [make_call("decode", [1, 300], skip_special_tokens=skip) for skip in (False, True)]
    calls += [make_call("decode", []), make_call("decode", [300, 49152])]
    assert sglang.results(*calls) == ["agreed"] * 3 + ["unsupported"]


def test_a_chat_agrees_unless_the_server_would_rewrite_it(sglang):
    chats = [[HI[0] | {"name": "a"}], [*HI, {"role": "assistant", "content": "a"}]]
    results = sglang.results(said(AWKWARD), *(make_call("chat", messages) for messages in chats))
    assert results == ["agreed", "unsupported", "unsupported"]


def test_curl_alone_gives_the_same_answers(sglang, tmp_path):
    for call in (*encodes(AWKWARD), said(AWKWARD)):
        assert sglang.by_curl(call, tmp_path) == unpack(sglang.expected(call))


@pytest.mark.parametrize(
    ("name", "architecture"),
    [
        ("config.json", "DeepseekV4ForCausalLM"),
        ("config.json", "Inkling2ForConditionalGeneration"),
        ("tekken.json", ""),
    ],
)
def test_a_chat_that_sglang_renders_with_its_own_code_is_unsupported(name, architecture, builtin, tmp_path):
    described = replace(builtin, folder=tmp_path, origin=tmp_path, chat_template="any").for_host()
    (tmp_path / "config.json").write_text('{"architectures": ["DeepseekV3ForCausalLM"]}')
    assert Api(described).request_for(said("Hi")).body["messages"] == HI
    (tmp_path / name).write_text(json.dumps({"architectures": [architecture]}))
    with pytest.raises(NotImplementedError, match="without the model's template"):
        Api(described).request_for(said("Hi"))
