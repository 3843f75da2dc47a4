"""Real crates and npm packages. Each `library.toml` names the releases that are tested."""

import json
import re
import subprocess
from dataclasses import replace

import pytest
import report_vocabularies

from foreign_hosts import ask, assert_agrees, everyday_calls, host
from tokfuzz.backends import registry
from tokfuzz.backends.ecosystems.packaged.ecosystem import PackagedEcosystem
from tokfuzz.backends.ecosystems.packaged.source import AdapterSource
from tokfuzz.backends.ecosystems.repro import Example, ReproRequest
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.cache import cache_root
from tokfuzz.errors import LoadError, TokfuzzError
from tokfuzz.model.case import make_call
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.results import pack, unpack
from tokfuzz.model.verdict import Verdict
from tokfuzz.tokenizer.formats.ranks import write_ranks
from tokfuzz.tokenizer.load import load_tokenizer

integration, heavy = pytest.mark.integration, pytest.mark.heavy

ECOSYSTEMS = {one.prefix: one for one in registry.ECOSYSTEMS if isinstance(one, PackagedEcosystem)}
LIBRARIES = {
    f"{prefix}:{name}": library
    for prefix, ecosystem in ECOSYSTEMS.items()
    for name, library in ecosystem.libraries.items()
}
MISREAD = {"go:github.com/sugarme/tokenizer": "\0é\u2028"}
"""Characters of the everyday texts that a library gets wrong in every release; see docs/known-bugs.md."""
each_tested_release = pytest.mark.parametrize(
    ("spec", "vocabulary"),
    [
        pytest.param(f"{name}@{version}", vocabulary, marks=heavy if library.slow_build else integration)
        for name, library in LIBRARIES.items()
        for version, vocabulary in library.tested.items()
    ],
)


@pytest.fixture(scope="session")
def cl100k():
    return load_tokenizer(report_vocabularies.source_of("cl100k"))


@pytest.fixture(scope="session")
def r50k():
    return load_tokenizer(report_vocabularies.source_of("r50k"))


@pytest.fixture
def single_bytes(llama3, tmp_path):
    """A rank file without merges, in which each byte is its own id. It loads in no time."""
    write_ranks(tmp_path / "bytes.tiktoken", {bytes([byte]): byte for byte in range(256)})
    return replace(llama3, folder=tmp_path, rank_file="bytes.tiktoken")


def language_of(spec):
    return ECOSYSTEMS[spec.partition(":")[0]].language


def source_of(name, version):
    return AdapterSource(language_of(name).syntax, LIBRARIES[name], version)


@pytest.fixture
def run_repro(tmp_path, monkeypatch):
    """Writes and runs the program for a case. Gives whether its assertion held, and the result that it printed."""
    monkeypatch.setenv("CARGO_TARGET_DIR", str(cache_root() / "crates" / "target"))

    def run(spec, tokenizer, case, expected, actual, check="reference", **fields):
        example = Example(
            tokenizer, tuple(case), Verdict("diverged", "ids", expected, actual), frozenset([0])
        )
        request = ReproRequest(resolve_backend(spec), spec.rpartition("@")[2], "a", check, example, True, 60)
        for name, text in registry.write_repro(replace(request, **fields)).files.items():
            (tmp_path / name).write_text(text)
        subprocess.run(language_of(spec).repro_build, cwd=tmp_path, check=True)
        done = subprocess.run(language_of(spec).repro_run, cwd=tmp_path, stdout=subprocess.PIPE, text=True)
        return done.returncode == 0, json.loads(re.search(r"^result: (.*)", done.stdout, re.MULTILINE)[1])

    return run


@pytest.mark.parametrize("name", LIBRARIES)
def test_every_library_names_a_tested_release_and_asks_only_for_fields_that_exist(name, builtin):
    source = source_of(name, list(LIBRARIES[name].tested)[-1])
    assert source.file_parameter or "builtin_encoding" in source.parameters("load")
    tokenizer_fields = language_of(name).load_fields(builtin.for_host())
    fields = dict.fromkeys(["load", "conditional_operations"], tokenizer_fields)
    fields |= {op: [*one.payload_type.schema, *one.options] for op, one in OPERATIONS.items()}
    for subject, known in fields.items():
        for function in filter(source.__contains__, (subject, f"refuse_{subject}")):
            assert set(source.parameters(function)) <= {"tokenizer", *known}


