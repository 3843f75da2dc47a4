"""llama.cpp's tokenizer on a GGUF file, in the host's own process."""

from types import SimpleNamespace
from typing import Any

from tokfuzz.backends.libraries.libllama import calls
from tokfuzz.backends.libraries.loader import Files

_WORDPIECE = 3


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Any:
    if tokenizer["format"] != "gguf":
        raise NotImplementedError("needs a GGUF: name the file itself, as in -b model.gguf")
    files = Files(tokenizer, options | {"file": tokenizer["model_file"]})
    loaded = SimpleNamespace(**calls.load(files), version=options["version"])
    if loaded.llama.llama_vocab_type(loaded.vocab) == _WORDPIECE:
        loaded.decode = (
            None  # The converter respells `##ing`, so llama.cpp is not meant to decode as BERT does.
        )
    if options.get("is_reference") and not tokenizer["chat_template"]:
        loaded.chat = None
    return loaded
