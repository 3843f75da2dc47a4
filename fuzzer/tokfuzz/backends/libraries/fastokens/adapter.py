"""fastokens, from 0.1.1, on `tokenizer.json`."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from fastokens import _native

from tokfuzz.backends.libraries.blocks import refuse_batch, refuse_segments
from tokfuzz.backends.libraries.tokenizer_files import read_json, require


class Fastokens:
    def __init__(self, native: Any) -> None:
        self.version = version("fastokens")
        self._tokenizer = native
        self.encode_ordinary = self._ordinary if hasattr(native, "encode_ordinary") else None
        self.encode_segments = self._segments if hasattr(native, "encode_segments") else None

    def encode(self, text: str, add_special_tokens: bool = False) -> Any:
        return self._tokenizer.encode(text, add_special_tokens=add_special_tokens).ids

    def _ordinary(self, text: str) -> Any:
        return self._tokenizer.encode_ordinary(text).ids

    def _segments(self, segments: list[dict[str, Any]]) -> Any:
        refuse_segments(self._tokenizer)
        return self._tokenizer.encode_segments(
            [(part["text"], part["allow_special"]) for part in segments]
        ).ids

    def encode_batch(self, texts: list[str]) -> list[Any]:
        refuse_batch(self._tokenizer)
        return [encoding.ids for encoding in self._tokenizer.encode_batch(texts, add_special_tokens=False)]

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        return self._tokenizer.decode(ids, skip_special_tokens=skip_special_tokens)

    def decode_stream(self, ids: list[int], skip_special_tokens: bool) -> Iterator[str]:
        stream = _native.DecodeStream(skip_special_tokens=skip_special_tokens)
        return (stream.step(self._tokenizer, token) or "" for token in ids)


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Fastokens:
    try:
        return Fastokens(_native.Tokenizer.from_file(require(tokenizer, "json_file")))
    except ValueError as error:
        if "model error" not in str(error) or "type" in read_json(tokenizer)["model"]:
            raise
        raise NotImplementedError(
            f'this tokenizer.json has no "type" in its "model", which fastokens needs up to 0.3.2 ({error})'
        ) from error
