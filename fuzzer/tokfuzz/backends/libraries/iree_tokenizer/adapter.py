"""IREE's tokenizer, on `tokenizer.json`."""

from collections.abc import Iterator
from typing import Any

import iree.tokenizer

from tokfuzz.backends.libraries.loader import Files, Operations, adapter
from tokfuzz.backends.libraries.offsets import from_byte_offsets, refusal_of_changed_text


@adapter("iree-tokenizer")
def load(files: Files) -> Operations:
    if files.options.get("convert") == "own":
        # It takes the split pattern and the markers from the name of one of OpenAI's encodings.
        tokenizer = iree.tokenizer.Tokenizer.from_tiktoken(files.rank_file, files.description["family"] or "")
    else:
        tokenizer = iree.tokenizer.Tokenizer.from_file(files.json_file)
    refuse_changed_text = refusal_of_changed_text(files)

    def encode(text: str, add_special_tokens: bool = False) -> Any:
        return tokenizer.encode(text, add_special_tokens=add_special_tokens)

    def encode_batch(texts: list[str]) -> Any:
        return tokenizer.encode_batch(texts, add_special_tokens=False)

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        return tokenizer.decode(ids, skip_special_tokens=skip_special_tokens)

    def decode_stream(ids: list[int], skip_special_tokens: bool) -> Iterator[str]:
        stream = tokenizer.decode_stream(skip_special_tokens=skip_special_tokens)
        for token in ids:
            yield stream.feed([token])
        yield stream.finalize()

    def encode_offsets(text: str) -> Any:
        refuse_changed_text()
        return from_byte_offsets(text, tokenizer.encode_rich(text).offsets.tolist())

    def decode_batch(batch: list[list[int]], skip_special_tokens: bool) -> Any:
        return tokenizer.decode_batch(batch, skip_special_tokens=skip_special_tokens)

    def token_to_id(text: str) -> list[int]:
        return [found for found in [tokenizer.token_to_id(text)] if found is not None]

    def id_to_token(ids: list[int]) -> list[str]:
        # Its ids are signed 32-bit numbers.
        return [(token < 2**31 and tokenizer.id_to_token(token)) or "" for token in ids]

    def vocab_size() -> Any:
        return tokenizer.vocab_size

    return locals()
