"""Exports of a folder that holds riptoken's real long-run bug on the built-in tokenizer."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest
from typer.testing import CliRunner

from running import planted
from tokfuzz.backends.client import Host
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.cli.main import app
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call, make_call
from tokfuzz.model.finding import Cause, Finding
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.outcome import Failure
from tokfuzz.model.results import unpack
from tokfuzz.store.corpus import ANY_TOKENIZER, Corpus, Entry
from tokfuzz.store.findings import FindingStore
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.tokenizer.variants.mutations import draw_mutation
from tokfuzz.workflows.readers.seeds import read_seeds

HI = [{"role": "user", "content": "Hi"}]
SECRET = (Call("encode", "my secret"),)
TWO_CALLS = (Call("encode", "zebra " * 9), Call("encode", "apple\r"))
CASES = [
    (Call("encode", "a\r\nb\x00\r"),),
    (Call("encode", "lone \ud800"),),
    (Call("encode", "x<|eos|>"),),
    (Call("encode_ordinary", "y<|eos|>"),),
    (Call("encode", "{special}"),),
    (Call("encode", "a\n__ggml_vocab_test__"),),
    (Call("encode_offsets", "ab"),),
    (Call("encode_segments", [{"text": "<|eos|>", "allow_special": flag} for flag in (True, False)]),),
    (Call("encode_batch", ["a", "", "b" * 40]),),
    (Call("encode_threads", ["a", "b"]),),
    (make_call("decode", [72, 105], skip_special_tokens=True),),
    (Call("decode", [4_000_000]),),
    (Call("decode_stream", [72, 0xE4]),),
    *((make_call(op, "ab", added_tokens=[{"content": "b"}]),) for op in ("encode_added", "decode_added")),
    *((make_call(op, "ab", copied_by="pickle"),) for op in ("encode_copy", "decode_copy")),
    *((Call(op, "ab"),) for op in ("encode_word_ids", "count_tokens", "count_ordinary", "token_to_id")),
    (Call("encode_inputs", ["a", "b"]),),
    (Call("decode_batch", [[72], []]),),
    (Call("id_to_token", [72]),),
    (Call("vocab_size", []),),
    (Call("chat", HI),),
    (make_call("chat", HI, add_generation_prompt=False),),
    TWO_CALLS,
]


def cli(*args):
    return CliRunner().invoke(app, [*map(str, args)], catch_exceptions=False)


def export(folder, suite_format, *flags, out=None):
    out = out or folder / suite_format
    done = cli("export", "--format", suite_format, "--out", out, "--dir", folder, *flags)
    assert done.exit_code == 0, done.output
    return out, done.output


def run_suite(out, backend, *options):
    environment = os.environ | {"PARITY_BACKEND": backend, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-rsf", "-p", "no:cacheprovider", *options]
    return subprocess.run(command, cwd=out, env=environment, capture_output=True, text=True)


def answers(spec, calls):
    with Host(resolve_backend(spec), load_tokenizer(None)) as host:
        return host.run(calls)


def add_seeds(folder, *cases, private=False):
    with Corpus(folder, write=True) as corpus:
        corpus.add(ANY_TOKENIZER, [Entry(case, private=private, origin="import") for case in cases])


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def campaign(tmp_path_factory, builtin):
    """A finding as triage leaves it, and a corpus."""
    folder = tmp_path_factory.mktemp("campaign")
    case = (Call("encode", "a" * 500),)
    trigger = {"type": "run", "bytes": 500, "groups": ["whitespace", "punctuation"], "chars": "a"}
    finding = Finding(
        "f00d00", "riptoken", "riptoken", "tiktoken", "reference", "ids", "long runs", builtin.ref,
        case, case, *answers("tiktoken", case), *answers("riptoken", case), cause=Cause(triggers=(trigger,)),
    )  # fmt: skip
    with FindingStore(folder, write=True) as store:
        store.add(finding)
    same_cause = (Call("encode", "Hello\n" + "a" * 501),)
    add_seeds(folder, *CASES, same_cause)
    add_seeds(folder, SECRET, private=True)
    return folder, finding.id


@pytest.fixture
def folder(campaign, tmp_path):
    return shutil.copytree(campaign[0], tmp_path / "work")


@pytest.fixture(scope="module")
def parity(campaign, tmp_path_factory):
    return export(campaign[0], "parity", out=tmp_path_factory.mktemp("parity"))[0]


def test_the_suite_follows_the_life_of_a_finding(campaign, folder, parity):
    on_reference = run_suite(parity, "tiktoken")
    assert on_reference.returncode == 0, on_reference.stdout
    assert "tiktoken does not support chat" in on_reference.stdout
    assert " 2 failed" in f" {run_suite(parity, 'riptoken').stdout.splitlines()[-1]}"

    cli("pin", campaign[1], "--dir", folder)
    out, _ = export(folder, "parity")
    pinned = run_suite(out, "riptoken")
    assert pinned.returncode == 0, pinned.stdout

    # As if riptoken had changed since: exporting again must not accept that.
    header, pin = (folder / "tokfuzz.pins").read_text().splitlines()
    (folder / "tokfuzz.pins").write_text(f"{header}\n{json.dumps(json.loads(pin) | {'behaviour': '0' * 12})}")
    changed = run_suite(export(folder, "parity")[0], "riptoken")
    assert changed.returncode == 1
    assert "its behaviour has changed" in changed.stdout


@pytest.mark.parametrize("backend", ["tokenizers", "fastokens"])
def test_other_libraries_pass_with_their_differences_of_policy(parity, backend):
    done = run_suite(parity, backend)
    assert done.returncode == 0, done.stdout
    assert "differs by policy" in done.stdout


def with_another_finding(folder, **fields):
    with FindingStore(folder, write=True) as store:
        (known,) = store.findings()
        return store.add(replace(known, id="beef00", **fields))


@pytest.mark.parametrize(
    "fields", [{"check": "growth", "kind": "slow"}, {"rate": 0.001}], ids=["slow", "rare"]
)
def test_a_finding_that_answers_cannot_show_is_skipped_and_not_passed(folder, fields):
    with_another_finding(folder, case=(Call("encode", "plain words"),), **fields)
    out, said = export(folder, "parity")
    assert "cannot tell when finding_beef00 is fixed" in said
    jsonschema.validate(*(json.loads((out / f).read_bytes()) for f in ("parity.json", "parity.schema.json")))
    assert "the finding may still be there" in run_suite(out, "riptoken", "-k", "beef00").stdout


def test_llamacpp_does_not_hold_a_finding_without_the_option_that_it_needs(folder):
    with_another_finding(folder, case=(make_call("encode", "plain words", add_special_tokens=True),))
    out, _ = export(folder, "llamacpp")
    assert "finding_beef00" in (out / "left-out.txt").read_text()


def test_comparing_nothing_fails(parity, tmp_path):
    backend = tmp_path / "nothing.py"
    backend.write_text("def load(path):\n    raise NotImplementedError('not this tokenizer')\n")
    done = run_suite(parity, str(backend))
    assert done.returncode == 1
    assert "nothing was compared" in done.stdout


def test_a_planted_abort_can_be_pinned_until_it_is_fixed(builtin, tmp_path):
    backend, case = planted(tmp_path, "Aborts"), (Call("encode", "\t" * 20),)
    finding = Finding(
        "abc123", backend, backend, "tiktoken", "reference", "crash", f"{backend}: aborts", builtin.ref,
        case, case, b"", Failure("crash", "SIGABRT"),
    )  # fmt: skip
    with FindingStore(tmp_path, write=True) as store:
        store.add(finding)
    cli("pin", "abc123", "--dir", tmp_path)
    with pytest.raises(TokfuzzError, match="--trust-stored"):
        export(tmp_path, "parity")
    out, _ = export(tmp_path, "parity", "-b", backend)
    assert str(tmp_path) not in (out / "parity.json").read_text()
    assert run_suite(out, backend).returncode == 0
    Path(backend).write_text(Path(backend).read_text().replace("load = Aborts", "load = Faithful"))
    assert "but it now agrees" in run_suite(out, backend).stdout


def test_a_variant_is_a_suite_of_its_own_and_a_failed_reference_sets_no_expectation(builtin, tmp_path):
    truncation = next(m for i in range(99) if (m := draw_mutation(builtin, 1, i)) and m.kind == "truncation")
    long, fatal = (Call("encode", "a b " * 3000),), (Call("encode", " " * 1_000_000),)
    about = {"tokenizer": builtin.ref, "title": "t", "original": (), "expected": None, "actual": b""}
    with FindingStore(tmp_path, write=True) as store:
        roles = ("fastokens", "fastokens", "tokenizers", "reference", "ids")
        store.add(Finding("aaaaaa", *roles, case=long, mutation=truncation, **about))
        store.add(Finding("bbbbbb", *["tiktoken"] * 3, "survives", "crash", case=fatal, **about))
    add_seeds(tmp_path, long)
    out, _ = export(tmp_path, "parity")
    original, variant = json.loads((out / "parity.json").read_text())["suites"]
    assert variant["tokenizer"]["variant"] == truncation.description
    assert variant["cases"][0]["expected"][0]["length"] == original["cases"][1]["expected"][0]["length"]
    done = run_suite(out, "tokenizers")
    assert "2 passed, 1 skipped" in done.stdout
    assert "the reference has no answer" in done.stdout
    assert "it needs a variant" in export(tmp_path, "vllm")[1]


def test_parity_is_valid_stable_and_loses_nothing(folder, parity):
    document = json.loads((parity / "parity.json").read_text())
    jsonschema.validate(document, json.loads((parity / "parity.schema.json").read_text()))
    assert {call["op"] for case in document["suites"][0]["cases"] for call in case["calls"]} == {*OPERATIONS}
    again = contents(export(folder, "parity")[0])
    assert again == {name: data for name, data in contents(parity).items() if "__pycache__" not in name.parts}
    seeds = read_seeds([parity])
    assert all((case, False) in seeds for case in CASES)
    assert (SECRET, True) in seeds


def test_private_cases_are_announced_and_can_be_left_out(folder):
    out, output = export(folder, "llamacpp")
    assert "--no-private" in output
    assert b"my secret" in b"".join(contents(out).values())
    assert b"my secret" not in b"".join(contents(export(folder, "llamacpp", "--no-private")[0]).values())


def test_an_export_of_private_cases_imports_as_private_and_is_not_forgotten(folder):
    out, _ = export(folder, "llamacpp", "--private")
    assert all(seed.private for seed in read_seeds([out]))
    _, output = export(folder, "smg", "--no-private", out=out)
    assert "still holds private cases from an earlier export, in ggml-vocab-builtin.gguf.inp" in output
    _, output = export(folder, "llamacpp", "--no-private", out=out)
    assert "still holds" not in output and not any(seed.private for seed in read_seeds([out]))


def test_vllm_extends_a_corpus_and_keeps_call_order(folder):
    old = {"name": "old", "prefix": "spaces", "suffix": "{special}", "add_special_tokens": False}
    prefixes = {"spaces": {"text": " ", "repeat": 50}}
    path = folder / "vllm" / "corpus.json"
    path.parent.mkdir()
    path.write_text(
        json.dumps({"special_token_placeholder": "{special}", "prefixes": prefixes, "cases": [old]})
    )
    out, output = export(folder, "vllm", "--extend", path)
    corpus, snapshot = json.loads(path.read_text()), json.loads((out / "builtin.json").read_text())
    texts = {}
    for case in corpus["cases"]:
        prefix, suffix = corpus["prefixes"][case["prefix"]], case["suffix"]
        texts[case["name"]] = prefix["text"] * prefix["repeat"] + suffix.replace("{special}", "<|eos|>")
    expected = answers("tiktoken", [Call("encode", text) for text in texts.values()])
    assert corpus["cases"][0] == old
    assert snapshot["ids"] == dict(zip(texts, map(unpack, expected), strict=True))
    assert snapshot["corpus_sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert TWO_CALLS in [seed.case for seed in read_seeds([path])]
    assert all(reason in output for reason in ("no escape", "lone surrogate", "plain text", "has no chat"))
    before = contents(out)
    assert contents(export(folder, "vllm", "--extend", path)[0]) == before


def test_llamacpp_holds_what_it_can_and_names_the_rest(folder):
    out, _ = export(folder, "llamacpp")
    calls = [seed.case[0] for seed in read_seeds([out])]
    lines = (out / "ggml-vocab-builtin.gguf.out").read_text().splitlines()
    assert [[*map(int, line.split())] for line in lines] == [*map(unpack, answers("tiktoken", calls))]
    assert {"a\r\nb\x00\r", "y<|eos|>"} <= {call.payload for call in calls}
    left_out = (out / "left-out.txt").read_text()
    assert all(reason in left_out for reason in ("separator", "needs markers", "several calls"))
    assert len(calls) + len(left_out.splitlines()) == len(CASES) + 3


def test_smg_holds_chats_with_default_options(folder):
    out, output = export(folder, "smg")
    (row,) = json.loads((out / "builtin_chat_fixtures.json").read_text()).values()
    text = "<|bos|><|turn|>user\nHi<|end_turn|>\n<|turn|>assistant\n"
    ids = unpack(*answers("tiktoken", [Call("encode", text)]))
    assert row == {"messages": HI, "tools": None, "ids": ids, "text": text}
    assert "the format has no add_generation_prompt" in output
    assert read_seeds([out]) == [((Call("chat", HI),), False)]
