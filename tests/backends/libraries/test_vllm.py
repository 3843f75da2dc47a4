"""`vllm:URL` against both frontends of vLLM 0.35.0: their recorded replies, and the servers themselves."""

import json
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from foreign_hosts import ask, host
from recorded_server import live, recorded
from tokfuzz.backends.ecosystems.repro import Example, ReproRequest
from tokfuzz.backends.ecosystems.server.repro import curl_command
from tokfuzz.backends.libraries.vllm.adapter import Api
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.content_forms import CONTENT_FORM
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.errors import LoadError
from tokfuzz.model.case import make_call
from tokfuzz.model.results import unpack
from tokfuzz.model.verdict import Verdict
from vllm_servers import PARTS_TEMPLATE, python_frontend, rust_frontend

HI = [{"role": "user", "content": "Hi"}]
TOOLS = [
    {"type": "function", "function": {"name": "f", "description": "é", "parameters": {"type": "object"}}}
]
CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": {"x": 1.5}}}
TOOL_ROUND = [
    *HI,
    {"role": "assistant", "content": "", "reasoning_content": "Hm", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "ok"},
]
TWO_PARTS = [{"role": "user", "content": [{"type": "text", "text": text} for text in "ab"]}]
EMOJI = [10813, 243, 220]
"""The three ids of one character in SmolLM2."""


def recorded_and_live(mark):
    return pytest.fixture(scope="module", params=["recorded", pytest.param("live", marks=mark)])


def compared(request, name, start, tokenizer):
    start = partial(start, tokenizer)
    with (
        live(start) if request.param == "live" else recorded(name, start) as server,
        Bench(make_lineup(tokenizer, [f"vllm:{server.url}"])) as bench,
    ):
        judge = Judge(bench, f"vllm:{server.url}", "reference")
        yield SimpleNamespace(server=server, tokenizer=tokenizer, judge=judge, host=judge.host, bench=bench)


@recorded_and_live(pytest.mark.integration)
def rust(request, kimi):
    yield from compared(request, "vllm-rust-kimi-k3", rust_frontend, kimi)


@recorded_and_live(pytest.mark.heavy)
def python(request, smollm2):
    yield from compared(request, "vllm-python-smollm2", python_frontend, smollm2)


@recorded_and_live(pytest.mark.heavy)
def parts(request, smollm2):
    tokenizer = replace(smollm2, chat_template=PARTS_TEMPLATE)
    yield from compared(request, "vllm-python-parts", python_frontend, tokenizer)


def results(vllm, *calls):
    vllm.server.seen.clear()
    return [verdict.result for verdict in vllm.judge.verdicts([(call,) for call in calls])]


def encodes(*texts):
    return [make_call("encode", text) for text in texts]


def by_curl(vllm, running, call, tmp_path):
    """What the repro's script and driver make of the call."""
    example = Example(vllm.tokenizer, (call,), Verdict("diverged", "ids"), frozenset())
    asked = ReproRequest(running.backend, running.version, "a title", "reference", example, False, 60)
    repro = curl_command(asked)
    (tmp_path / "repro.sh").write_text(repro.files["repro.sh"])
    names = {"json": json, "subprocess": subprocess, "Path": Path, "__file__": str(tmp_path / "repro.py")}
    names["arguments"] = SimpleNamespace(url=vllm.server.url)
    exec(repro.driver, names)
    return names["actual"]


def test_the_rust_frontend_is_recognised(rust):
    assert rust.host.version == "Rust frontend (render routes)"
    assert {"encode", "chat"} <= rust.host.operations
    assert not {"decode", "decode_stream", "prompt_ids"} & rust.host.operations


def test_prompts_share_a_request_and_the_long_piece_bug_shows(rust):
    calls = encodes("Hello", "中文 é", "a<|open|>b", "a" * 499, "a" * 500)
    assert results(rust, *calls) == ["agreed"] * 4 + ["diverged"]
    assert len(rust.server.seen) == 1


def test_what_the_server_refuses_by_design_is_unsupported_and_spares_its_list(rust):
    calls = encodes("a", "", "b", "\x01" * 1100, "\ud800", "c")
    assert results(rust, *calls) == [
        "agreed",
        "unsupported",
        "agreed",
        "unsupported",
        "unsupported",
        "agreed",
    ]


