import pytest

from tokfuzz.backends import registry
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.errors import TokfuzzError


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("crate:serde@1.0.0", "no adapter for the crate"),
        ('crate:riptoken@0.3.0"', "not an exact version"),
        ("crate:riptoken@0.3.0", "needs cargo"),
        ("crate:tokenizers@0.20.0", "cannot drive 0.20.0"),
        ("crate:riptoken@0.3.0,fast=1", "no option 'fast'"),
        ("npm:js-tiktoken@file:../x", "not an exact version"),
        ("npm:js-tiktoken", "needs node"),
        ("go:github.com/sugarme/tokenizer@v0.3.0", "needs go, which is not on PATH"),
        ("go:github.com/sugarme/tokenizer@master", "not an exact version"),
        ("go:example.com/mine@v1.0.0", "no adapter for the Go module"),
        ("maven:com.knuddels:jtokkit", "needs java, which is not on PATH; install a JDK"),
        ("maven:com.knuddels:jtokkit@[1.0,)", "not an exact version"),
        ("maven:jtokkit", "no adapter for the Maven artifact"),
        ("maven:ai.djl.huggingface:tokenizers@0.15.0", "cannot drive 0.15.0"),
        ("cmd:no-such-program", "not an executable file"),
        ("smg:127.0.0.1", "needs an http or https URL"),
        ("smg:http://127.0.0.1:1,rate=nan", "rate must be a number"),
        ("vllm:http://me:secret@127.0.0.1:1", "no credentials"),
        ("openai:http://127.0.0.1:1", "max_requests="),
    ],
)
def test_a_bad_spec_or_a_missing_tool_gets_one_message(spec, message, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("TOKFUZZ_CACHE", str(tmp_path))
    with pytest.raises(TokfuzzError, match=message) as raised:
        resolve_backend(spec)
    assert "secret" not in str(raised.value)


def test_a_failed_build_names_its_cause_and_its_log(tmp_path, monkeypatch):
    planted = tmp_path / "cargo"
    planted.write_text("#!/bin/sh\necho 'error: linker `cc` not found' >&2\nexit 101\n")
    planted.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("TOKFUZZ_CACHE", str(tmp_path))
    with pytest.raises(TokfuzzError, match=r"could not build .*linker `cc` not found .*build\.log"):
        resolve_backend("crate:riptoken@0.3.0")


def test_a_scoped_package_keeps_its_name():
    assert (
        registry.pinned_spec("npm:@huggingface/tokenizers@0.1.0", "0.2.0")
        == "npm:@huggingface/tokenizers@0.2.0"
    )


@pytest.mark.parametrize(
    ("spec", "what"), [("smg:http://127.0.0.1:1", "a running server"), ("cmd:./mine", "a command")]
)
def test_a_server_or_a_command_cannot_be_bisected(spec, what):
    with pytest.raises(TokfuzzError, match=f"^{what} has no published releases.*tokfuzz replay -b"):
        registry.releases_of(spec)
