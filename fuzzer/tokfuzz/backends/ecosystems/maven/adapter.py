"""Starts a Java library's host program. Its adapter can also ask for `java_pattern` and `builtin_encoding`."""

import re
from typing import Any

from tokfuzz.backends.ecosystems.packaged import adapter as packaged
from tokfuzz.backends.ecosystems.packaged.encodings import builtin_encoding

_SCRIPT = re.compile(r"\\([pP])\{(\w{3,})\}")
_DOLLAR_OR_LITERAL = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\$")


def _java_pattern(pattern: str) -> str:
    """Java writes `\\p{Han}` as `\\p{IsHan}`, and its `$` also matches before a final line break."""
    pattern = _SCRIPT.sub(r"\\\1{Is\2}", pattern)
    return _DOLLAR_OR_LITERAL.sub(lambda found: r"\z" if found[0] == "$" else found[0], pattern)


def load_fields(tokenizer: dict[str, Any]) -> dict[str, Any]:
    pattern = tokenizer["pattern"]
    return packaged.load_fields(tokenizer) | {
        "java_pattern": pattern and _java_pattern(pattern),
        "builtin_encoding": builtin_encoding(tokenizer),
    }


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Any:
    return packaged.load(load_fields(tokenizer), options)
