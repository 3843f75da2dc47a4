"""riptoken, on a rank file."""

from typing import Any

import riptoken

from tokfuzz.backends.libraries.loader import IN_HOST, Files, Operations, adapter


@adapter("riptoken")
def load(files: Files) -> Operations:
    tokenizer: Any = riptoken.CoreBPE(files.ranks, files.specials, files.pattern)

    def encode(text: str) -> Any:
        return tokenizer.encode(text, files.markers_to_allow(text) if IN_HOST else set(files.specials))

    def encode_ordinary(text: str) -> Any:
        return tokenizer.encode_ordinary(text)

    if hasattr(tokenizer, "encode_batch"):

        def encode_batch(texts: list[str]) -> Any:
            return tokenizer.encode_batch(texts, set(files.specials))

    def text_of(ids: list[int]) -> Any:
        if hasattr(riptoken.CoreBPE, "decode"):
            return tokenizer.decode(ids)
        return tokenizer.decode_bytes(ids).decode(errors="replace")

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        return text_of(files.without_special(ids) if skip_special_tokens else ids)

    return locals()
