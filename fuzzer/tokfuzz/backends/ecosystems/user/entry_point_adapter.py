"""Loads an adapter package. Its entry point names either the function `load(path)` or that function's module."""

from pkgutil import resolve_name
from typing import Any

from tokfuzz.backends.ecosystems.user.adapter import UserAdapter


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> UserAdapter:
    target = resolve_name(options["value"])
    return UserAdapter(target if callable(target) else target.load, tokenizer, options["version"])
