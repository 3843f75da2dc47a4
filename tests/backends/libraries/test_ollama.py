"""`ollama:URL` against Ollama 0.24.0: its recorded replies, and the server itself."""

from dataclasses import replace

import pytest

import other_servers
from compared_server import AWKWARD, HI, compared, encodes, recorded_and_live, said
from foreign_hosts import ask, host
from tokfuzz.backends.libraries.ollama.adapter import Api
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.errors import LoadError, TokfuzzError
from tokfuzz.model.case import make_call
from tokfuzz.model.results import unpack


@recorded_and_live(pytest.mark.heavy)
def ollama(request, smollm2):
    spec = "ollama:{},model=m,max_requests=99"
    with compared(request, "ollama-smollm2", other_servers.ollama, smollm2, spec) as server:
        yield server


def test_ids_and_text_are_compared(ollama):
    assert ollama.judge.host.version == "0.24.0" and not ollama.judge.host.backend.counts_only
    calls = [*encodes(" Hello ", AWKWARD, "a<|im_end|>{{ .Prompt }}"), said(AWKWARD)]
    calls += [make_call("decode", ids) for ids in ([], [1, 300], [10813, 243, 220])]
    assert ollama.results(*calls) == ["agreed"] * 7


def test_a_part_of_a_character_is_no_finding(ollama):
    assert ollama.results(make_call("decode", [300, 10813, 300])) == ["policy"]


def test_a_prompt_without_ids_or_beyond_the_context_is_unsupported(ollama):
    assert ollama.results(*encodes("", "\x04", "1" * 5000)) == ["unsupported"] * 3


def test_what_ollama_rewrites_or_cannot_take_is_not_sent(ollama):
    calls = [
        make_call("chat", HI * 2),
        make_call("chat", [HI[0] | {"name": "a"}]),
        make_call("decode", [49152]),
    ]
    assert ollama.results(*calls) == ["unsupported"] * 3
    assert not ollama.server.seen


def test_the_template_that_ollama_guesses_lacks_the_default_system_prompt(ollama):
    with host(f"ollama:{ollama.server.url},model=guessed,max_requests=2", ollama.tokenizer) as guessed:
        ids, expected = unpack(ask(guessed, "chat", HI)), unpack(ollama.expected(said("Hi")))
    assert 0 < len(ids) < len(expected) and ids == expected[-len(ids) :]


def test_curl_alone_gives_the_same_answers(ollama, tmp_path):
    for call in (*encodes(AWKWARD), said(AWKWARD)):
        assert ollama.by_curl(call, tmp_path) == unpack(ollama.expected(call))
    assert ollama.by_curl(make_call("decode", [1, 300]), tmp_path) == "<|im_start|>om"


@pytest.mark.parametrize(
    ("option", "message"), [("", "name it with model="), (",model=x", "serves no model 'x'")]
)
def test_a_missing_or_wrong_model_is_named(ollama, option, message):
    with pytest.raises(LoadError, match=message):
        host(f"ollama:{ollama.server.url},max_requests=1{option}", ollama.tokenizer).ready()


def test_a_cap_is_required():
    with pytest.raises(TokfuzzError, match="max_requests="):
        resolve_backend("ollama:http://127.0.0.1:1")


def test_the_chat_of_a_model_that_adds_tokens_is_unsupported(bert):
    with pytest.raises(NotImplementedError, match="BOS or EOS"):
        Api(replace(bert, chat_template="any").for_host()).request_for(said("Hi"))
