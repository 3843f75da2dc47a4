"""Exports against what the other projects' own tests expect of them."""

import json
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tokfuzz.cli.main import app


def cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def exported(tmp_path, tokenizer, seeds, suite_format):
    folder = ("--dir", tmp_path)
    done = cli("import", seeds, *folder)
    assert done.exit_code == 0, done.output
    done = cli(
        "export", "--format", suite_format, "--out", tmp_path / "out", "--tokenizer", tokenizer, *folder
    )
    assert done.exit_code == 0, done.output
    return tmp_path / "out"


def saved(tmp_path, *calls):
    path = tmp_path / "cases.jsonl"
    path.write_text("".join(json.dumps({"calls": [call]}) + "\n" for call in calls))
    return path


@pytest.mark.integration
def test_vllm_finds_the_tokenizer_first_among_the_files(tmp_path, data_dir):
    out = exported(tmp_path, data_dir / "kimi-k3", saved(tmp_path, {"op": "encode", "text": "a"}), "vllm")
    assert json.loads((out / "kimi-k3.json").read_text())["files"] == [
        "tiktoken.model",
        "tokenizer_config.json",
        "config.json",
    ]


def test_llamacpp_gets_no_plain_text_with_a_marker_that_it_always_matches(tmp_path, builtin):
    texts = [next(m.text for m in builtin.markers if m.special == special) for special in (True, False)]
    seeds = saved(tmp_path, *({"op": "encode_ordinary", "text": text} for text in texts))
    out = exported(tmp_path, "builtin", seeds, "llamacpp")
    held = (out / "ggml-vocab-builtin.gguf.inp").read_text()
    assert texts[0] in held and texts[1] not in held
    assert "llama.cpp always matches" in (out / "left-out.txt").read_text()


@pytest.mark.integration
def test_smg_gets_its_own_fixtures_back_under_their_name(tmp_path, data_dir):
    """The fixtures of the crate llm-tokenizer were recorded from Kimi K3's own tokenizer."""
    (tmp_path / "Cargo.toml").write_text(
        '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n[lib]\npath = "lib.rs"\n'
        '[dependencies]\nllm-tokenizer = "=1.10.0"\n'
    )
    command = ["cargo", "metadata", "--format-version=1", "--filter-platform=x86_64-unknown-linux-gnu"]
    packages = json.loads(subprocess.check_output(command, cwd=tmp_path))["packages"]
    crate = next(Path(one["manifest_path"]).parent for one in packages if one["name"] == "llm-tokenizer")
    path = crate / "tests" / "fixtures" / "kimi_k3" / "k3_render_ids_fixtures.json"
    out = exported(tmp_path, data_dir / "kimi-k3", path, "smg")
    theirs, ours = json.loads(path.read_text()), json.loads((out / path.name).read_text())
    their_name = {name: next(key for key, row in theirs.items() if row == ours[name]) for name in ours}
    assert set(their_name.values()) == set(theirs)
    their_list = (
        (crate / "tests" / "kimi_k3_renderer.rs")
        .read_text()
        .partition("FLAT_DIFFERS: &[&str] = &[")[2]
        .partition("]")[0]
    )
    listed = {
        their_name[json.loads(line.rstrip(","))]
        for line in (out / "FLAT_DIFFERS.txt").read_text().splitlines()
    }
    assert listed == {name for name in theirs if f'"{name}"' in their_list}
