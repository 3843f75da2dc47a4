"""Calls and cases: the inputs that every stage passes along."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from tokfuzz.model.difference import common_prefix
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.text import byte_length

NO_OPTIONS: Mapping[str, Any] = {}


class Call(NamedTuple):
    """One operation with its arguments. Neither the payload nor the options are ever changed in place."""

    op: str
    payload: Any
    """Plain JSON data, as `Operation.payload` says: a string, or a list of strings, ids or dicts."""
    options: Mapping[str, Any] = NO_OPTIONS
    """A plain dict of the options that differ from their defaults."""

    def option(self, name: str) -> Any:
        return self.options.get(name, OPERATIONS[self.op].defaults.get(name))


Case = tuple[Call, ...]
"""Calls run singly, back to back, on one thread of one backend instance."""


def make_call(op: str, payload: Any, **options: Any) -> Call:
    """A call without the options that are at their defaults, so that equal calls compare equal."""
    defaults = OPERATIONS[op].defaults
    return Call(op, payload, {name: value for name, value in options.items() if value != defaults[name]})


# Values under these keys give a conversation its structure; they are not text to be fuzzed.
_STRUCTURAL = frozenset({"role", "type", "thinking_effort"})


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in _STRUCTURAL:
                yield from _strings(item)


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_map_strings(item, change) for item in value]
    if isinstance(value, dict):
        return {k: item if k in _STRUCTURAL else _map_strings(item, change) for k, item in value.items()}
    return value


def texts_of(call: Call) -> list[str]:
    """Every free text in the call, in the order that `map_texts` visits them."""
    if isinstance(call.payload, str):
        return [call.payload]
    return [*_strings(call.payload), *_strings(call.options)]


def map_texts(call: Call, change: Callable[[str], str]) -> Call:
    return Call(call.op, _map_strings(call.payload, change), _map_strings(call.options, change))


def call_size(call: Call) -> int:
    """Bytes of text, or the number of ids."""
    if isinstance(call.payload, str):
        return byte_length(call.payload)
    if call.payload and isinstance(call.payload[0], int):
        return len(call.payload)
    return sum(map(byte_length, texts_of(call)))


def case_size(case: Case) -> int:
    return sum(map(call_size, case))


def shared_prefix(case: Case) -> int:
    """How many characters the last two calls' texts have in common at the start."""
    if len(case) < 2 or not all(isinstance(call.payload, str) for call in case[-2:]):
        return 0
    return common_prefix(case[-2].payload, case[-1].payload)


def features_of(call: Call) -> set[str]:
    """The structure of a conversation, such as `role=tool`, `name` or `content.type=image`."""
    features: set[str] = set()
    for message in call.payload:
        features |= message_features(message)
    for name, value in call.options.items():
        if name == "chat_template_kwargs":
            features |= {f"{name}.{key}={item!r:.20}" for key, item in value.items()}
        else:
            features.add(name)
    return features


def message_features(message: dict[str, Any]) -> set[str]:
    features = {f"role={message['role']}", *message} - {"role", "role=user", "content"}
    content = message.get("content")
    if isinstance(content, list):
        features |= {"content.parts", *(f"content.type={part['type']}" for part in content)}
    elif content is None:
        features.add("content=null")
    return features - {"content.type=text"}
