"""An adapter package's `load(path)`, named by an entry point as a function or as the module that has it."""

from pkgutil import resolve_name
from typing import Any

from tokfuzz.backends.ecosystems.user.adapter import UserAdapter


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> UserAdapter:
    target = resolve_name(options["value"])
    return UserAdapter(target if callable(target) else target.load, tokenizer, options["version"])
