"""A tool call's arguments may be a string that holds JSON. Most edits to such a string only make it invalid."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from tokfuzz.model.payloads import Message

SEPARATORS = {"compact": (",", ":"), "spaced": (", ", ": ")}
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

    def respelled(node: Any) -> Any:
        if isinstance(node, list):
            return list(map(respelled, node))
        if not isinstance(node, dict):
            return node
        if (arguments := object_in(node.get("arguments"))) is not None:
            return node | {
                "arguments": json.dumps(arguments, ensure_ascii=False, separators=SEPARATORS[style])
            }
        return {key: respelled(item) for key, item in node.items()}

    return dict(respelled(message))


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
