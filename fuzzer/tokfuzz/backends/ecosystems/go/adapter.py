"""Starts a Go module's host program, and works out the fields that only Go adapters can ask for."""

import re
from typing import Any

from tokfuzz.backends.ecosystems.packaged import adapter as packaged
from tokfuzz.backends.ecosystems.packaged.encodings import builtin_encoding
from tokfuzz.tokenizer.formats.families import FAMILIES

_OPENAI_ENCODINGS = ("r50k_base", "cl100k_base", "o200k_base")
# Possessive quantifiers, and an intersection of classes, which regexp2 would take for two ampersands.
_NOT_IN_REGEXP2 = re.compile(r"&&|(?<!\\)[+*?]\+|[0-9]}\+")


def _regexp2_pattern(pattern: str) -> str:
    """regexp2 writes `[A&&[^B]]` as `[A-[B]]`."""
    pattern = pattern.replace("&&[^", "-[")
    return "" if _NOT_IN_REGEXP2.search(pattern) else pattern


def load_fields(tokenizer: dict[str, Any]) -> dict[str, Any]:
    """Adds these fields, each of which is "" if it does not apply:

    - `regexp2_pattern`: the split pattern for the package regexp2.
    - `pattern_encoding`: an encoding of OpenAI's that has this split pattern.
    - `builtin_encoding`: the encoding of OpenAI's that has this very rank file, split pattern and markers.
    """
    pattern = tokenizer["pattern"] or ""
    with_pattern = [name for name in _OPENAI_ENCODINGS if FAMILIES[name].pattern == pattern]
    return packaged.load_fields(tokenizer) | {
        "regexp2_pattern": _regexp2_pattern(pattern),
        "pattern_encoding": next(iter(with_pattern), ""),
        "builtin_encoding": builtin_encoding(tokenizer),
    }


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Any:
    return packaged.load(load_fields(tokenizer), options)
