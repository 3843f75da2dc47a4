"""Specs that name a server's release or the user's build. Nothing here installs or starts a server."""

import sys

import pytest

from tokfuzz.backends import registry
from tokfuzz.backends.ecosystems.server.owned.program import ServerProgram
from tokfuzz.errors import TokfuzzError


@pytest.mark.parametrize("spec", ["vllm:0.35.0", "vllm:v0.35.0", "vllm==0.35.0", "vllm:latest"])
def test_a_stored_release_is_trusted_and_pinned(spec):
    assert registry.is_release_of(spec, "vllm")
    assert registry.pinned_spec(spec, "0.34.0") == "vllm:0.34.0"


@pytest.mark.parametrize(
    "spec", ["vllm:http://127.0.0.1:1", "vllm@./vllm-rs", "vllm:0.35.0,args=--dtype auto"]
)
def test_a_stored_address_build_or_argument_must_be_named_again(spec):
    assert registry.needs_naming(spec)
    assert registry.pinned_spec(spec, "0.35.0") == spec


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("vllm:newest", "URL.*or a release, as in vllm:latest"),
        ("vllm:127.0.0.1", "needs an http or https URL"),
        ("sglang:1.0.1", "needs an http or https URL.*8000$"),
        ("vllm@0.35.0", "not an executable file.*vllm:RELEASE"),
        ("vllm:0.1.4", "too old"),
        ("smg:1.13.0,rate=3", "has no option 'rate'"),
        ("smg:1.13.0,concurrency=0", "concurrency must be a whole number from 1 to 64"),
        ("smg:1.13.0,args='a", "no closing quotation"),
        ("smg:1.13.0,args=--prometheus-host=localhost", "tokfuzz chooses where the server listens"),
        ("smg:1.13.0,args=--port 1", "tokfuzz chooses where the server listens"),
    ],
)
def test_a_wrong_spec_is_refused_before_anything_is_installed(spec, message):
    with pytest.raises(TokfuzzError, match=message):
        registry.resolve_backend(spec, progress=pytest.fail)


def test_without_a_conda_client_the_message_names_them(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("TOKFUZZ_CACHE", str(tmp_path))
    with pytest.raises(TokfuzzError, match="needs micromamba, mamba or conda"):
        registry.resolve_backend("llamacpp:b9222")
    assert not next(one for one in registry.listings() if one.name == "llamacpp:RELEASE").has_tools


@pytest.mark.usefixtures("capfd")
def test_a_server_that_others_could_reach_is_stopped(monkeypatch):
    """The listener is made up: the program only sleeps."""
    monkeypatch.setattr(ServerProgram, "_listeners", lambda _: [("0.0.0.0", 1)])
    program = ServerProgram([sys.executable, "-c", "import time; time.sleep(60)"], {}, None)
    with pytest.raises(ConnectionError, match=r"listened on 0\.0\.0\.0"):
        program.start(pytest.fail)
    assert program.death(0) == "SIGKILL"


@pytest.mark.usefixtures("capfd")
def test_a_server_that_stays_up_without_its_tokenizer_is_not_waited_for():
    program = ServerProgram(
        ["sh", "-c", "echo 'ERROR no tokenizer: bad file' >&2; sleep 60"], {}, "no tokenizer"
    )
    with pytest.raises(ConnectionError, match="cannot load the tokenizer: no tokenizer: bad file"):
        program.start(pytest.fail)
