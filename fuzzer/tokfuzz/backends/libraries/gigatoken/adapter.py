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

    if hasattr(tokenizer, "encode_batch_padded"):

        def encode_inputs(
            text: str, max_length: int, truncation_side: str, pad_to: int, padding_side: str, pad_id: int
        ) -> Any:
            if pad_to and pad_to != max_length:
                raise NotImplementedError("padding to another length than that of truncation")
            rows, _ = tokenizer.encode_batch_padded(
                [text],
                pad_id,
                max_length=max_length or None,
                truncate=bool(max_length),
                truncate_left=truncation_side == "left",
                pad_to_max_length=bool(pad_to),
                pad_left=padding_side == "left",
            )
            return rows.tolist()

    if hasattr(tokenizer, "vocab_size"):

        def vocab_size() -> Any:
            return tokenizer.vocab_size

    return locals()
