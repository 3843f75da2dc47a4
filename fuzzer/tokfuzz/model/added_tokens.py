"""The tokens that a call adds to a tokenizer at run time, written as the entries of a tokenizer.json are."""

from collections.abc import Mapping
from typing import Any

from tokfuzz.model.json_reading import expect, fail, required
from tokfuzz.model.text import has_surrogate

ADDED_TOKENS = "added_tokens"
"""The option that holds them. It is no free text, since each change to it costs a new copy of the tokenizer."""
FLAGS = ("special", "normalized", "lstrip", "rstrip", "single_word")

AddedToken = dict[str, Any]
"""Its `content`, and those of `FLAGS` that are set."""


def added_tokens_in(options: Mapping[str, Any]) -> list[AddedToken]:
    return options.get(ADDED_TOKENS) or []


def flags_of(token: AddedToken) -> list[str]:
    return [flag for flag in FLAGS if token.get(flag)]


def with_all_flags(token: AddedToken) -> AddedToken:
    """Libraries have different defaults, so an adapter is told every flag."""
    return {"content": token["content"]} | {flag: bool(token.get(flag)) for flag in FLAGS}


def check_added_token(token: AddedToken, path: str) -> None:
    content = required(token, "content", path, str)
    if not content or has_surrogate(content):
        fail(f"{path}.content", "must be a text of at least one character, without lone surrogates")
    for key in token.keys() - {"content"}:
        if key not in FLAGS:
            fail(f"{path}.{key}", f"is not a flag of an added token; expected one of {', '.join(FLAGS)}")
        expect(token[key], f"{path}.{key}", bool)
