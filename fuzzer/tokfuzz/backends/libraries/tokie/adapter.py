"""tokie, on `tokenizer.json`. Its offsets count bytes of the normalized text, so they are left out."""

from importlib.metadata import version
from typing import Any

import tokie

from tokfuzz.backends.libraries.blocks import refuse_batch
from tokfuzz.backends.libraries.tokenizer_files import require, special_filter


def _ids(encoding: Any) -> Any:
    """Early releases return a bare list."""
    return getattr(encoding, "ids", encoding)


class Tokie:
    def __init__(self, tokenizer: dict[str, Any]) -> None:
        self.version = version("tokie")
        self._tokie = tokie.Tokenizer.from_json(require(tokenizer, "json_file"))
        self._kept = special_filter(tokenizer)

    def encode(self, text: str, add_special_tokens: bool = False) -> Any:
        return _ids(self._tokie.encode(text, add_special_tokens))

    def encode_batch(self, texts: list[str]) -> list[Any]:
        refuse_batch(self._tokie)
        return [_ids(encoding) for encoding in self._tokie.encode_batch(texts, False)]

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        text = self._tokie.decode(self._kept(ids, skip_special_tokens))
        if text is None:
            raise ValueError("the ids are not valid UTF-8")
        return text


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Tokie:
    return Tokie(tokenizer)