def test_kimi_k3_chats_agree_with_tools_reasoning_and_effort(rust):
    calls = [make_call("chat", TOOL_ROUND, tools=TOOLS), make_call("chat", TWO_PARTS)]
    for arguments in ({}, {"thinking_effort": "low"}, {"thinking": False, "thinking_effort": "high"}):
        calls.append(make_call("chat", HI, chat_template_kwargs=arguments))
    assert results(rust, *calls) == ["agreed"] * 5


def test_curl_alone_shows_the_long_piece_bug(rust, tmp_path):
    (call,) = encodes("a" * 500)
    assert by_curl(rust, rust.host, call, tmp_path) == unpack(rust.judge.verdict((call,)).expected)[::-1]


def test_the_rust_frontend_names_a_wrong_model(rust):
    with pytest.raises(LoadError, match="serves no model 'other'"):
        host(f"vllm:{rust.server.url},model=other", rust.tokenizer).ready()


def test_the_python_frontend_names_a_wrong_model(python):
    with pytest.raises(LoadError, match="serves no model 'other'"):
        host(f"vllm:{python.server.url},model=other", python.tokenizer).ready()


def test_the_python_frontend_offers_every_route(python):
    assert python.host.version == "0.35.0 (/tokenize and render routes)"
    assert {"decode", "decode_stream", "prompt_ids"} <= python.bench.operations()
    calls = [*encodes("", "it's 12", "1" * 1100), make_call("decode", [1, 300]), make_call("chat", HI)]
    assert results(python, *calls) == ["agreed"] * 5


def test_a_prompt_without_ids_is_traced_within_its_list(python):
    assert results(python, *encodes("a", "b", "\x04", "c")) == ["agreed", "agreed", "unsupported", "agreed"]


def test_a_stream_goes_chunk_by_chunk_after_its_prompt(python, tmp_path):
    call = make_call("decode_stream", [*EMOJI, 1, 300], prompt_ids=[1, *EMOJI], skip_special_tokens=True)
    assert results(python, call) == ["agreed"]
    bodies = [body for _, body in python.server.seen]
    assert [body["generate_chunk"]["choices"][0]["token_ids"] for body in bodies] == [[i] for i in call.ids]
    assert bodies[0]["prompt_token_ids"] == [1, *EMOJI]
    assert by_curl(python, python.host, call, tmp_path) == python.judge.verdict((call,)).expected


def test_a_prompt_that_ends_inside_a_character_is_not_compared(python):
    assert results(python, make_call("decode_stream", EMOJI[1:], prompt_ids=EMOJI[:1])) == ["not_tested"]


def test_parts_are_joined_for_a_template_that_takes_strings(python):
    verdict = python.judge.verdict((make_call("chat", TWO_PARTS),))
    assert (verdict.result, verdict.kind) == ("policy", CONTENT_FORM)


def test_strings_are_wrapped_for_a_template_that_loops(parts):
    calls = [make_call("chat", HI), make_call("chat", TOOL_ROUND, tools=TOOLS), make_call("chat", TWO_PARTS)]
    assert results(parts, *calls) == ["policy", "policy", "agreed"]


def test_without_the_render_routes_tokenize_gets_the_reasoning(parts, tmp_path, monkeypatch):
    call = make_call("chat", TOOL_ROUND)
    rendered = parts.host.run([call])[0]
    monkeypatch.setattr(parts.server, "hidden", ("render",))
    with host(f"vllm:{parts.server.url}", parts.tokenizer) as running:
        assert running.version == "0.35.0 (/tokenize)"
        assert "decode_stream" not in running.operations
        assert ask(running, "chat", TOOL_ROUND) == rendered
        assert by_curl(parts, running, call, tmp_path) == unpack(rendered)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("config.json", '{"model_type": "gpt_oss"}'),
        ("config.json", '{"model_type": "deepseek_v32"}'),
        ("config.json", '{"model_type": "deepseek_v4"}'),
        ("tekken.json", ""),
        ("tokenizer.model.v3", ""),
    ],
)
def test_a_chat_that_vllm_renders_with_its_own_code_is_unsupported(name, content, builtin, tmp_path):
    described = replace(builtin, folder=tmp_path, origin=tmp_path, chat_template="any").for_host()
    (tmp_path / "config.json").write_text('{"model_type": "deepseek_v3"}')

    def request():
        api = Api(described)
        api.recall("0.35.0 (/tokenize)")
        return api.request_for(make_call("chat", HI))

    assert request().body["messages"] == HI
    (tmp_path / name).write_text(content)
    with pytest.raises(NotImplementedError, match="without the model's template"):
        request()
