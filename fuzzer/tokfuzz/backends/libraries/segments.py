"""Segments for a library that has no call for them: each is encoded alone, and the ids are joined."""

from typing import Any


def encode_each_segment(adapter: Any, segments: list[dict[str, Any]]) -> list[int]:
    ids: list[int] = []
    for segment in segments:
        if segment["text"]:
            encode = adapter.encode if segment["allow_special"] else adapter.encode_ordinary
            ids += encode(segment["text"])
    return ids
