"""A project whose folder was renamed, on a machine whose cache is empty."""

import shutil

import pytest

from running import tokfuzz, tokfuzz_json
from stored_case import store_case
from tokfuzz.model.case import Call
from tokfuzz.tokenizer.convert import write_converted
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.tokenizer.moved import located

# A planted bug.
DROPS_NUL = """\
import tokenizers
class load:
    def __init__(self, path):
        self.inner = tokenizers.Tokenizer.from_file(f"{path}/tokenizer.json")
    def encode(self, text):
        return self.inner.encode(text.replace(chr(0), ""), add_special_tokens=False).ids
"""


@pytest.mark.parametrize(
    ("source", "findings"), [("models/one", "."), (".", "out/fuzz"), ("one/tokenizer.json", "out")]
)
def test_the_files_are_found_from_the_findings_folder(tmp_path, builtin, source, findings):
    write_converted(builtin, tmp_path / "old" / source.removesuffix("tokenizer.json"))
    ref = load_tokenizer(str(tmp_path / "old" / source)).ref
    new = (tmp_path / "old").rename(tmp_path / "new")
    assert located(ref, new / findings).source == str(new / source)
    with next(new.rglob("tokenizer.json")).open("a") as file:
        file.write("\n")
    assert located(ref, new / findings) == ref


@pytest.mark.integration
def test_every_command_works_after_the_rename(tmp_path, builtin, monkeypatch):
    old, new = tmp_path / "old", tmp_path / "new"
    write_converted(builtin, old / "model")
    monkeypatch.chdir(old)
    (old / "mine.py").write_text(DROPS_NUL)
    finding = store_case(old, load_tokenizer("model"), "./mine.py", Call("encode", "\0"))
    monkeypatch.chdir(tmp_path)
    old.rename(new)

    def afresh(command, *args):
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        return command(*args, "-b", "./mine.py", cwd=new, env={"TOKFUZZ_CACHE": str(tmp_path / "cache")})

    status, replayed = afresh(tokfuzz_json, "replay")
    assert (status, replayed["findings"][0]["result"]) == (1, "reproduced")
    for args in (["repro", finding.id, "--out", "issue"], ["export", "--format", "parity", "--out", "suite"]):
        done = afresh(tokfuzz, *args)
        assert done.returncode == 0, done.stderr
    assert str(tmp_path) not in (new / "issue" / "fixture.json").read_text()
    _, resumed = afresh(tokfuzz_json, "run", "model", "--workers", 1, "--time", "0.5s")
    assert finding.id in [found["id"] for found in resumed["findings"]]
