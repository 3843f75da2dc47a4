"""riptoken, on a rank file."""

from typing import Any

import riptoken

from tokfuzz.backends.libraries.loader import IN_HOST, Files, Operations, adapter
from tokfuzz.backends.libraries.rank_lookups import id_of, token_of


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

    if hasattr(tokenizer, "encode_single_token"):

        def token_to_id(text: str) -> list[int]:
            return id_of(tokenizer, text, files.specials)

    if hasattr(tokenizer, "decode_single_token_bytes"):

        def id_to_token(ids: list[int]) -> list[str]:
            return [token_of(tokenizer, token, files.specials) for token in ids]

    if hasattr(tokenizer, "n_vocab"):

        def vocab_size() -> Any:
            return tokenizer.n_vocab()

    return locals()
