"""splintr, on a rank file or `tokenizer.json`."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import splintr

from tokfuzz.backends.libraries.loader import Files, Operations, adapter


def _pieces(stream: Any, ids: list[int]) -> Iterator[str]:
    for token in ids:
        yield stream.add_token(token) or ""
    yield stream.flush()


def _on_ranks(files: Files) -> Operations:
    tokenizer = splintr.Tokenizer(files.rank_file, files.pattern, files.specials)

    def encode(text: str) -> Any:
        return tokenizer.encode_with_special(text)

    def encode_ordinary(text: str) -> Any:
        return tokenizer.encode_ordinary(text)

    def encode_batch(texts: list[str]) -> Any:
        return tokenizer.encode_batch_with_special(texts)

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        return tokenizer.decode_with_special(files.without_special(ids) if skip_special_tokens else ids)

    def decode_stream(ids: list[int], skip_special_tokens: bool) -> Iterator[str]:
        return _pieces(
            tokenizer.streaming_decoder_with_special(),
            files.without_special(ids) if skip_special_tokens else ids,
        )

    def vocab_size() -> Any:
        return tokenizer.vocab_size

    return locals()


def _on_json(files: Files) -> Operations:
    tokenizer = splintr.from_json(files.json_file)
    adds_tokens = cache(lambda: bool(tokenizer.encode("")))

    def refuse_added_tokens() -> None:
        if adds_tokens():
            raise NotImplementedError("this call always adds the tokenizer's BOS and EOS")

    def encode(text: str, add_special_tokens: bool = False) -> Any:
        return tokenizer.encode(text) if add_special_tokens else tokenizer.encode_raw(text)

    def encode_ordinary(text: str) -> Any:
        refuse_added_tokens()
        return tokenizer.encode_ordinary(text)

    def encode_batch(texts: list[str]) -> Any:
        refuse_added_tokens()
        return tokenizer.encode_batch(texts)

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        return tokenizer.decode(ids) if skip_special_tokens else tokenizer.decode_with_special(ids)

    def decode_stream(ids: list[int], skip_special_tokens: bool) -> Iterator[str]:
        try:
            if skip_special_tokens:
                return _pieces(tokenizer.streaming_decoder(), ids)
            return _pieces(tokenizer.streaming_decoder_with_special(), ids)
        except ValueError as error:  # This comes from opening the stream, since `_pieces` runs only later.
            raise NotImplementedError(str(error)) from error

    def decode_batch(batch: list[list[int]], skip_special_tokens: bool) -> Any:
        if not skip_special_tokens:
            raise NotImplementedError("a batch always skips special tokens")
        return tokenizer.decode_batch(batch)

    def vocab_size() -> Any:
        return tokenizer.vocab_size

    return locals()


@adapter("splintr-rs")
def load(files: Files) -> Operations:
    return _on_ranks(files) if files.format == "ranks" else _on_json(files)
