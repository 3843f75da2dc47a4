"""Truncation and padding blocks, on all-MiniLM-L6-v2, which has both at 128 tokens."""

import json
import subprocess
import sys

import pytest

from running import tokfuzz, tokfuzz_json
from stored_case import store_case
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.compare.one_case import compare_case
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call
from tokfuzz.model.results import unpack
from tokfuzz.tokenizer.load import load_tokenizer

SHORT, LONG = Call("encode", "a"), Call("encode", "a " * 200)
OBEYS_PADDING = """\
import tokenizers
class load:
    def __init__(self, path):
        self.inner = tokenizers.Tokenizer.from_file(f"{path}/tokenizer.json")
        self.inner.no_truncation()
    def encode(self, text):
        return self.inner.encode(text, add_special_tokens=False).ids
"""


def lengths(tokenizer, spec, reference=None):
    """The numbers of ids for a short and a long text: first from the reference, then from the backend."""
    with Bench(make_lineup(tokenizer, [spec], reference)) as bench:
        verdicts = compare_case(bench, (SHORT, LONG)).verdicts[spec]
    return [len(unpack(v.expected)) for v in verdicts], [len(unpack(v.actual)) for v in verdicts]


def copy_with(tokenizer, folder, **blocks):
    document = json.loads((tokenizer.folder / "tokenizer.json").read_bytes())
    (folder / "tokenizer.json").write_text(json.dumps(document | blocks))
    return folder


def test_the_reference_obeys_neither_block_and_truncation_shows_only_on_long_text(minilm, tmp_path):
    (tmp_path / "mine.py").write_text(OBEYS_PADDING.replace("self.inner.no_truncation()", "pass"))
    assert lengths(minilm, str(tmp_path / "mine.py")) == ([1, 200], [1, 128])


def test_the_references_own_library_is_set_up_alike_unless_its_files_add_a_block(minilm, bert, tmp_path):
    assert lengths(minilm, f"tokenizers,files={minilm.ref.source}") == ([1, 200], [1, 200])
    block = {"direction": "Right", "max_length": 9, "strategy": "LongestFirst", "stride": 0}
    truncating = copy_with(bert, tmp_path, truncation=block)
    assert lengths(bert, f"tokenizers,files={truncating}") == ([1, 200], [1, 9])
    with pytest.raises(TokfuzzError, match="has a padding block that"):
        make_lineup(bert, [f"tokenizers,files={minilm.ref.source}"])


@pytest.mark.integration
def test_transformers_agrees_and_tokenizers_truncates_against_it(minilm):
    assert lengths(minilm, "transformers") == ([1, 200], [1, 200])
    assert lengths(minilm, "tokenizers", "transformers") == ([1, 200], [1, 128])


@pytest.mark.integration
def test_obeying_the_padding_block_is_one_finding(minilm, tmp_path):
    (tmp_path / "mine.py").write_text(OBEYS_PADDING)
    options = ["-b", "mine.py", "--workers", 1, "--seed", 1, "--time", "60s", "--stop-on-finding"]
    status, report = tokfuzz_json("run", minilm.ref.source, *options, cwd=tmp_path)
    (finding,) = report["findings"]
    assert (status, finding["mutation"]["kind"], len(finding["actual"]["ids"])) == (1, "padding", 128)
    assert not any(backend["problem"] for backend in report["backends"])


@pytest.mark.integration
def test_an_exported_suite_passes_on_its_reference(minilm, tmp_path):
    (tmp_path / "mine.py").write_text(OBEYS_PADDING.replace("self.inner.no_truncation()", "pass"))
    store_case(tmp_path, minilm, str(tmp_path / "mine.py"), LONG)
    done = tokfuzz("export", "--format", "parity", "--dir", tmp_path, "--out", tmp_path / "suite")
    assert done.returncode == 0, done.stderr
    (suite,) = json.loads((tmp_path / "suite" / "parity.json").read_text())["suites"]
    assert suite["cases"][0]["expected"][0]["length"] == 200
    ran = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path / "suite", capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout


def test_a_users_folder_with_padding_is_left_as_it_is_and_not_handed_out(bert, tmp_path):
    block = {"strategy": "BatchLongest", "pad_to_multiple_of": 8, "direction": "Left", "pad_id": 0}
    before = (copy_with(bert, tmp_path, padding=block) / "tokenizer.json").read_bytes()
    tokenizer = load_tokenizer(str(tmp_path))
    assert tokenizer.own_padding.arguments == {"length": 8, "fixed": False, "direction": "Left"}
    assert (tokenizer.origin, (tmp_path / "tokenizer.json").read_bytes()) == (None, before)
