"""What adapters read from the description of a tokenizer."""

import json
import re
from binascii import a2b_base64
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

_NEEDS = {"rank_file": "a rank file", "json_file": "a tokenizer.json"}


def require(tokenizer: dict[str, Any], field: str) -> str:
    if not tokenizer[field]:
        raise NotImplementedError(f"needs {_NEEDS[field]}")
    return str(tokenizer[field])


def read_json(tokenizer: dict[str, Any]) -> Any:
    return json.loads(Path(require(tokenizer, "json_file")).read_bytes())


def read_ranks(tokenizer: dict[str, Any]) -> dict[bytes, int]:
    words = Path(require(tokenizer, "rank_file")).read_bytes().split()
    return dict(zip(map(a2b_base64, words[::2]), map(int, words[1::2]), strict=True))


def marker_ids(tokenizer: dict[str, Any]) -> dict[str, int]:
    return {marker["text"]: marker["id"] for marker in tokenizer["markers"]}


def markers_to_allow(tokenizer: dict[str, Any]) -> Callable[[str], set[str]]:
    """All markers, or none for a text in which none can begin.

    These libraries copy the set on each call, which takes longer than encoding a short text.
    """
    markers = set(marker_ids(tokenizer))
    none: set[str] = set()
    may_begin = re.compile("|".join({re.escape(marker[:2]) for marker in markers})).search
    return lambda text: markers if may_begin(text) else none


def special_filter(tokenizer: dict[str, Any]) -> Callable[[list[int], bool], list[int]]:
    """`skip_special_tokens` by the configured flags, for a library that has no such option."""
    special = {marker["id"] for marker in tokenizer["markers"] if marker["special"]}
    return lambda ids, skip: [token for token in ids if token not in special] if skip else ids


def refusing(markers: Iterable[str], reason: str) -> Callable[[str], str]:
    """A check that passes a text on, unless it holds one of these markers."""
    search = re.compile("|".join(map(re.escape, markers)) or "(?!)").search

    def check(text: str) -> str:
        if search(text):
            raise NotImplementedError(reason)
        return text

    return check
