"""Mistral's mistral-common, on a Tekken file. It never matches a marker in text."""

from typing import Any

from mistral_common.tokens.tokenizers.tekken import SpecialTokenPolicy, Tekkenizer

from tokfuzz.backends.libraries.loader import Files, Operations, adapter
from tokfuzz.backends.libraries.refusals import refusal_of


def _policy(skip_special_tokens: bool) -> Any:
    return SpecialTokenPolicy.IGNORE if skip_special_tokens else SpecialTokenPolicy.KEEP


@adapter("mistral-common")
def load(files: Files) -> Operations:
    if files.format != "tekken":
        raise NotImplementedError("needs a Tekken file")
    tokenizer = Tekkenizer.from_file(files.model_file)
    refuse_markers = refusal_of(files.specials, "markers are never matched in text")

    def encode(text: str) -> Any:
        refuse_markers(text)
        return encode_ordinary(text)

    def encode_ordinary(text: str) -> Any:
        return tokenizer.encode(text, bos=False, eos=False)

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        if hasattr(Tekkenizer, "special_token_policy"):
            tokenizer.special_token_policy = _policy(skip_special_tokens)
            return tokenizer.decode(ids)
        return tokenizer.decode(ids, special_token_policy=_policy(skip_special_tokens))

    def vocab_size() -> Any:
        return tokenizer.n_words

    return locals()
