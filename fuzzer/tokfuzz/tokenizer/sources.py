"""Decides which files of a folder make up its tokenizer."""

import ast
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.formats import (
    gguf,
    ranks,
    sentencepiece,
    tekken,
    tokenizer_json,
    vocab_merges,
    word_list,
)
from tokfuzz.tokenizer.formats.base import PathsByName
from tokfuzz.tokenizer.formats.configs import CONFIG_FILES, read_object
from tokfuzz.tokenizer.formats.patterns import parse_module
from tokfuzz.tokenizer.formats.sentencepiece import SENTENCEPIECE_FILES
from tokfuzz.tokenizer.formats.vocab_merges import MERGES_FILE, VOCAB_FILE
from tokfuzz.tokenizer.formats.word_list import WORD_LIST_FILE
from tokfuzz.user_files import MAX_FILE_BYTES

FORMATS = (
    ranks.FORMAT,
    tokenizer_json.FORMAT,
    tekken.FORMAT,
    sentencepiece.FORMAT,
    vocab_merges.FORMAT,
    word_list.FORMAT,
    gguf.FORMAT,
)
"""Every file format. A folder that holds several is read as the first of them."""
VOCABULARY_FILES = tuple(name for format_ in FORMATS for name in format_.names)
_MODULE_GLOBS = ("tokenization*.py", "tokenizer.py", "configuration*.py")


def is_tokenizer_file(name: str) -> bool:
    known = name in (*VOCABULARY_FILES, *CONFIG_FILES)
    return known or ("/" not in name and name.endswith((".tiktoken", ".py")))


def find_files(path: Path) -> PathsByName:
    """A folder's tokenizer files, or one vocabulary file with the configs beside it."""
    folder = path if path.is_dir() else path.parent
    vocabularies = _vocabularies_in(path) if path.is_dir() else _vocabulary_file(path)
    if vocabularies.keys() == {gguf.GGUF_FILE}:
        return vocabularies  # llama.cpp reads nothing that lies beside a GGUF.
    configs = {name: folder / name for name in CONFIG_FILES if (folder / name).is_file()}
    for config in configs.values():
        _head(config)
    modules = _modules(folder, configs)
    rank_file = vocabularies.get(ranks.RANK_FILE)
    if rank_file and modules and rank_file.suffix == ".tiktoken":
        vocabularies[rank_file.name] = rank_file  # The model's own code opens it by this name.
    return vocabularies | configs | modules


def hashes_of(files: PathsByName) -> dict[str, str]:
    return {name: hashlib.sha256(contents_of(name, files[name])).hexdigest() for name in sorted(files)}


def contents_of(name: str, path: Path) -> bytes:
    """All of a file, except for any weights."""
    extract = next((format_.extract for format_ in FORMATS if name in format_.names), None)
    return extract(path) if extract else path.read_bytes()


def _head(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise TokfuzzError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**20} MB")
    with path.open("rb") as file:
        head = file.read(4096)
    if head.startswith(b"version https://git-lfs"):
        raise TokfuzzError(f"{path} is a Git LFS pointer, not the file itself; run `git lfs pull` there")
    return head


def _canonical_name(path: Path) -> str:
    head = _head(path)
    if not head:
        raise TokfuzzError(f"{path} is empty")
    # The name settles the format, except that Llama's rank file has the name of a SentencePiece model.
    if path.name in VOCABULARY_FILES and path.name not in SENTENCEPIECE_FILES:
        return path.name
    for format_ in FORMATS:
        if format_.recognizes(path, head):
            return path.name if path.name in format_.names else format_.names[0]
    raise TokfuzzError(
        f"{path} is not a tokenizer.json, a vocab.txt, a rank file, a SentencePiece model, a Tekken file or a GGUF"
    )


def _vocabulary_file(path: Path) -> PathsByName:
    if not path.is_file():
        raise TokfuzzError(f"{path} is not a regular file")
    if gguf.is_gguf(path):  # This comes before the limit on a file's size, which weights would break.
        return {gguf.GGUF_FILE: gguf.first_part(path)}
    if path.name in CONFIG_FILES:
        return _vocabularies_in(path.parent)
    name = _canonical_name(path)
    return _vocab_and_merges(path.parent) if name in (VOCAB_FILE, MERGES_FILE) else {name: path}


def _vocab_and_merges(folder: Path) -> PathsByName:
    for name in (VOCAB_FILE, MERGES_FILE):
        if not (folder / name).is_file():
            raise TokfuzzError(f"{folder} has no {name}; {VOCAB_FILE} and {MERGES_FILE} work only together")
        _head(folder / name)
    return {name: folder / name for name in (VOCAB_FILE, MERGES_FILE)}


def _vocabularies_in(folder: Path) -> PathsByName:
    files: PathsByName = {}
    for path in (*(folder / name for name in VOCABULARY_FILES), *sorted(folder.glob("*.tiktoken"))):
        if path.is_file():
            other = files.setdefault(_canonical_name(path), path)
            if other != path and other.read_bytes() != path.read_bytes():
                raise TokfuzzError(f"{folder} holds both {other.name} and {path.name}; name the file to test")
    if not files and (models := gguf.models_in(folder)):
        if len(models) > 1:
            raise TokfuzzError(
                f"{folder} holds both {models[0].name} and {models[1].name}; name the file to test"
            )
        return {gguf.GGUF_FILE: models[0]}
    if not files:
        raise TokfuzzError(
            f"{folder} holds no tokenizer: expected tokenizer.json, vocab.json with merges.txt, vocab.txt, "
            "a rank file (tiktoken.model, *.tiktoken), a SentencePiece model, tekken.json or a GGUF"
        )
    if files.keys() - {WORD_LIST_FILE} in ({VOCAB_FILE}, {MERGES_FILE}):
        # Half of that pair is an error, unless it only lies beside a word list.
        return (
            {WORD_LIST_FILE: files[WORD_LIST_FILE]} if WORD_LIST_FILE in files else _vocab_and_merges(folder)
        )
    return files


def _modules(folder: Path, configs: PathsByName) -> PathsByName:
    """The model's tokenizer modules and those they import. Unrelated scripts must not change the digest."""
    declared = str(read_object(configs.get("tokenizer_config.json")).get("auto_map"))
    waiting = [path for pattern in _MODULE_GLOBS for path in folder.glob(pattern)]
    waiting += [folder / f"{name}.py" for name in re.findall(r"(\w{1,100})\.\w+'", declared)]
    modules: PathsByName = {}
    while waiting:
        path = waiting.pop()
        if path.name not in modules and path.is_file():
            modules[path.name] = path
            waiting += [folder / f"{name}.py" for name in _relative_imports(path)]
    return modules


def _relative_imports(path: Path) -> Iterator[str]:
    tree = parse_module(path)
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.ImportFrom) and node.level == 1:
            yield from [node.module] if node.module else (alias.name for alias in node.names)
