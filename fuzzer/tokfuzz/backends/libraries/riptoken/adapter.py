"""riptoken, on a rank file."""

from importlib.metadata import version
from typing import Any

import riptoken

from tokfuzz.backends.libraries.tokenizer_files import (
    marker_ids,
    markers_to_allow,
    read_ranks,
    special_filter,
)


class Riptoken:
    def __init__(self, tokenizer: dict[str, Any]) -> None:
        self.version = version("riptoken")
        self._core = riptoken.CoreBPE(read_ranks(tokenizer), marker_ids(tokenizer), tokenizer["pattern"])
        self._markers = set(marker_ids(tokenizer))
        self._allowed = markers_to_allow(tokenizer)
        self._kept = special_filter(tokenizer)
        self.encode_ordinary = self._core.encode_ordinary
        self.encode_batch = self._encode_batch if hasattr(self._core, "encode_batch") else None

    def encode(self, text: str) -> Any:
        return self._core.encode(text, self._allowed(text))

    def _encode_batch(self, texts: list[str]) -> Any:
        return self._core.encode_batch(texts, self._markers)

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        ids = self._kept(ids, skip_special_tokens)
        if hasattr(self._core, "decode"):
            return self._core.decode(ids)
        return self._core.decode_bytes(ids).decode(errors="replace")


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Riptoken:
    return Riptoken(tokenizer)