def test_a_program_gets_only_the_pieces_that_its_calls_need():
    code = source_of("crate:llm-tokenizer", "1.10.0").code_for(["load", "decode_stream"])
    assert re.findall(r"^fn (\w+)", code, re.MULTILINE) == ["load", "decode_stream", "remaining_text"]
    assert re.findall(r"^use .*", code, re.MULTILINE) == ["use llm_tokenizer::sequence::Sequence;"]
    assert "fn read_ranks" in source_of("crate:riptoken", "0.3.0").code_for(["load"])


def test_a_piece_is_chosen_by_release():
    assert "encode_segments" not in source_of("crate:fastokens", "0.3.0")
    assert "encode_segments" in source_of("crate:fastokens", "0.3.1")
    old, new = (source_of("crate:llm-tokenizer", v).code_for(["chat"]) for v in ("1.7.0", "1.8.0"))
    assert "PromptEncoding" in new and "PromptEncoding" not in old
    assert "cfg" not in old + new


@each_tested_release
def test_everyday_calls_agree(spec, vocabulary, request):
    tokenizer = request.getfixturevalue(vocabulary)
    reference = (
        "tiktoken" if tokenizer.rank_file and "ranks" in registry.described_by(spec).formats else "tokenizers"
    )
    with host(spec, tokenizer) as running:
        assert running.version == spec.rpartition("@")[2]
        assert_agrees(running, reference, tokenizer, MISREAD.get(spec.rpartition("@")[0], ""))


@each_tested_release
def test_a_repro_makes_every_call_and_gets_the_hosts_answer(spec, vocabulary, request, run_repro):
    tokenizer = request.getfixturevalue(vocabulary)
    skipping = make_call("decode", [300] * 40 + [tokenizer.markers[0].id, 301], skip_special_tokens=True)
    extra = [
        make_call("encode_segments", [{"text": '"#', "allow_special": True}]),
        make_call("chat", [{"role": "user", "content": '"#'}], tools=[]),
    ]
    with host(spec, tokenizer) as running:
        calls = [*everyday_calls(tokenizer, running.operations), *extra]
        outcomes = zip(calls, running.run(calls), strict=True)
        supported = [call for call, outcome in outcomes if getattr(outcome, "kind", None) != "unsupported"]
        case = [*{call.op: call for call in supported}.values(), skipping]
        answer = running.run(case)[-1]
    assert run_repro(spec, tokenizer, case, answer, answer) == (True, answer)


@pytest.mark.parametrize(
    "spec",
    [
        pytest.param("npm:js-tiktoken@1.0.21", marks=integration),
        pytest.param("crate:riptoken@0.3.0", marks=heavy),
        pytest.param("maven:com.knuddels:jtokkit@1.1.0", marks=heavy),
    ],
)
def test_each_check_of_a_repro_fails_only_on_its_bug(spec, single_bytes, run_repro):
    case, answer, other = [make_call("encode", "\0")], pack([0]), pack([1])
    assert run_repro(spec, single_bytes, case, other, answer) == (False, [0])
    assert run_repro(spec, single_bytes, case, None, answer, "control") == (False, [0])
    assert run_repro(spec, single_bytes, case, None, answer, "survives") == (True, [0])
    assert run_repro(spec, single_bytes, case, "\0", "?", "roundtrip") == (True, "\0")
    assert run_repro(spec, single_bytes, case, other, answer, goes_beyond_a_policy=True) == (False, [0])
    assert run_repro(spec, single_bytes, case, other, pack([2]), goes_beyond_a_policy=True) == (True, [0])
    _, (short, long) = run_repro(
        spec, single_bytes, [make_call("encode", "a b" * 3000)], None, answer, "growth"
    )
    assert short > 0 and long > 0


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
