"""IREE's tokenizer, on `tokenizer.json`. Its offsets count bytes, so they are left out."""

from collections.abc import Iterator
from typing import Any

import iree.tokenizer

from tokfuzz.backends.libraries.loader import Files, Operations, adapter


@adapter("iree-tokenizer")
def load(files: Files) -> Operations:
    if files.options.get("convert") == "own":
        # It takes the split pattern and the markers from the name of one of OpenAI's encodings.
        tokenizer = iree.tokenizer.Tokenizer.from_tiktoken(files.rank_file, files.description["family"] or "")
    else:
        tokenizer = iree.tokenizer.Tokenizer.from_file(files.json_file)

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

    return locals()
