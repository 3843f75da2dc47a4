"""Finds a tokenizer's files, so that cases can be run in this process."""

import tempfile
from functools import cache
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from .program import BACKEND, command
from .vocabularies import BUILTIN, Vocabulary, read_vocabulary

# The built-in tokenizer is generated, and tokfuzz tells only a backend where it lies.
FOLDER_REPORTER = """\
from pathlib import Path

from trust.backend import load_planted


def load(path):
    Path(__file__).with_name("folder.txt").write_text(path)
    return load_planted(path, [], ["encode"])
"""


def _builtin_folder(program: Path) -> Path:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        find_package = f"import sys\nsys.path.append({str(Path(__file__).resolve().parents[1])!r})\n"
        (folder / BACKEND).write_text(find_package + FOLDER_REPORTER)
        command(program, folder, "check", BUILTIN, "-b", BACKEND, "--text", "a")
        return Path((folder / "folder.txt").read_text())


def _hub_folder(model: str) -> Path:
    for name in ("tokenizer_config.json", "tokenizer.json"):
        cached = try_to_load_from_cache(model, name)
        path = cached if isinstance(cached, str) else hf_hub_download(model, name)
    return Path(path).parent


@cache
def vocabulary_of(tokenizer: str, program: Path) -> Vocabulary:
    return read_vocabulary(_builtin_folder(program) if tokenizer == BUILTIN else _hub_folder(tokenizer))
