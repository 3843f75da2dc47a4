"""Reads the cases of test suites, in each format that `tokfuzz export` writes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call, Case, make_call
from tokfuzz.model.case_json import case_from_json
from tokfuzz.output.suites.llamacpp import SEPARATOR
from tokfuzz.output.suites.parity_schema import FORMAT_VERSION
from tokfuzz.user_files import read_json
from tokfuzz.workflows.readers.fields import expect, required

PRIVATE_MARK = "tokfuzz-private.txt"
"""A file of this name says that the suite in its folder holds private cases."""

# An editor may have changed the line ends or added spaces. A CR before the separator's line is part of the
# text, unless the separator's own line ends with CR too.
_SEPARATOR_LINE = re.compile(rf"\n{SEPARATOR}[ \t]*\n|(?:\r\n|\n|\r){SEPARATOR}[ \t]*(?:\r\n?|\Z)")


def read_parity(data: Any, path: Path) -> Iterator[tuple[Case, bool]]:
    """Each case, and whether it is private."""
    if (version := required(data, "version", int, str(path))) > FORMAT_VERSION:
        raise TokfuzzError(f"{path}: version is {version}, from a newer tokfuzz; upgrade to read it")
    for i, suite in enumerate(required(data, "suites", list, str(path))):
        for j, entry in enumerate(required(suite, "cases", list, f"{path}, suites[{i}]")):
            where = f"{path}, suites[{i}].cases[{j}]"
            yield case_from_json(entry, where), expect(entry.get("private", False), bool, f"{where}: private")


def read_llamacpp(content: str, path: Path) -> Iterator[Case]:
    *texts, rest = _SEPARATOR_LINE.split(content)
    if not texts:
        raise TokfuzzError(f"{path} has no line {SEPARATOR}; --format text reads it as one seed")
    for number, text in enumerate([*texts, rest] if rest.strip() else texts, 1):
        yield case_from_json({"calls": [{"op": "encode_ordinary", "text": text}]}, f"{path}, text {number}")


def has_llamacpp_ids(path: Path) -> bool:
    """Texts in llama.cpp's format may be anybody's. With their expected ids beside them, they are a suite."""
    return path.with_suffix(".out").exists()


def has_smg_ids(data: Any) -> bool:
    """Conversations by name may be anybody's. With each one's expected ids and prompt, they are smg's fixtures."""
    return isinstance(data, dict) and all(
        isinstance(row, dict) and row.keys() >= {"messages", "ids", "text"} for row in data.values()
    )


def read_smg(data: Any, path: Path) -> Iterator[Case]:
    for name, row in expect(data, dict, str(path)).items():
        where = f"{path}, case {name[:60]!r}"
        call = {"op": "chat", "messages": required(row, "messages", list, where), "tools": row.get("tools")}
        yield case_from_json({"calls": [call]}, where)


def read_vllm(data: Any, path: Path) -> Iterator[Case]:
    """Reads the corpus once for each special token that a snapshot in the same folder names."""
    special_tokens: list[str | None] = []
    for neighbour in sorted(set(path.parent.glob("*.json")) - {path}):
        with suppress(TokfuzzError):
            other = read_json(neighbour)
            if is_vllm_snapshot(other) and isinstance(other.get("special_token"), str):
                special_tokens.append(other["special_token"])
    for special_token in dict.fromkeys(special_tokens or [None]):
        named = vllm_calls(data, str(path), special_token)
        # A case of several calls was exported as NAME__call1, NAME__call2 and so on.
        for _, group in groupby(named, lambda pair: re.sub(r"__call\d+$", "", pair[0])):
            yield tuple(call for _, call in group)


def vllm_calls(corpus: Any, path: str, special_token: str | None) -> Iterator[tuple[str, Call]]:
    """Each entry's name and call. The corpus's placeholder becomes `special_token`, if one is given."""
    placeholder = required(corpus, "special_token_placeholder", str, path)
    prefixes = required(corpus, "prefixes", dict, path)
    if not placeholder:
        raise TokfuzzError(f"{path}: special_token_placeholder is empty")
    for i, entry in enumerate(required(corpus, "cases", list, path)):
        where = f"{path}, cases[{i}]"
        key, suffix = required(entry, "prefix", str, where), required(entry, "suffix", str, where)
        if key not in prefixes:
            raise TokfuzzError(f"{where}: prefix {key[:40]!r} is not among the prefixes")
        at = f"{path}, prefixes.{key}"
        run = [required(prefixes[key], "text", str, at), required(prefixes[key], "repeat", int, at)]
        if special_token is not None:
            suffix = suffix.replace(placeholder, special_token)
        (call,) = case_from_json({"calls": [{"op": "encode", "text": [run, [suffix, 1]]}]}, where)
        adds = expect(entry.get("add_special_tokens", False), bool, f"{where}: add_special_tokens")
        yield required(entry, "name", str, where), make_call("encode", call.text, add_special_tokens=adds)


def is_vllm_snapshot(data: Any) -> bool:
    return isinstance(data, dict) and "corpus_sha256" in data
