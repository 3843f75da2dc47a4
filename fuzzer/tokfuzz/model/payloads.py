"""The types of input that an operation can take: a text, a pair, several texts, ids, segments or messages.

A payload itself is plain data, because calls are marshalled by the million. The object for its type, such as
`IDS`, knows how to read, write, measure, show and simplify it.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, Literal, TypedDict, TypeVar

from tokfuzz.model.json_reading import NULL, TextReader, expect, fail, required
from tokfuzz.model.json_schema import BOOLEAN, COMPACT_TEXT, NATURAL, Schema, list_of, record
from tokfuzz.model.text import byte_length, expression, shortened, to_parts, with_repeats

MAX_ID = 2**32 - 2


class Segment(TypedDict):
    text: str
    allow_special: bool


Message = dict[str, Any]
"""One message of a conversation. It stays JSON, since each chat template reads fields of its own."""
Item = str | int | list[int] | Segment | Message
Payload = str | Sequence[Item]
StringKind = Literal["text", "name", "role", "fixed"]
"""What a string in a payload is: free text, a name that may not be empty, a role, or a keyword of the format."""

P = TypeVar("P")
T = TypeVar("T")

_STRUCTURAL_KEYS = frozenset({"role", "type", "thinking_effort"})
"""The strings under these keys give a conversation its structure. They are not text to be fuzzed."""


def texts_in(value: object) -> Iterator[str]:
    """Every free text in a payload, in one of its items or in a call's options."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in _STRUCTURAL_KEYS:
                yield from texts_in(item)


def map_texts_in(value: T, change: Callable[[str], str]) -> T:
    """A copy of the value in which each text that `texts_in` lists has been changed."""
    changed: Any = value
    if isinstance(value, str):
        changed = change(value)
    elif isinstance(value, list):
        changed = [map_texts_in(item, change) for item in value]
    elif isinstance(value, dict):
        changed = {k: v if k in _STRUCTURAL_KEYS else map_texts_in(v, change) for k, v in value.items()}
    return changed  # type: ignore[no-any-return]


def read_id(data: Any, path: str) -> int:
    if not 0 <= expect(data, path, int) <= MAX_ID:
        fail(path, f"must be between 0 and {MAX_ID}")
    return int(data)


def _compact(text: str) -> str | list[list[str | int]]:
    parts = to_parts(text)
    return [list(part) for part in parts] if any(count > 1 for _, count in parts) else text


class PayloadType(Generic[P]):
    """Reading and writing deal in the fields of a call's JSON object, so that a type may have several fields."""

    name: str
    """The JSON field that holds the payload. It also serves as a noun in messages, and as a variable in repros."""
    schema: dict[str, Schema]
    """The JSON Schema of each of its fields."""
    trivial: P
    """A payload that every backend should accept."""
    holds_items = False
    """Whether it is a list of items that each hold text."""
    spread = False
    """Whether it is a list whose items are separate arguments, one for each field of `schema`."""
    optional: tuple[str, ...] = ()
    """The fields that a call may leave out. An adapter gets them by name, as None if they are left out."""

    def read(self, call: dict[str, Any], path: str, texts: TextReader) -> P:
        raise NotImplementedError

    def write(self, payload: P, *, compact: bool = False) -> dict[str, Any]:
        return {self.name: self._compacted(payload) if compact else payload}

    def _compacted(self, payload: P) -> object:
        return payload

    def size(self, payload: P) -> int:
        """Bytes of text, or the number of ids."""
        return sum(map(byte_length, self.texts(payload)))

    def texts(self, payload: P) -> list[str]:
        return list(texts_in(payload))

    def map_texts(self, payload: P, change: Callable[[str], str]) -> P:
        return map_texts_in(payload, change)

    def show(self, payload: P, limit: int) -> str:
        return shortened(json.dumps(payload), 2 * limit)

    def simplifications(self) -> Sequence[Callable[[P], P]]:
        """Changes to the whole of a long payload, which the shrinker tries in turn before it visits each item."""
        return ()

    def deletable_keys(self, fields: dict[str, Any], path: Sequence[object]) -> list[str]:
        """The keys that the shrinker may delete from an object within the payload or the options.

        `path` holds the keys and indices that lead from the payload or the options to that object.
        """
        return list(fields)

    def string_kind(self, key: object) -> StringKind:
        """How the shrinker must treat the string under this key or index."""
        return "text"


class _Text(PayloadType[str]):
    name, trivial = "text", "a"
    schema = {name: COMPACT_TEXT}  # noqa: RUF012

    def read(self, call: dict[str, Any], path: str, texts: TextReader) -> str:
        return texts.read_field(call, self.name, path)

    def _compacted(self, payload: str) -> object:
        return _compact(payload)

    def size(self, payload: str) -> int:
        return byte_length(payload)

    def texts(self, payload: str) -> list[str]:
        return [payload]

    def show(self, payload: str, limit: int) -> str:
        return expression(payload, limit=limit, ascii_only=True)


class _List(PayloadType[list[T]]):
    holds_items = True

    def __init__(self, name: str, item_schema: Schema, trivial_item: T) -> None:
        self.name, self.schema, self.trivial = name, {name: list_of(item_schema)}, [trivial_item]

    def read(self, call: dict[str, Any], path: str, texts: TextReader) -> list[T]:
        items = required(call, self.name, path, list)
        return [self._read_item(item, f"{path}.{self.name}[{i}]", texts) for i, item in enumerate(items)]

    def _read_item(self, data: Any, path: str, texts: TextReader) -> T:
        raise NotImplementedError

    def simplifications(self) -> Sequence[Callable[[list[T]], list[T]]]:
        # If only the number of items matters, they can all be the same.
        return (
            lambda items: items[:1] * len(items),
            lambda items: self.map_texts(items, lambda _: ""),
            lambda items: self.map_texts(items, lambda _: "a"),
        )


