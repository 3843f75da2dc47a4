"""fastokens, from 0.1.1, on `tokenizer.json` or, with `convert=own`, on a rank file."""

from collections.abc import Iterator
from typing import Any

import fastokens._native

from tokfuzz.backends.libraries.loader import Files, Operations, adapter
from tokfuzz.backends.libraries.refusals import refuse_padded_batch, refuse_segments_with_blocks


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

    def decode_stream(ids: list[int], skip_special_tokens: bool) -> Iterator[str]:
        stream = fastokens._native.DecodeStream(skip_special_tokens=skip_special_tokens)
        return (stream.step(tokenizer, token) or "" for token in ids)

    return locals()
