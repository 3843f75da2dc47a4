"""Matches a tokenizer to one of OpenAI's encodings by content, for the libraries that have those built in."""

import hashlib
from pathlib import Path
from typing import Any

from tokfuzz.tokenizer.formats.families import FAMILIES, family_of_hash

_ENCODINGS = [FAMILIES[name] for name in ("r50k_base", "p50k_base", "cl100k_base", "o200k_base")]


def builtin_encoding(tokenizer: dict[str, Any]) -> str:
    """The name of the encoding that has this very rank file, split pattern and markers, or else ""."""
    markers = {marker["id"]: marker["text"] for marker in tokenizer["markers"]}
    alike = [
        one
        for one in _ENCODINGS
        if one.pattern == tokenizer["pattern"] and one.slots(one.rank_count) == markers
    ]
    if not alike or not tokenizer["rank_file"]:
        return ""
    family = family_of_hash(hashlib.sha256(Path(tokenizer["rank_file"]).read_bytes()).hexdigest())
    return family.name if family and family in alike else ""
