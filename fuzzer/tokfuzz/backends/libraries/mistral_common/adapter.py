"""Mistral's mistral-common, on a Tekken file. It never matches a marker in text."""

from importlib.metadata import version
from typing import Any

from mistral_common.tokens.tokenizers import tekken

from tokfuzz.backends.libraries.tokenizer_files import marker_ids, refusing


class MistralCommon:
    def __init__(self, tokenizer: dict[str, Any]) -> None:
        self.version = version("mistral-common")
        self._tekken = tekken.Tekkenizer.from_file(tokenizer["model_file"])
        self._recognisable = refusing(marker_ids(tokenizer), "markers are never matched in text")

    def encode(self, text: str) -> Any:
        return self.encode_ordinary(self._recognisable(text))

    def encode_ordinary(self, text: str) -> Any:
        return self._tekken.encode(text, bos=False, eos=False)

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        policy = tekken.SpecialTokenPolicy.IGNORE if skip_special_tokens else tekken.SpecialTokenPolicy.KEEP
        if hasattr(type(self._tekken), "special_token_policy"):
            self._tekken.special_token_policy = policy
            return self._tekken.decode(ids)
        return self._tekken.decode(ids, special_token_policy=policy)


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> MistralCommon:
    if tokenizer["format"] != "tekken":
        raise NotImplementedError("needs a Tekken file")
    return MistralCommon(tokenizer)
