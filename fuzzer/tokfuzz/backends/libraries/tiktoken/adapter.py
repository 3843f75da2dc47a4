"""OpenAI's tiktoken, on a rank file."""

from importlib.metadata import version
from typing import Any

import tiktoken

from tokfuzz.backends.libraries.segments import encode_each_segment
from tokfuzz.backends.libraries.tokenizer_files import (
    marker_ids,
    markers_to_allow,
    read_ranks,
    special_filter,
)


class Tiktoken:
    def __init__(self, tokenizer: dict[str, Any]) -> None:
        self.version = version("tiktoken")
        self._encoding = tiktoken.Encoding(
            "tokfuzz",
            mergeable_ranks=read_ranks(tokenizer),
            pat_str=tokenizer["pattern"],
            special_tokens=marker_ids(tokenizer),
        )
        self._allowed = markers_to_allow(tokenizer)
        self._kept = special_filter(tokenizer)

    def encode(self, text: str) -> list[int]:
        return self._encoding.encode(text, allowed_special=self._allowed(text), disallowed_special=())

    def encode_ordinary(self, text: str) -> list[int]:
        return self._encoding.encode_ordinary(text)

    encode_segments = encode_each_segment

    def encode_batch(self, texts: list[str]) -> list[list[int]]:
        return self._encoding.encode_batch(texts, allowed_special="all")

    def decode(self, ids: list[int], skip_special_tokens: bool) -> str:
        return self._encoding.decode(self._kept(ids, skip_special_tokens))


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Tiktoken:
    return Tiktoken(tokenizer)
