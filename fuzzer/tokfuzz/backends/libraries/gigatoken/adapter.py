"""gigatoken, on `tokenizer.json`. It reads rank files too, but only with a few built-in split patterns."""

from pathlib import Path
from typing import Any

import gigatoken

from tokfuzz.backends.libraries.loader import Files, Operations, adapter


@adapter("gigatoken")
def load(files: Files) -> Operations:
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
