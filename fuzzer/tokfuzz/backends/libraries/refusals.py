"""Checks that several adapters share. Each raises NotImplementedError for a call with no defined answer."""

import re
from collections.abc import Callable, Iterable
from typing import Any


def refuse_padded_batch(library_tokenizer: Any) -> None:
    padding = getattr(library_tokenizer, "padding", None)
    if padding and (padding["length"] if isinstance(padding, dict) else padding.length) is None:
        raise NotImplementedError("a batch is padded to its longest text, so it differs from single calls")


def refuse_padding(library_tokenizer: Any) -> None:
    if getattr(library_tokenizer, "padding", None):
        raise NotImplementedError("padding belongs to no word")


def refuse_segments_with_blocks(library_tokenizer: Any) -> None:
    if getattr(library_tokenizer, "padding", None) or getattr(library_tokenizer, "truncation", None):
        raise NotImplementedError("segments with a truncation or padding block")


def refusal_of(markers: Iterable[str], reason: str) -> Callable[[str], None]:
    """A check that refuses any text that holds one of these markers."""
    search = re.compile("|".join(map(re.escape, markers)) or "(?!)").search

    def refuse(text: str) -> None:
        if search(text):
            raise NotImplementedError(reason)

    return refuse
