"""Starts an npm package's host program. Its adapter can also ask for `js_pattern` and `builtin_encoding`."""

import re
from typing import Any

from tokfuzz.backends.ecosystems.packaged import adapter as packaged
from tokfuzz.backends.ecosystems.packaged.encodings import builtin_encoding

_UNICODE_CLASSES = {r"\s": r"\p{White_Space}", r"\S": r"\P{White_Space}", r"\d": r"\p{Nd}", r"\D": r"\P{Nd}"}
# Case-insensitive matching also takes the long s for an "s", and the Kelvin sign for a "k".
_THIRD_CASES = {"s": "\u017f", "k": "\u212a"}


def _javascript_pattern(pattern: str) -> str:
    """JavaScript has no `(?i:...)`, and its `\\s` and `\\d` match other characters than Rust's do."""

    def any_case(words: re.Match[str]) -> str:
        letters = (f"[{c}{c.upper()}{_THIRD_CASES.get(c, '')}]" if c.isalpha() else c for c in words[1])
        return f"(?:{''.join(letters)})"

    pattern = re.sub(r"\(\?i:([a-z'|]+)\)", any_case, pattern)
    return re.sub(r"\\.", lambda escape: _UNICODE_CLASSES.get(escape[0], escape[0]), pattern)


def load_fields(tokenizer: dict[str, Any]) -> dict[str, Any]:
    pattern = tokenizer["pattern"]
    return packaged.load_fields(tokenizer) | {
        "js_pattern": pattern and _javascript_pattern(pattern),
        "builtin_encoding": builtin_encoding(tokenizer),
    }


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Any:
    return packaged.load(load_fields(tokenizer), options)
