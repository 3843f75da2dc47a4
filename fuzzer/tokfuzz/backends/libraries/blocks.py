"""The operations that a truncation or padding block in `tokenizer.json` leaves undefined."""

from typing import Any


def refuse_batch(library_tokenizer: Any) -> None:
    padding = getattr(library_tokenizer, "padding", None)
    if padding and (padding["length"] if isinstance(padding, dict) else padding.length) is None:
        raise NotImplementedError("a batch is padded to its longest text, so it differs from single calls")


def refuse_segments(library_tokenizer: Any) -> None:
    if getattr(library_tokenizer, "padding", None) or getattr(library_tokenizer, "truncation", None):
        raise NotImplementedError("segments with a truncation or padding block")