class _Texts(_List[str]):
    def _read_item(self, data: Any, path: str, texts: TextReader) -> str:
        return texts.read(data, path)

    def _compacted(self, payload: list[str]) -> object:
        return list(map(_compact, payload))

    def show(self, payload: list[str], limit: int) -> str:
        return shortened(f"[{', '.join(TEXT.show(text, limit) for text in payload[:64])}]", limit)


class _Arguments(PayloadType[list[str]]):
    """Texts that each have a field of their own. As a list, a pair shrinks to one text if a bug needs no second."""

    spread = True

    def __init__(self, name: str, *required: str, optional: tuple[str, ...] = ()) -> None:
        self.name, self.optional, self.holds_items = name, optional, bool(required)
        self.schema = dict.fromkeys((*required, *optional), COMPACT_TEXT)
        self.trivial = ["a"] * len(required)

    def read(self, call: dict[str, Any], path: str, texts: TextReader) -> list[str]:
        given = [name for name in self.schema if name not in self.optional or call.get(name) is not None]
        return [texts.read_field(call, name, path) for name in given]

    def write(self, payload: list[str], *, compact: bool = False) -> dict[str, Any]:
        return dict(zip(self.schema, map(_compact, payload) if compact else payload, strict=False))

    def show(self, payload: list[str], limit: int) -> str:
        return ", ".join(TEXT.show(text, limit) for text in payload)

    def string_kind(self, key: object) -> StringKind:
        return "fixed" if isinstance(key, str) else "text"


class _Ids(_List[int]):
    holds_items = False

    def _read_item(self, data: Any, path: str, texts: TextReader) -> int:
        return read_id(data, path)

    def size(self, payload: list[int]) -> int:
        return len(payload)

    def texts(self, payload: list[int]) -> list[str]:
        return []

    def show(self, payload: list[int], limit: int) -> str:
        return shortened(f"[{with_repeats(map(str, payload), ', ')}]", limit)


class _IdLists(_List[list[int]]):
    holds_items = False

    def _read_item(self, data: Any, path: str, texts: TextReader) -> list[int]:
        return [read_id(token, f"{path}[{i}]") for i, token in enumerate(expect(data, path, list))]

    def size(self, payload: list[list[int]]) -> int:
        return sum(map(len, payload))

    def texts(self, payload: list[list[int]]) -> list[str]:
        return []

    def show(self, payload: list[list[int]], limit: int) -> str:
        return shortened(f"[{', '.join(IDS.show(ids, limit) for ids in payload[:64])}]", limit)


class _Segments(_List[Segment]):
    def _read_item(self, data: Any, path: str, texts: TextReader) -> Segment:
        text = texts.read_field(expect(data, path, dict), "text", path)
        return {"text": text, "allow_special": required(data, "allow_special", path, bool)}

    def _compacted(self, payload: list[Segment]) -> object:
        return [{**segment, "text": _compact(segment["text"])} for segment in payload]

    def deletable_keys(self, fields: dict[str, Any], path: Sequence[object]) -> list[str]:
        return [key for key in fields if key not in Segment.__required_keys__]


class _Messages(_List[Message]):
    """Its texts are never written as (unit, count) parts, because a list in a message means content parts."""

    _REQUIRED_KEYS = frozenset(
        {"role", "content", "type", "text", "function", "arguments", "width", "height", "pads"}
    )

    def _read_item(self, data: Any, path: str, texts: TextReader) -> Message:
        message: Message = expect(data, path, dict)
        required(message, "role", path, str)
        for key in ("name", "reasoning", "reasoning_content", "tool", "tool_call_id"):
            expect(message.get(key), f"{path}.{key}", str, NULL)
        content = expect(message.get("content"), f"{path}.content", str, list, NULL)
        for i, part in enumerate(content if isinstance(content, list) else ()):
            where = f"{path}.content[{i}]"
            if required(expect(part, where, dict), "type", where, str) == "text":
                required(part, "text", where, str)
        for i, call in enumerate(expect(message.get("tool_calls"), f"{path}.tool_calls", list, NULL) or ()):
            where = f"{path}.tool_calls[{i}]"
            if "function" in expect(call, where, dict):
                call, where = required(call, "function", where, dict), f"{where}.function"
            required(call, "name", where, str)
        return message

    def deletable_keys(self, fields: dict[str, Any], path: Sequence[object]) -> list[str]:
        if "tools" in path[:1] and "function" in path:
            # A tool's definition needs only its name. Its parameters may be called anything, even "type".
            return [key for key in fields if key != "name" or "role" in fields]
        # A message can do without its author's name, but a tool call needs the tool's name.
        needed = self._REQUIRED_KEYS if "role" in fields else self._REQUIRED_KEYS | {"name"}
        return [key for key in fields if key not in needed]

    def string_kind(self, key: object) -> StringKind:
        if key in _STRUCTURAL_KEYS:
            return "role" if key == "role" else "fixed"
        return "name" if key in ("name", "tool", "id", "tool_call_id") else "text"


TEXT = _Text()
TEXTS = _Texts("texts", COMPACT_TEXT, "a")
TEXT_OR_PAIR = _Arguments("texts", "text", optional=("pair",))
NOTHING = _Arguments("arguments")
IDS = _Ids("ids", NATURAL, 0)
ID_LISTS = _IdLists("batch", list_of(NATURAL), [0])
SEGMENTS = _Segments(
    "segments",
    record({"text": COMPACT_TEXT, "allow_special": BOOLEAN}),
    {"text": "a", "allow_special": False},
)
MESSAGES = _Messages("messages", {"type": "object", "required": ["role"]}, {"role": "user", "content": "a"})
