"""gigatoken, on `tokenizer.json`. It takes a rank file only with one of its own named patterns."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import gigatoken

from tokfuzz.backends.libraries.tokenizer_files import require, special_filter


class Gigatoken:
    def __init__(self, tokenizer: dict[str, Any]) -> None:
        self.version = version("gigatoken")
        self._gigatoken = gigatoken.Tokenizer.from_json(Path(require(tokenizer, "json_file")).read_bytes())
        self._kept = special_filter(tokenizer)

    def encode(self, text: str) -> Any:
        return self._gigatoken.encode(text).tolist()

    def encode_batch(self, texts: list[str]) -> Any:
        # Left to itself, it stays on one thread in a forked process.
        return self._gigatoken.encode_batch_list(texts, parallel=True)

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        return self._gigatoken.decode(self._kept(ids, skip_special_tokens)).decode(errors="replace")


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Gigatoken:
    return Gigatoken(tokenizer)
