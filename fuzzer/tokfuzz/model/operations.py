"""Every operation, defined once: its payload, its options, its result and what it is compared with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Operation:
    name: str
    payload: Literal["text", "texts", "ids", "segments", "messages"]
    """The JSON field that holds the input."""
    result: Literal["ids", "text", "batch", "offsets"]
    """The JSON field that holds the output."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Its options, with their default values."""
    baseline: str | None = None
    """The operation that gives the expected outcome, where that is another one."""
    against_itself: bool = False
    """The backend's own baseline is expected, so that the reference is tested too."""


_SKIP = {"skip_special_tokens": False}
_CHAT: dict[str, Any] = {
    "tools": None,
    "add_generation_prompt": True,
    "continue_final_message": False,
    "chat_template_kwargs": {},
}

OPERATIONS: Mapping[str, Operation] = {
    operation.name: operation
    for operation in (
        Operation("encode", "text", "ids", {"add_special_tokens": False}),
        Operation("encode_ordinary", "text", "ids"),
        Operation("encode_offsets", "text", "offsets"),
        Operation("encode_segments", "segments", "ids"),
        Operation("encode_batch", "texts", "batch", baseline="encode_each", against_itself=True),
        Operation("encode_threads", "texts", "batch", baseline="encode_each", against_itself=True),
        Operation("decode", "ids", "text", _SKIP),
        Operation("decode_stream", "ids", "text", _SKIP, baseline="decode"),
        Operation("chat", "messages", "ids", _CHAT),
    )
}
