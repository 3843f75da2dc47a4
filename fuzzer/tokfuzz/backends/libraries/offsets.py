"""Converts a library's offsets to code points, in which tokfuzz compares them."""

import json
from collections.abc import Callable, Iterable
from functools import cache

from tokfuzz.backends.libraries.loader import Files


def from_byte_offsets(text: str, spans: Iterable[Iterable[int]]) -> list[list[int]]:
    """A span that holds part of a character gets all of it. An offset beyond the text stays beyond it."""
    owners = [index for index, char in enumerate(text) for _ in char.encode(errors="surrogatepass")]

    def character_at(byte: int) -> int:
        return owners[byte] if byte < len(owners) else len(text) + byte - len(owners)

    return [[character_at(start), character_at(end - 1) + 1 if end else 0] for start, end in spans]


def refusal_of_changed_text(files: Files) -> Callable[[], None]:
    """A check for a library whose offsets point into the normalized text, and are never trimmed."""
    trims = cache(lambda: '"trim_offsets": true' in json.dumps(files.document.get("post_processor")))

    def refuse() -> None:
        if not files.description["lossless"] or trims():
            raise NotImplementedError("its offsets point into the normalized text, and are not trimmed")

    return refuse
