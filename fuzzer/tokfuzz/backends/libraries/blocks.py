"""Truncation and padding for one call, in the libraries that set them as tokenizers does before 1.0."""

from collections.abc import Callable
from typing import Any


def truncation_of(max_length: int, stride: int, strategy: str, side: str) -> Any:
    return (
        {"max_length": max_length, "stride": stride, "strategy": strategy, "direction": side}
        if max_length
        else None
    )


def padding_of(pad_to: int, multiple: int, side: str, pad_id: int) -> Any:
    return (
        {
            "length": pad_to or None,
            "pad_to_multiple_of": multiple or None,
            "direction": side,
            "pad_id": pad_id,
        }
        if pad_to or multiple
        else None
    )


def set_blocks(library_tokenizer: Any, truncation: Any, padding: Any) -> None:
    library_tokenizer.no_truncation()
    library_tokenizer.no_padding()
    if truncation:
        library_tokenizer.enable_truncation(**truncation)
    if padding:
        library_tokenizer.enable_padding(**padding)


def with_blocks(library_tokenizer: Any, truncation: Any, padding: Any, call: Callable[[], Any]) -> Any:
    before = library_tokenizer.truncation, library_tokenizer.padding
    try:
        set_blocks(library_tokenizer, truncation, padding)
        result = call()
    except BaseException:
        set_blocks(library_tokenizer, *before)
        raise
    set_blocks(library_tokenizer, *before)
    return result


def rows_of(encoding: Any, output: str, overflow: bool) -> list[Any]:
    rows = [getattr(one, output) for one in [encoding, *(encoding.overflowing if overflow else [])]]
    return [[edge for span in row for edge in span] for row in rows] if output == "offsets" else rows
