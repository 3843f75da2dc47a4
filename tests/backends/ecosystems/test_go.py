"""Go modules, from the literals of a repro to a whole campaign on a real library."""

import json
import os
import subprocess

import pytest

from foreign_hosts import ask, host
from running import tokfuzz, tokfuzz_json
from tokfuzz.backends import registry
from tokfuzz.backends.ecosystems.go.adapter import load_fields
from tokfuzz.backends.ecosystems.go.ecosystem import GO, Go
from tokfuzz.backends.ecosystems.go.literals import literal
from tokfuzz.backends.ecosystems.packaged.source import AdapterSource
from tokfuzz.errors import LoadError, TokfuzzError
from tokfuzz.model.case import Call
from tokfuzz.model.outcome import Failure
from tokfuzz.tokenizer.formats.families import CL100K_PATTERN, KIMI_PATTERN

SUGARME, PKOUKK = "go:github.com/sugarme/tokenizer", "go:github.com/pkoukk/tiktoken-go"


def code_for(module, version, *functions):
    return AdapterSource(GO.syntax, Go().libraries[module], version).code_for(functions)


@pytest.mark.parametrize(
    ("field", "value", "source"),
    [
        ("text", '"`\\\n\x7f\u2028🙂', r'"\"`\\\n\u007f\u2028\U0001f642"'),
        ("text", "b" + "a" * 500, '"b" + strings.Repeat("a", 500)'),
        ("pair", None, "(*string)(nil)"),
        ("pair", "", 'pointerTo("")'),
        ("ids", [7] * 500 + [8], "slices.Concat(slices.Repeat([]int{7}, 500), []int{8})"),
        ("batch", [[], [1, 2]], "[][]int{{}, {1, 2}}"),
        ("texts", ["[]int"], '[]string{"[]int"}'),
        ("marker_ids", [["<s>", 1]], 'map[string]int{"<s>": 1}'),
    ],
)
def test_a_value_is_written_as_go(field, value, source):
    assert literal(field, value) == source


@pytest.mark.parametrize("version", ["0.3.0", "0.3.1-0.20251127144829-e3f2a1b4c5d6"])
def test_the_v_of_a_version_is_optional(version):
    assert Go().parse(f"{SUGARME}@v{version}") == Go().parse(f"{SUGARME}@{version}")
    assert registry.is_release_of(f"{SUGARME}@v{version}", SUGARME)


def test_a_program_gets_its_releases_imports_and_the_methods_of_its_types():
    old, new = (code_for("github.com/ollama/ollama", version, "load") for version in ("0.17.4", "0.40.4"))
    assert "mlxrunner" in new and "mlxrunner" not in old and "Only" not in old + new
    assert '"encoding/json"' in old and '"encoding/json"' not in new
    assert "func (noDownload) LoadTiktokenBpe" in code_for(PKOUKK.removeprefix("go:"), "0.1.8", "load")


def test_a_pattern_is_translated_for_regexp2_or_withheld(builtin):
    def fields(pattern):
        return load_fields(builtin.for_host() | {"pattern": pattern})

    assert r"\p{M}-[\p{Han}]]" in fields(KIMI_PATTERN)["regexp2_pattern"]
    assert fields(r"\++")["regexp2_pattern"] == r"\++"
    assert fields("[a-z&&b]")["regexp2_pattern"] == ""
    possessive = fields(CL100K_PATTERN)
    assert (possessive["regexp2_pattern"], possessive["pattern_encoding"]) == ("", "cl100k_base")
    assert possessive["builtin_encoding"] == ""  # the ranks are not OpenAI's


def test_a_failed_build_names_its_cause_and_its_log(tmp_path, monkeypatch):
    planted = tmp_path / "go"
    planted.write_text("#!/bin/sh\n: >go.sum\necho 'go: tokenizer requires go >= 1.99' >&2\nexit 1\n")
    planted.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("TOKFUZZ_CACHE", str(tmp_path / "cache"))
    with pytest.raises(TokfuzzError, match=r"could not build .*requires go >= 1.99 .*build\.log"):
        registry.resolve_backend(f"{SUGARME}@v0.3.0")


@pytest.mark.integration
def test_an_unknown_release_names_the_newest():
    with pytest.raises(
        TokfuzzError, match=f"no release 0.99.0; the newest is {registry.releases_of(PKOUKK)[-1]}"
    ):
        registry.resolve_backend(f"{PKOUKK}@v0.99.0")


@pytest.mark.integration
def test_broken_characters_are_decoded_as_the_reference_decodes_them(llama3):
    with host(f"{PKOUKK}@0.1.8", llama3) as go, host("tiktoken", llama3) as reference:
        single_bytes = [64, 172, 238, 114, 156, 222, 187]  # a f0 90 b6 e0 80 ff
        calls = [Call("decode", [a, b, c]) for a in single_bytes for b in single_bytes for c in single_bytes]
        assert go.run(calls) == reference.run(calls)


@pytest.mark.integration
def test_a_panic_is_a_crash_that_names_its_place(bert, t5):
    with host(f"{SUGARME}@0.3.0", bert) as running:
        caught = ask(running, "encode", "\x80\xb5aaa")
        # The batch panics in a goroutine, and now and then it answers just before the program ends.
        outcomes = running.run([Call("encode_batch", ["\x80\xb5aaa"])] * 4)
    in_goroutine = next(outcome for outcome in outcomes if isinstance(outcome, Failure))
    assert (caught.kind, in_goroutine.kind) == ("crash", "crash")
    assert caught.message.startswith("panic at normalizer/normalized.go:391: runtime error")
    assert "nil pointer dereference" in in_goroutine.message
    with pytest.raises(LoadError, match=r"panic at pretrained/model\.go"):
        host(f"{SUGARME}@0.3.0", t5).ready()


@pytest.mark.integration
def test_a_campaign_finds_a_real_bug_whose_repro_runs_alone(tmp_path):
    where, out = ("--dir", tmp_path / "findings"), tmp_path / "repro"
    options = ("--workers", 1, "--time", 120, "--stop-on-finding", "--seed", 1)
    status, report = tokfuzz_json("run", "openai-community/gpt2", "-b", f"{SUGARME}@v0.3.0", *options, *where)
    assert status == 1
    finding = report["findings"][0]["id"]
    assert tokfuzz("repro", finding, "--out", out, *where).returncode == 0

    before = {file.name: file.read_bytes() for file in out.iterdir()}
    flags = {
        "GOFLAGS": "-trimpath -buildvcs=false"
    }  # as in the host's build, so that nothing is compiled again
    done = subprocess.run(["go", "run", "."], cwd=out, env=os.environ | flags, capture_output=True, text=True)
    assert done.returncode == 1 and done.stdout.startswith("loaded\n"), done.stderr
    assert {file.name: file.read_bytes() for file in out.iterdir()} == before
    assert json.loads(before["fixture.json"])["finding"]["library"] == SUGARME


@pytest.mark.heavy
def test_built_in_vocabularies_are_matched_by_content(llama3):
    spec = "go:github.com/tiktoken-go/tokenizer@0.10.0"
    assert registry.resolve_backend(spec).fixed_tokenizer
    with pytest.raises(LoadError, match="it needs the rank file"):
        host(spec, llama3).ready()
