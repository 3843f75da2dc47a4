"""Each known bug shows through its adapter on the bad release, and not on the fixed one."""

import json

import pytest

from tokfuzz.backends.client import Host
from tokfuzz.backends.conformance import check_conformance
from tokfuzz.backends.registry import default_reference, releases_of, resolve_backend
from tokfuzz.errors import LoadError, TokfuzzError
from tokfuzz.model.case import Call
from tokfuzz.model.outcome import Failure
from tokfuzz.tokenizer.load import load_tokenizer

pytestmark = pytest.mark.integration


def edited(tokenizer, folder, edit):
    document = json.loads((tokenizer.folder / tokenizer.json_file).read_text())
    edit(document)
    (folder / "tokenizer.json").write_text(json.dumps(document))
    return load_tokenizer(str(folder))


@pytest.fixture(scope="module")
def typed(gpt2, tmp_path_factory):
    return edited(gpt2, tmp_path_factory.mktemp("typed"), lambda d: d["model"].update(type="BPE"))


@pytest.fixture(scope="module")
def stripping(typed, tmp_path_factory):
    return edited(
        typed, tmp_path_factory.mktemp("lstrip"), lambda d: d["added_tokens"][0].update(lstrip=True)
    )


def agrees(spec, tokenizer, calls):
    backend = resolve_backend(spec)
    reference = resolve_backend(default_reference(tokenizer, backend, "encode"))
    whole = [call._replace(op=call.op.removesuffix("_stream")) for call in calls]
    with Host(backend, tokenizer) as host, Host(reference, tokenizer) as oracle:
        outcomes = host.run(calls)
        assert not any(isinstance(o, Failure) and o.kind == "unsupported" for o in outcomes)
        return outcomes == oracle.run(whole)


def encode(*texts):
    return [Call("encode", text) for text in texts]


def bug(name, library, bad, fixed, vocabulary, calls, *marks):
    return pytest.param(library, bad, fixed, vocabulary, calls, id=name, marks=marks)


SLOW = pytest.mark.heavy
PREFIX = "a" * 4094
BUGS = [
    bug("split-cache", "fastokens", "0.3.2", "0.3.3", "llama3", encode(PREFIX + "  x", PREFIX + "  ")),
    bug("contraction-case", "fastokens", "0.3.2", "0.3.3", "typed", encode("'Sh")),
    bug("lstrip", "fastokens", "0.3.0", "0.3.1", "stripping", encode(" <|endoftext|>")),
    bug("unknown-id", "fastokens", "0.1.2", "0.2.0", "typed", [Call("decode", [50257])]),
    bug("stream-panic", "tokenizers", "0.21.0", "0.21.1", "gpt2", [Call("decode_stream", [64] * 10)]),
    bug("wide-space", "tokie", "0.0.5", "0.0.6", "gpt2", encode("\u3000")),
    bug("cleanup", "transformers", "4.44.2", "4.45.2", "gpt2", [Call("decode", [764])], SLOW),
    bug("dropped-digits", "transformers", "5.27.1", "5.0.0", "smollm2", encode("  1"), SLOW),
]


@pytest.mark.parametrize(("library", "bad", "fixed", "vocabulary", "calls"), BUGS)
def test_a_known_bug_shows_only_on_the_bad_release(request, library, bad, fixed, vocabulary, calls):
    tokenizer = request.getfixturevalue(vocabulary)
    assert not agrees(f"{library}=={bad}", tokenizer, calls)
    assert agrees(f"{library}=={fixed}", tokenizer, calls)


def test_an_abort_in_kitoken_is_an_outcome(t5):
    with Host(resolve_backend("kitoken==0.11.1"), t5) as host:
        aborted, after = host.run(encode("\U0002fa2f", "a"))
    assert aborted.kind == "crash"
    assert isinstance(after, bytes)


@pytest.mark.parametrize(
    ("spec", "vocabulary"),
    [
        ("tokenizers==0.19.1", "bert"),
        ("tokenizers==1.0.0", "bert"),
        ("tokenizers==1.0.0", "builtin"),
        ("fastokens==0.1.1", "typed"),
        ("kitoken==0.11.1", "smollm2"),
        ("tokie==0.1.4", "bert"),
        ("splintr-rs==0.22.0", "builtin"),
        ("splintr-rs==0.22.0", "bert"),
        ("gigatoken==0.10.0", "builtin"),
        ("iree-tokenizer==0.3.0", "smollm2"),
        ("mistral-common==1.13.1", "tekken"),
        pytest.param("transformers==4.28.1", "bert", marks=SLOW),
    ],
)
def test_a_library_in_its_own_environment_conforms(request, spec, vocabulary):
    tokenizer = request.getfixturevalue(vocabulary)
    reference = resolve_backend("tiktoken" if tokenizer.rank_file else "tokenizers")
    with Host(resolve_backend(spec), tokenizer) as host, Host(reference, tokenizer) as oracle:
        results = check_conformance(host, oracle, tokenizer)
        assert host.version == spec.partition("==")[2]
    # This release counts a marker twice if the vocabulary holds it too.
    real_bugs = ["vocab_size"] if spec == "fastokens==0.1.1" else []
    assert [result.name for result in results if result.status == "failed"] == real_bugs
    assert {"encode", "decode"} <= {result.name for result in results if result.status == "passed"}


def test_old_fastokens_explains_a_missing_model_type(gpt2):
    with pytest.raises(LoadError, match='no "type" in its "model"'):
        Host(resolve_backend("fastokens==0.3.2"), gpt2).ready()


def test_releases_come_oldest_first():
    releases = releases_of("tokenizers==0.21.0")
    assert releases.index("0.19.1") < releases.index("0.21.0") < releases.index("1.0.0")
    assert not any("rc" in release for release in releases)


def test_an_unknown_version_is_one_line():
    with pytest.raises(TokfuzzError, match=r"^cannot install fastokens==0\.0\.99: .*no such version$"):
        resolve_backend("fastokens==0.0.99")


def checkout_of_planted_library(folder, token):
    """A planted stand-in for a maintainer's working copy."""
    folder.mkdir(exist_ok=True)
    (folder / "pyproject.toml").write_text('[project]\nname = "riptoken"\nversion = "9.9"\n')
    (folder / "riptoken.py").write_text(
        "class CoreBPE:\n"
        "    def __init__(self, *arguments): pass\n"
        f"    def encode(self, *arguments): return [{token}]\n"
        "    encode_ordinary = encode\n"
    )
    return f"riptoken@{folder}"


def test_a_checkout_is_rebuilt_only_when_it_changes(builtin, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKFUZZ_CACHE", str(tmp_path / "cache"))
    for token in (7, 11):
        spec, builds = checkout_of_planted_library(tmp_path / "checkout", token), []
        backend = resolve_backend(spec, progress=builds.append)
        assert resolve_backend(spec, progress=builds.append) == backend
        assert len(builds) == 1
        with Host(backend, builtin) as host:
            assert host.run(encode("a")) == [token.to_bytes(4, "little")]


def test_a_failed_build_names_its_cause(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKFUZZ_CACHE", str(tmp_path / "cache"))
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "setup.py").write_text("raise SystemExit('no linker here')")
    with pytest.raises(TokfuzzError, match=r"^cannot install riptoken.*no linker here") as caught:
        resolve_backend(f"riptoken@{tmp_path / 'broken'}")
    assert "\n" not in str(caught.value)
