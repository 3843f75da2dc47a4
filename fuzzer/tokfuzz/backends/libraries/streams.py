"""Opens a stream of tokenizers, or of a library that copies its `DecodeStream`."""

from typing import Any


def stream_after(stream_type: Any, prompt: list[int], skip: bool) -> Any:
    if not prompt:
        return stream_type(skip_special_tokens=skip)
    try:
        return stream_type(ids=prompt, skip_special_tokens=skip)
    except TypeError:
        raise NotImplementedError("a prompt, in this release") from None
