"""splintr, on a rank file or `tokenizer.json`."""

from collections.abc import Iterator
from functools import cached_property
from importlib.metadata import version
from typing import Any

import splintr

from tokfuzz.backends.libraries.tokenizer_files import marker_ids, require, special_filter


def _stream(decoder: Any, ids: list[int]) -> Iterator[str]:
    for token in ids:
        yield decoder.add_token(token) or ""
    yield decoder.flush()


class OnRanks:
    """A rank file has no `special` flags, so the adapter applies the configured ones."""

    def __init__(self, tokenizer: dict[str, Any]) -> None:
        self.version = version("splintr-rs")
        self._splintr = splintr.Tokenizer(tokenizer["rank_file"], tokenizer["pattern"], marker_ids(tokenizer))
        self._kept = special_filter(tokenizer)
        self.encode_ordinary = self._splintr.encode_ordinary
        self.encode_batch = self._splintr.encode_batch_with_special

    def encode(self, text: str) -> Any:
        return self._splintr.encode_with_special(text)

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        return self._splintr.decode_with_special(self._kept(ids, skip_special_tokens))

    def decode_stream(self, ids: list[int], skip_special_tokens: bool) -> Iterator[str]:
        return _stream(self._splintr.streaming_decoder_with_special(), self._kept(ids, skip_special_tokens))


class OnJson:
    def __init__(self, tokenizer: dict[str, Any]) -> None:
        self.version = version("splintr-rs")
        self._splintr = splintr.from_json(require(tokenizer, "json_file"))

    def encode(self, text: str, add_special_tokens: bool = False) -> Any:
        return self._splintr.encode(text) if add_special_tokens else self._splintr.encode_raw(text)

    @cached_property
    def _adds_tokens(self) -> bool:
        return bool(self._splintr.encode(""))

    def _refuse_template(self) -> None:
        if self._adds_tokens:
            raise NotImplementedError("this call always adds the tokenizer's BOS and EOS")

    def encode_ordinary(self, text: str) -> Any:
        self._refuse_template()
        return self._splintr.encode_ordinary(text)

    def encode_batch(self, texts: list[str]) -> Any:
        self._refuse_template()
        return self._splintr.encode_batch(texts)

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        return self._splintr.decode(ids) if skip_special_tokens else self._splintr.decode_with_special(ids)

    def decode_stream(self, ids: list[int], skip_special_tokens: bool) -> Iterator[str]:
        tokenizer = self._splintr
        start = (
            tokenizer.streaming_decoder if skip_special_tokens else tokenizer.streaming_decoder_with_special
        )
        try:
            decoder = start()
        except ValueError as error:
            raise NotImplementedError(str(error)) from error
        return _stream(decoder, ids)


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> OnRanks | OnJson:
    return OnRanks(tokenizer) if tokenizer["format"] == "ranks" else OnJson(tokenizer)
