"""An adapter whose `encode` is told which GGUF to use, so that one host can try many small files."""

from functools import cache
from types import SimpleNamespace
from typing import Any

from tokfuzz.backends.libraries.libllama.binding import load_vocabulary, open_library, tokenize
from tokfuzz.backends.libraries.libllama.load_log import refuse_with_logged_reason


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Any:
    llama = open_library(options["library"])

    @cache
    def vocab_of(file: str) -> Any:
        with refuse_with_logged_reason(llama):
            return llama.llama_model_get_vocab(load_vocabulary(llama, file))

    def encode(text: str, file: str, add_special_tokens: bool = False, parse_special: bool = True) -> Any:
        return tokenize(llama, vocab_of(file), text, add_special_tokens, parse_special)

    return SimpleNamespace(encode=encode)
