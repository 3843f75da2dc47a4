"""OpenAI's tiktoken, on a rank file."""

from typing import Any

import tiktoken

from tokfuzz.backends.libraries.copies import python_copy, refuse_skipping
from tokfuzz.backends.libraries.loader import IN_HOST, Files, Operations, adapter
from tokfuzz.backends.libraries.rank_lookups import id_of, token_of
from tokfuzz.backends.libraries.segments import encode_each_segment


@adapter("tiktoken")
def load(files: Files) -> Operations:
    tokenizer = tiktoken.Encoding(
        "repro", pat_str=files.pattern, mergeable_ranks=files.ranks, special_tokens=files.specials
    )

    def encode(text: str) -> list[int]:
        if IN_HOST:
            return tokenizer.encode(text, allowed_special=files.markers_to_allow(text), disallowed_special=())
        return tokenizer.encode(text, allowed_special="all")

    def encode_ordinary(text: str) -> list[int]:
        return tokenizer.encode_ordinary(text)

    def encode_segments(segments: list[Any]) -> list[int]:
        return encode_each_segment(segments, encode, encode_ordinary)

    def encode_batch(texts: list[str]) -> list[list[int]]:
        return tokenizer.encode_batch(texts, allowed_special="all")

    def decode(ids: list[int], skip_special_tokens: bool) -> str:
        return tokenizer.decode(files.without_special(ids) if skip_special_tokens else ids)

    def decode_batch(batch: list[list[int]], skip_special_tokens: bool) -> list[str]:
        if skip_special_tokens:
            raise NotImplementedError("skip_special_tokens")
        return tokenizer.decode_batch(batch)

    def token_to_id(text: str) -> list[int]:
        return id_of(tokenizer, text, files.specials)

    def id_to_token(ids: list[int]) -> list[str]:
        return [token_of(tokenizer, token, files.specials) for token in ids]

    def vocab_size() -> Any:
        return tokenizer.n_vocab

    def copy_by(source: Any, way: str) -> Any:
        return python_copy(source, way)

    def encode_with(source: Any, text: str, add_special_tokens: bool) -> Any:
        return source.encode(text, allowed_special="all")

    def decode_with(source: Any, ids: list[int], skip_special_tokens: bool) -> Any:
        refuse_skipping(skip_special_tokens)
        return source.decode(ids)

    return locals()
