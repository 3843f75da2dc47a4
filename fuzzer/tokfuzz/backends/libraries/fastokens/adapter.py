"""fastokens, from 0.1.1, on `tokenizer.json` or, with `convert=own`, on a rank file."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import fastokens._native

from tokfuzz.backends.libraries.blocks import padding_of, truncation_of, with_blocks
from tokfuzz.backends.libraries.loader import Files, Operations, adapter
from tokfuzz.backends.libraries.refusals import refuse_padded_batch, refuse_segments_with_blocks
from tokfuzz.backends.libraries.streams import stream_after


def refuse_release_without_ranks() -> None:
    if not hasattr(fastokens._native.Tokenizer, "from_tiktoken"):
        raise NotImplementedError("this release cannot read a rank file")


@adapter("fastokens")
def load(files: Files) -> Operations:
    try:
        if files.options.get("convert") == "own":
            refuse_release_without_ranks()
            tokenizer = fastokens._native.Tokenizer.from_tiktoken(
                files.rank_file, files.pattern, files.specials
            )
        else:
            tokenizer = fastokens._native.Tokenizer.from_file(files.json_file)
    except ValueError as error:
        if "model error" not in str(error) or "type" in files.document["model"]:
            raise
        raise NotImplementedError(
            f'this tokenizer.json has no "type" in its "model", which fastokens needs up to 0.3.2 ({error})'
        ) from error

    def encode(text: str, add_special_tokens: bool = False) -> Any:
        return tokenizer.encode(text, add_special_tokens=add_special_tokens).ids

    if hasattr(tokenizer, "encode_ordinary"):

        def encode_ordinary(text: str) -> Any:
            return tokenizer.encode_ordinary(text).ids

    if hasattr(tokenizer, "encode_segments"):

        def encode_segments(segments: list[Any]) -> Any:
            refuse_segments_with_blocks(tokenizer)
            return tokenizer.encode_segments([(s["text"], s["allow_special"]) for s in segments]).ids

    def encode_batch(texts: list[str]) -> list[Any]:
        refuse_padded_batch(tokenizer)
        return [one.ids for one in tokenizer.encode_batch(texts, add_special_tokens=False)]

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        return tokenizer.decode(ids, skip_special_tokens=skip_special_tokens)

    if hasattr(tokenizer, "truncation"):

        def encode_inputs(
            text: str,
            add_special_tokens: bool,
            max_length: int,
            truncation_side: str,
            truncation_strategy: str,
            pad_to: int,
            pad_multiple: int,
            padding_side: str,
            pad_id: int,
            output: str,
        ) -> Any:
            truncation = truncation_of(max_length, 0, truncation_strategy, truncation_side)
            padding = padding_of(pad_to, pad_multiple, padding_side, pad_id)
            encoding = with_blocks(
                tokenizer,
                truncation,
                padding,
                lambda: tokenizer.encode(text, add_special_tokens=add_special_tokens),
            )
            return [getattr(encoding, output)]

    if hasattr(tokenizer, "decode_batch"):

        def decode_batch(batch: list[list[int]], skip_special_tokens: bool) -> Any:
            return tokenizer.decode_batch(batch, skip_special_tokens=skip_special_tokens)

    if hasattr(tokenizer, "token_to_id"):

        def token_to_id(text: str) -> list[int]:
            return [found for found in [tokenizer.token_to_id(text)] if found is not None]

    if hasattr(tokenizer, "id_to_token"):

        def id_to_token(ids: list[int]) -> list[str]:
            return [tokenizer.id_to_token(token) or "" for token in ids]

    if hasattr(tokenizer, "vocab_size"):

        def vocab_size() -> Any:
            return tokenizer.vocab_size

    def decode_stream(ids: list[int], skip_special_tokens: bool, prompt_ids: list[int]) -> Iterator[str]:
        stream = stream_after(fastokens._native.DecodeStream, prompt_ids, skip_special_tokens)
        return (stream.step(tokenizer, token) or "" for token in ids)

    if hasattr(tokenizer, "add_tokens") and files.options.get("convert") != "own":

        def with_tokens(tokens: list[Any]) -> Any:
            extended = fastokens._native.Tokenizer.from_file(files.json_file)
            for token in tokens:
                extended.encode(token["content"])  # A cache must not keep these ids.
            extended.add_tokens([SimpleNamespace(**token) for token in tokens])
            return extended

    def encode_with(source: Any, text: str, add_special_tokens: bool) -> Any:
        return source.encode(text, add_special_tokens=add_special_tokens).ids

    def decode_with(source: Any, ids: list[int], skip_special_tokens: bool) -> Any:
        return source.decode(ids, skip_special_tokens=skip_special_tokens)

    return locals()
