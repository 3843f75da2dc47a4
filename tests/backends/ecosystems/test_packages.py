"""Real crates and npm packages."""

import pytest

from foreign_hosts import ask, assert_agrees, host
from tokfuzz.backends import registry
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.errors import LoadError, TokfuzzError
from tokfuzz.model.outcome import unpack

integration, heavy = pytest.mark.integration, pytest.mark.heavy


@pytest.mark.parametrize(
    ("spec", "vocabulary", "reference"),
    [
        pytest.param("crate:riptoken@0.3.0", "kimi", "tiktoken", marks=integration),
        pytest.param("crate:tiktoken-rs@0.12.1", "kimi", "tiktoken", marks=integration),
        pytest.param("npm:js-tiktoken@1.0.21", "llama3", "tiktoken", marks=integration),
        pytest.param("npm:@huggingface/tokenizers@0.2.0", "gpt2", "tokenizers", marks=integration),
        pytest.param("crate:fastokens@0.2.1", "llama3", "tokenizers", marks=heavy),
        pytest.param("crate:fastokens@0.3.6", "llama3", "tokenizers", marks=heavy),
        pytest.param("crate:tokenizers@0.23.2", "bert", "tokenizers", marks=heavy),
        pytest.param("crate:llm-tokenizer@1.10.0", "smollm2", "tokenizers", marks=heavy),
    ],
)
def test_everyday_calls_agree(spec, vocabulary, reference, request):
    tokenizer = request.getfixturevalue(vocabulary)
    with host(spec, tokenizer) as running:
        assert running.version == spec.rpartition("@")[2]
        assert_agrees(running, reference, tokenizer)


@integration
def test_riptoken_shows_long_piece_and_tiktoken_rs_does_not(kimi):
    with host("crate:riptoken@0.3.0", kimi) as bad, host("crate:tiktoken-rs@0.12.1", kimi) as good:
        assert unpack(ask(bad, "encode", " " * 1000)) == unpack(ask(good, "encode", " " * 1000))[::-1]
        assert [len(unpack(ask(one, "encode", " " * 5000 + "\n"))) for one in (bad, good)] == [22, 21]
        panic = ask(good, "encode_ordinary", " " * 1_000_000)
        assert panic.kind == "crash"
        assert panic.message.startswith("panicked at tiktoken-rs-0.12.1/src")


@integration
@pytest.mark.parametrize("library", ["crate:riptoken", "npm:js-tiktoken"])
def test_an_unknown_release_names_the_newest(library):
    newest = registry.releases_of(library)[-1]
    with pytest.raises(TokfuzzError, match=f"no release 99.0.0; the newest is {newest}"):
        resolve_backend(f"{library}@99.0.0")


@integration
def test_js_tiktoken_refuses_a_pattern_that_javascript_lacks(kimi):
    with pytest.raises(LoadError, match="no equivalent in JavaScript"):
        host("npm:js-tiktoken@1.0.21", kimi).ready()


@heavy
def test_fastokens_keeps_its_split_cache_between_calls(llama3):
    with host("crate:fastokens@0.2.1", llama3) as warm, host("tiktoken", llama3) as reference:
        expected = ask(reference, "encode", "a" * 4094 + "  ")
        assert ask(warm, "encode", "a" * 4094 + "  ") == expected
        ask(warm, "encode", "b" * 5000)
        ask(warm, "encode", "a" * 4094 + "  x")
        assert ask(warm, "encode", "a" * 4094 + "  ") != expected


@heavy
@pytest.mark.parametrize(("version", "flat"), [("1.6.0", True), ("1.10.0", False)])
def test_llm_tokenizer_shows_flat_prompt_in_early_releases(version, flat, kimi):
    plain, marked = ([{"role": "user", "content": text}] for text in ("Hi", "<|open|>"))
    image = [{"role": "user", "content": [{"type": "image", "width": 8, "height": 8, "pads": 1}]}]
    with host(f"crate:llm-tokenizer@{version}", kimi) as running, host("kimi", kimi) as reference:
        assert len(unpack(ask(running, "chat", plain))) == 89
        assert ask(running, "chat", plain) == ask(reference, "chat", plain)
        assert (ask(running, "chat", marked) != ask(reference, "chat", marked)) == flat
        assert ask(running, "chat", image).kind == "unsupported"
