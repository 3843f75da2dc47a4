"""Starts a library's host program, and does the work that would otherwise be repeated in every language."""

from collections.abc import Callable, Container
from functools import wraps
from typing import Any

from tokfuzz.backends.ecosystems.command import adapter as command

_REQUIRED_FIELDS = {
    "rank_file": "a rank file",
    "json_file": "a tokenizer.json",
    "own_file": "a rank file or a tokenizer.json",
    "pattern": "a split pattern",
}


def load_fields(tokenizer: dict[str, Any]) -> dict[str, Any]:
    """Every value that an adapter's `load` can ask for by name, given `Tokenizer.for_host()`."""
    return tokenizer | {
        "own_file": tokenizer["rank_file" if tokenizer["format"] == "ranks" else "json_file"],
        "marker_ids": [[marker["text"], marker["id"]] for marker in tokenizer["markers"]],
    }


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Any:
    fields = load_fields(tokenizer)
    for name, description in _REQUIRED_FIELDS.items():
        if name in options["load_parameters"] and fields[name] is None:
            raise NotImplementedError(f"it needs {description}")
    program = command.load(fields, options)
    special_ids = {marker["id"] for marker in tokenizer["markers"] if marker["special"]}
    for op in options["cannot_skip_special_tokens"]:
        if decode := getattr(program, op, None):  # the adapter may withhold it for this tokenizer
            setattr(program, op, _skipping(special_ids, decode))
    return program


def without_ids(ids: list[Any], dropped: Container[int]) -> list[Any]:
    """`ids` may also be a batch of lists of ids."""
    if ids and isinstance(ids[0], list):
        return [without_ids(each, dropped) for each in ids]
    return [token for token in ids if token not in dropped]


def _skipping(special_ids: set[int], decode: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `skip_special_tokens` to a decoder that lacks it, by dropping those ids as the library's users do."""

    @wraps(decode)
    def decode_kept_ids(ids: list[Any], skip_special_tokens: bool, **prompt: list[int]) -> Any:
        if skip_special_tokens:
            ids = without_ids(ids, special_ids)
            prompt = {name: without_ids(value, special_ids) for name, value in prompt.items()}
        return decode(ids, False, **prompt)

    return decode_kept_ids
