"""gigatoken, on `tokenizer.json` or a SentencePiece model, and with `convert=own` on a known rank file."""

from pathlib import Path
from typing import Any

import gigatoken

from tokfuzz.backends.libraries.loader import Files, Operations, adapter

_PATTERN_NAMES = {
    "r50k_base": "r50k",
    "p50k_base": "r50k",
    "cl100k_base": "cl100k",
    "qwen": "qwen2",
    **dict.fromkeys(("o200k_base", "o200k_harmony", "llama4"), "o200k"),
    **dict.fromkeys(("kimi_k2", "kimi_k25", "kimi_k3"), "kimi"),
}


@adapter("gigatoken")
def load(files: Files) -> Operations:
    if files.options.get("convert") == "own":
        if files.description["family"] not in _PATTERN_NAMES:
            raise NotImplementedError("it has no built-in split pattern for this rank file")
        tokenizer = gigatoken.Tokenizer.from_tiktoken(
            files.rank_file, _PATTERN_NAMES[files.description["family"]], files.specials
        )
    elif files.format == "sentencepiece":
        tokenizer = gigatoken.Tokenizer.from_sentencepiece(files.model_file)
    else:
        tokenizer = gigatoken.Tokenizer.from_json(Path(files.json_file).read_bytes())

    def encode(text: str) -> Any:
        return tokenizer.encode(text).tolist()

    def encode_batch(texts: list[str]) -> Any:
        # Without `parallel=True`, gigatoken uses only one thread in a forked process.
        return tokenizer.encode_batch_list(texts, parallel=True)

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        return tokenizer.decode(files.without_special(ids) if skip_special_tokens else ids).decode(
            errors="replace"
        )

    return locals()
