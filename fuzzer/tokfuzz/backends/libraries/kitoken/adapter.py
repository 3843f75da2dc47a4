"""kitoken, on the model's own file. It would guess a rank file's pattern, so it gets the conversion."""

from importlib.metadata import version
from typing import Any

import kitoken

from tokfuzz.backends.libraries.tokenizer_files import require, special_filter


class Kitoken:
    def __init__(self, tokenizer: dict[str, Any]) -> None:
        self.version = version("kitoken")
        if tokenizer["format"] == "sentencepiece":
            self._kitoken = kitoken.Kitoken.from_sentencepiece_file(tokenizer["model_file"])
        elif tokenizer["format"] == "tekken":
            self._kitoken = kitoken.Kitoken.from_tekken_file(tokenizer["model_file"])
        else:
            self._kitoken = kitoken.Kitoken.from_tokenizers_file(require(tokenizer, "json_file"))
        self._kept = special_filter(tokenizer)

    def encode(self, text: str) -> Any:
        return self._kitoken.encode(text, True)

    def encode_batch(self, texts: list[str]) -> Any:
        return self._kitoken.encode_all(texts, True)

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        # Its own option goes by kinds of its own, which are not the file's `special` flags.
        return self._kitoken.decode(self._kept(ids, skip_special_tokens), True).decode(errors="replace")


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Kitoken:
    return Kitoken(tokenizer)
