"""What a GGUF's spec means, and which llama.cpp it gets. No llama.cpp runs here."""

import gguf_files
import pytest

from tokfuzz.backends import registry
from tokfuzz.backends.ecosystems.gguf import builds
from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.workflows.stored import Consent


@pytest.fixture
def on_path(builtin, tmp_path, monkeypatch):
    """A folder laid out like a release of llama.cpp, with empty files, as the only one on PATH."""
    for name in ("llama-server", "libllama.so.0.0.7001"):
        (tmp_path / name).touch(0o755)
    (tmp_path / "libllama.so").symlink_to("libllama.so.0.0.7001")
    gguf_files.write_gguf(tmp_path / "m.gguf", builtin, "gpt-2")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("spec", ["m.gguf", "m.gguf,release=7001", "llama.cpp@.,files=m.gguf"])
def test_an_installed_build_is_used(spec, on_path):
    backend = registry.resolve_backend(spec)
    assert backend.options == {"library": str(on_path / "libllama.so.0.0.7001"), "version": "7001"}
    assert (backend.library, backend.files) == ("llama.cpp", "m.gguf")


def test_a_cluster_worker_needs_no_file(on_path):
    assert registry.resolve_backend("elsewhere.gguf", has_snapshots=True).files == "elsewhere.gguf"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("missing.gguf", "no GGUF file at"),
        ("m.gguf,relase=1", "did you mean release"),
        ("m.gguf,release=latest", "release= takes one version"),
        ("./mine.py,release=1", "release= takes one version"),
        ("m.gguf,files=m.gguf", "takes no files="),
        ("m.gguf,release=1", "needs micromamba, mamba or conda"),
        ("llama.cpp@/nowhere", "no libllama in /nowhere"),
    ],
)
def test_a_bad_spec_gets_a_message(spec, message, on_path):
    with pytest.raises(TokfuzzError, match=message):
        registry.resolve_backend(spec)


@pytest.mark.parametrize(
    ("spec", "pinned", "public", "naming"),
    [
        ("/models/m.gguf", "/models/m.gguf,release=9", "m.gguf", True),
        ("m.gguf,release=1,name=q4", "m.gguf,release=9,name=q4", "m.gguf", True),
        ("llama.cpp", "llama.cpp==9", "llama.cpp", False),
        ("llama.cpp@./build", "llama.cpp@./build", "llama.cpp", True),
    ],
)
def test_a_spec_is_pinned_and_made_public(spec, pinned, public, naming):
    assert (registry.pinned_spec(spec, "9"), registry.public_name(spec)) == (pinned, public)
    assert registry.needs_naming(spec) == naming


def test_naming_a_file_allows_every_release_on_that_file_alone():
    consent = Consent(["m.gguf"])
    consent.require("m.gguf,release=8646")
    consent.require("./m.gguf,release=8646")
    with pytest.raises(TokfuzzError, match="only if you name it"):
        consent.require("other.gguf,release=8646")


def test_llama_cpp_is_the_reference_for_a_gguf(on_path):
    tokenizer, backend = load_tokenizer("m.gguf"), registry.resolve_backend("tiktoken")
    assert registry.default_reference(tokenizer, backend, "encode") == "llama.cpp"
    assert registry.default_reference(tokenizer, backend, "encode_offsets") is None


def test_compiling_is_announced_before_it_starts(tmp_path, monkeypatch):
    def stop(message):
        raise TokfuzzError(message)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("TOKFUZZ_CACHE", str(tmp_path))
    with pytest.raises(TokfuzzError, match=r"Compiling llama\.cpp .* several minutes"):
        builds.obtain(None, stop)
