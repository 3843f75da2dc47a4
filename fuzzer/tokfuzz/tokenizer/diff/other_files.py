"""Compares the further vocabulary files of two folders, such as the `spiece.model` beside a `tokenizer.json`.

A folder is read as one format, but other libraries may load its other files.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.diff.compare import compare
from tokfuzz.tokenizer.diff.difference import Comparison, Difference, name_of
from tokfuzz.tokenizer.diff.originals import original_file
from tokfuzz.tokenizer.diff.reading import profile_of
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats.configs import read_object
from tokfuzz.tokenizer.formats.gguf import GGUF_FILE, models_in
from tokfuzz.tokenizer.formats.ranks import RANK_FILE
from tokfuzz.tokenizer.formats.vocab_merges import MERGES_FILE, VOCAB_FILE, read_merges
from tokfuzz.tokenizer.formats.word_list import WORD_LIST_FILE
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.tokenizer.sources import FORMATS
from tokfuzz.user_files import read_text

_SHARED_PARTS = ("chat_template", "named_tokens", "config", "code")
"""These come from the same configs whichever vocabulary is read, and are compared once."""


def compare_other_files(a: Tokenizer, b: Tokenizer, result: Comparison) -> None:
    groups_a, groups_b = _other_files(a), _other_files(b)
    for group in groups_a | groups_b:
        if group in groups_a and group in groups_b:
            result.differences += _differences(a, groups_a[group], b, groups_b[group])
    for name, side, own, other in (("A", a, groups_a, groups_b), ("B", b, groups_b, groups_a)):
        files = [file for group, names in own.items() if group not in other for file in names]
        if files := files + _ggufs_beside(side):
            result.not_compared.append(f"{name}'s other files ({', '.join(files)}). Name one to compare it.")


def _ggufs_beside(tokenizer: Tokenizer) -> list[str]:
    """A folder's GGUF is read only if the folder holds no other vocabulary."""
    source = Path(tokenizer.ref.source)
    is_unread = source.is_absolute() and source.is_dir() and GGUF_FILE not in tokenizer.ref.hashes
    return [name_of(path.name) for path in models_in(source)] if is_unread else []


def _other_files(tokenizer: Tokenizer) -> dict[str, list[str]]:
    """The names of the files that were not read, by the first name of their format."""
    groups = {
        names[0]: present
        for names in (format_.names for format_ in FORMATS)
        if (present := [name for name in names if name in tokenizer.ref.hashes])
    }
    # The first format was read, except that a rank file whose pattern is unknown is passed over.
    groups.pop(
        next((group for group in groups if group != RANK_FILE or tokenizer.rank_file == group), ""), None
    )
    return groups


def _differences(a: Tokenizer, names_a: list[str], b: Tokenizer, names_b: list[str]) -> list[Difference]:
    if [a.ref.hashes[name] for name in names_a] == [b.ref.hashes[name] for name in names_b]:
        return []
    files = " and ".join(names_a)
    if names_a == [WORD_LIST_FILE]:
        words_a, words_b = (
            read_text(t.folder / WORD_LIST_FILE).replace("\r\n", "\n").rstrip("\n") for t in (a, b)
        )
        return [Difference("other_files", f"the words of {files} differ")] if words_a != words_b else []
    try:
        if names_a == names_b == [VOCAB_FILE, MERGES_FILE] and _vocab_and_merges(a) == _vocab_and_merges(b):
            return []
        paths = original_file(a, names_a[0]), original_file(b, names_b[0])
        found = compare(*(profile_of(load_tokenizer(str(path))) for path in paths)).differences
    except TokfuzzError:
        return [Difference("other_files", f"the bytes of {files} differ, and cannot be read as a tokenizer")]
    return [
        replace(one, part="other_files", summary=f"in {files}, {one.title}", edit=None)
        for one in found
        if one.part not in _SHARED_PARTS
    ]


def _vocab_and_merges(tokenizer: Tokenizer) -> tuple[dict[str, Any], list[str]]:
    """These can be compared even where the model's class, and so its split pattern, is unknown."""
    return read_object(original_file(tokenizer, VOCAB_FILE)), read_merges(
        original_file(tokenizer, MERGES_FILE)
    )
