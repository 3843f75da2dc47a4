"""Edits to a tool call's arguments. They may be a string that holds JSON, which most edits would make invalid."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from tokfuzz.model.payloads import Message

SEPARATORS = {"compact": (",", ":"), "spaced": (", ", ": ")}
VALUE_KINDS: dict[str, type] = {
    "a fraction": float,
    "null": type(None),
    "true or false": bool,
    "a whole number": int,
    "a list": list,
    "an object": dict,
}
"""The most particular comes first, since a list or an object may only be what holds it."""
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\s+|[^\s"{}\[\],:]+|.', re.DOTALL)
_MOST_TOKENS = 200


def object_in(arguments: object) -> dict[str, Any] | None:
    """The object that a string holds. None for any other value."""
    try:
        value = json.loads(arguments) if isinstance(arguments, str) else None
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def with_arguments_respelled(message: Message, style: str) -> Message:
    """A copy of the message, whose arguments in JSON strings are written again in a style of `SEPARATORS`."""

    def respelled(arguments: Any) -> Any:
        parsed = object_in(arguments)
        return (
            arguments
            if parsed is None
            else json.dumps(parsed, ensure_ascii=False, separators=SEPARATORS[style])
        )

    return dict(_map_arguments(message, respelled))


def without_values(message: Message, kind: str) -> Message:
    """A copy of the message, with a letter in place of each value of this kind among its tools' arguments."""

    def within(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: replaced(value) for key, value in node.items()}
        return list(map(replaced, node)) if isinstance(node, list) else node

    def replaced(value: Any) -> Any:
        return "a" if type(value) is VALUE_KINDS[kind] else within(value)

    def changed(arguments: Any) -> Any:
        if (parsed := object_in(arguments)) is None:
            return within(arguments)
        rest = within(parsed)
        return arguments if rest == parsed else json.dumps(rest, ensure_ascii=False)

    return dict(_map_arguments(message, changed))


def _map_arguments(node: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(node, list):
        return [_map_arguments(item, change) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: change(item) if key == "arguments" else _map_arguments(item, change)
        for key, item in node.items()
    }


def shrink_json(text: str, test: Callable[[str], bool]) -> str:
    """Deletes members and items, and keeps the spelling of the rest, which may be what the bug is about."""
    while shorter := next(filter(test, _without_a_stretch(text)), None):
        text = shorter
    return text


def _without_a_stretch(text: str) -> Iterator[str]:
    tokens = _TOKEN.findall(text)
    for size in range(len(tokens) - 2, 0, -1) if len(tokens) <= _MOST_TOKENS else ():
        for start in range(1, len(tokens) - size):
            if object_in(rest := "".join(tokens[:start] + tokens[start + size :])) is not None:
                yield rest
