"""IREE's tokenizer, on `tokenizer.json`. Its offsets count bytes, so they are left out."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from iree.tokenizer import Tokenizer

from tokfuzz.backends.libraries.tokenizer_files import require


class IreeTokenizer:
    def __init__(self, tokenizer: dict[str, Any]) -> None:
        self.version = version("iree-tokenizer")
        self._iree = Tokenizer.from_file(require(tokenizer, "json_file"))

    def encode(self, text: str, add_special_tokens: bool = False) -> Any:
        return self._iree.encode(text, add_special_tokens=add_special_tokens)

    def encode_batch(self, texts: list[str]) -> Any:
        return self._iree.encode_batch(texts, add_special_tokens=False)

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        return self._iree.decode(ids, skip_special_tokens=skip_special_tokens)

    def decode_stream(self, ids: list[int], skip_special_tokens: bool) -> Iterator[str]:
        stream = self._iree.decode_stream(skip_special_tokens=skip_special_tokens)
        for token in ids:
            yield stream.feed([token])
        yield stream.finalize()


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> IreeTokenizer:
    return IreeTokenizer(tokenizer)
