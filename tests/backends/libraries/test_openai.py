"""`openai:URL` against `transformers serve` 5.27.1: its recorded replies, and the server itself."""

import json

import pytest

import other_servers
from compared_server import AWKWARD, HI, compared, encodes, recorded_and_live, said
from foreign_hosts import host
from tokfuzz.model.case import make_call
from tokfuzz.model.results import unpack

CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": {}}}
OPTIONS = f"model={other_servers.SMOLLM2},max_requests=99"


@recorded_and_live(pytest.mark.heavy)
def openai(request, smollm2):
    start, spec = other_servers.transformers_serve, "openai:{}/v1,max_requests=99,timeout=90"
    with compared(request, "transformers-serve-smollm2", start, smollm2, spec) as server:
        yield server


def count(openai, call):
    return len(unpack(openai.expected(call)))


def test_counts_agree_and_each_call_asks_for_one_token_of_the_only_model(openai):
    assert openai.results(*encodes(AWKWARD, "a<|im_end|>b"), said(AWKWARD)) == ["agreed"] * 3
    assert {(body["model"], body["max_tokens"]) for _, body in openai.server.seen} == {
        (other_servers.SMOLLM2, 1)
    }


def test_a_prompt_without_ids_is_unsupported(openai):
    assert openai.results(*encodes("", "\x04")) == ["unsupported"] * 2


@pytest.mark.parametrize("more", [{"name": "a"}, {"reasoning_content": "a"}, {"tool_calls": [CALL]}])
def test_what_servers_drop_is_not_sent(openai, more):
    messages = [*HI, {"role": "assistant", "content": "a", **more}, *HI]
    assert openai.results(make_call("chat", messages)) == ["unsupported"]
    assert not openai.server.seen


@pytest.mark.parametrize(("base", "routes"), [("/proxy", "/proxy/v1"), ("/v1beta/openai", "/v1beta/openai")])
def test_routes_are_found_below_any_base_url(openai, base, routes, monkeypatch, tmp_path):
    """The real server's routes are moved, as a proxy would move them."""
    call, answer = said("Hi"), openai.server.answer
    expected = count(openai, call)

    def moved(method, path, content):
        route = path.removeprefix(routes)
        return (
            answer(method, f"/v1{route}", content) if route in ("/models", "/chat/completions") else (404, "")
        )

    monkeypatch.setattr(openai.server, "answer", moved)
    with host(f"openai:{openai.server.url}{base},{OPTIONS}", openai.tokenizer) as running:
        assert running.run([call]) == [openai.by_curl(call, tmp_path, running)] == [expected]


def test_a_server_that_asks_for_max_completion_tokens_gets_it_from_then_on(openai, monkeypatch, tmp_path):
    """The refusal is planted. The replies to the new name are the real server's."""
    call, answer = said("Hi"), openai.server.answer
    expected = count(openai, call)
    refusal = json.dumps({"error": {"message": "planted: use 'max_completion_tokens' instead"}})

    def choosy(method, path, content):
        return (400, refusal) if b'"max_tokens"' in content else answer(method, path, content)

    monkeypatch.setattr(openai.server, "answer", choosy)
    with host(f"openai:{openai.server.url},{OPTIONS}", openai.tokenizer) as running:
        openai.server.seen.clear()
        assert running.run([call, call]) == [expected] * 2
        assert [body.get("max_completion_tokens") for _, body in openai.server.seen if body] == [None, 1, 1]
        assert openai.by_curl(call, tmp_path, running) == expected
