"""Segments for a library that has no call for them: each is encoded alone, and the ids are joined."""

from collections.abc import Callable
from typing import Any

Encode = Callable[[str], list[int]]


def encode_each_segment(segments: list[Any], with_markers: Encode, ordinary: Encode) -> list[int]:
    return [
        i
        for s in segments
        if s["text"]
        for i in (with_markers(s["text"]) if s["allow_special"] else ordinary(s["text"]))
    ]
