"""Hugging Face's tokenizers, from 0.19 to 1.x. From 1.0, a tokenizer is compiled before it is used."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import tokenizers

from tokfuzz.backends.libraries.blocks import refuse_batch, refuse_segments
from tokfuzz.backends.libraries.segments import encode_each_segment
from tokfuzz.backends.libraries.tokenizer_files import require

_COMPILES = hasattr(tokenizers.Tokenizer, "compile")


def _usable(source: Any) -> Any:
    return source.compile() if _COMPILES else source


def unbounded(path: str) -> Any:
    """Without the file's truncation and padding, which chat prompts are not subject to."""
    return _usable(_without_blocks(tokenizers.Tokenizer.from_file(path)))


def _without_blocks(source: Any) -> Any:
    if _COMPILES:
        source.truncation = source.padding = None
    else:
        source.no_truncation()
        source.no_padding()
    return source


def _without_added_tokens(source: Any) -> Any:
    """`encode_special_tokens` would still match the added tokens that are not flagged special.

    The copy shares the model, so before 1.0 it costs nothing to make.
    """
    copy: Any = tokenizers.Tokenizer(source.model)
    for part in ("normalizer", "pre_tokenizer", "piece_normalizer", "post_processor"):
        if getattr(source, part, None) is not None:
            setattr(copy, part, getattr(source, part))
    if _COMPILES:
        copy.truncation, copy.padding = source.truncation, source.padding
        return copy.compile()
    if source.truncation:
        copy.enable_truncation(**source.truncation)
    if source.padding:
        copy.enable_padding(**source.padding)
    return copy


class Tokenizers:
    def __init__(self, path: str, ignore_blocks: bool = False) -> None:
        self.version = version("tokenizers")
        source = tokenizers.Tokenizer.from_file(path)
        self._source = _without_blocks(source) if ignore_blocks else source
        self._tokenizer = _usable(self._source)
        self._ordinary = _without_added_tokens(self._source)
        self.encode_offsets = self._offsets if hasattr(tokenizers.Encoding, "offsets") else None
        self.decode_stream = self._stream if hasattr(tokenizers.decoders, "DecodeStream") else None

    def encode(self, text: str, add_special_tokens: bool = False) -> Any:
        return self._tokenizer.encode(text, add_special_tokens=add_special_tokens).ids

    def encode_ordinary(self, text: str) -> Any:
        return self._ordinary.encode(text, add_special_tokens=False).ids

    def _offsets(self, text: str) -> Any:
        return self._tokenizer.encode(text, add_special_tokens=False).offsets

    def encode_segments(self, segments: list[dict[str, Any]]) -> list[int]:
        refuse_segments(self._source)
        return encode_each_segment(self, segments)

    def encode_batch(self, texts: list[str]) -> list[Any]:
        refuse_batch(self._source)
        return [encoding.ids for encoding in self._tokenizer.encode_batch(texts, add_special_tokens=False)]

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        return self._tokenizer.decode(ids, skip_special_tokens=skip_special_tokens)

    def _stream(self, ids: list[int], skip_special_tokens: bool) -> Iterator[str]:
        if _COMPILES:
            stream = self._tokenizer.decode_stream(skip_special_tokens=skip_special_tokens)
            return (stream.step(token) or "" for token in ids)
        stream = tokenizers.decoders.DecodeStream(skip_special_tokens=skip_special_tokens)
        return (stream.step(self._tokenizer, token) or "" for token in ids)


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Tokenizers:
    return Tokenizers(require(tokenizer, "json_file"), options.get("ignore_blocks", False))
