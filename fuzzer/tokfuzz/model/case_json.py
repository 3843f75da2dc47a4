"""Cases as JSON, in full or with text in compact parts. Reading validates, and names the field at fault."""

import hashlib
import json
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any, NoReturn

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call, Case, make_call
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.text import from_parts, to_parts, without_surrogate_pairs

FORMAT_VERSION = 1
MAX_CHARACTERS = 64_000_000
"""Of text in one case, once its parts are expanded."""
MAX_DEPTH = 64
MAX_ID = 2**32 - 2


def case_to_json(case: Case, *, compact: bool = False) -> dict[str, Any]:
    return {"calls": [call_to_json(call, compact=compact) for call in case]}


def call_to_json(call: Call, *, compact: bool = False) -> dict[str, Any]:
    operation = OPERATIONS[call.op]
    payload = call.payload
    if compact:
        payload = _map_compactable(operation.payload, payload, _compact)
    return {"op": call.op, operation.payload: payload, **call.options}


def case_key(case: Case) -> str:
    return hashlib.sha256(json.dumps(case).encode()).hexdigest()[:20]


def _compact(text: str) -> Any:
    parts = to_parts(text)
    return [list(part) for part in parts] if any(count > 1 for _, count in parts) else text


def _map_compactable(field: str, payload: Any, change: Callable[[Any], Any]) -> Any:
    """Conversations are kept as given: there, a list in place of a string means content parts."""
    match field:
        case "text":
            return change(payload)
        case "texts":
            return [change(text) for text in payload]
        case "segments":
            return [{**segment, "text": change(segment["text"])} for segment in payload]
    return payload


def case_from_json(data: Any, where: str = "case") -> Case:
    """`where` names the source in error messages."""
    try:
        return _Reader().case(data)
    except _Invalid as error:
        raise TokfuzzError(f"{where}: {error}") from None


class _Invalid(Exception):
    pass


def _fail(path: str, problem: str) -> NoReturn:
    raise _Invalid(f"{path} {problem}")


_TYPE_NAMES = {str: "a string", list: "a list", dict: "an object", bool: "true or false", int: "an integer"}


def _expect(value: Any, path: str, *types: type) -> Any:
    if type(value) not in types:
        wanted = " or ".join(_TYPE_NAMES.get(kind, "null") for kind in types)
        _fail(path, f"must be {wanted}, not {json.dumps(value)[:40]}")
    return value


def _required(data: dict[str, Any], key: str, path: str, *types: type) -> Any:
    if key not in data:
        _fail(f"{path}.{key}".lstrip("."), "is missing")
    return _expect(data[key], f"{path}.{key}".lstrip("."), *types)


def _choices(word: str, known: list[str]) -> str:
    close = get_close_matches(word, known, 1)
    return f"did you mean {close[0]}?" if close else f"expected one of {', '.join(known)}"


def _check_depth(value: Any, path: str, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        _fail(path, f"is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, path, depth + 1)


_NULL = type(None)


class _Reader:
    def __init__(self) -> None:
        self._characters = 0

    def case(self, data: Any) -> Case:
        _expect(data, "the top level", dict)
        if _expect(data.get("version", FORMAT_VERSION), "version", int) > FORMAT_VERSION:
            _fail("version", f"is {data['version']}, from a newer tokfuzz; upgrade to read it")
        calls = _required(data, "calls", "", list)
        if not calls:
            _fail("calls", "is empty")
        return tuple(self._call(call, f"calls[{i}]") for i, call in enumerate(calls))

    def _call(self, data: Any, path: str) -> Call:
        _check_depth(data, path)
        op = _required(_expect(data, path, dict), "op", path, str)
        if op not in OPERATIONS:
            _fail(f"{path}.op", f"is {json.dumps(op[:40])}; {_choices(op, list(OPERATIONS))}")
        field, defaults = OPERATIONS[op].payload, OPERATIONS[op].defaults
        options = {key: value for key, value in data.items() if key not in ("op", field)}
        for key, value in options.items():
            if key not in defaults:
                _fail(f"{path}.{key}", f"is not a field of {op}; {_choices(key, [field, *defaults])}")
            _expect(value, f"{path}.{key}", *((list, _NULL) if key == "tools" else (type(defaults[key]),)))
        for i, tool in enumerate(options.get("tools") or ()):
            _expect(tool, f"{path}.tools[{i}]", dict)
        if field == "text":
            return make_call(
                op, self._text(_required(data, field, path, str, list), f"{path}.text"), **options
            )
        read = {"texts": self._text, "ids": _id, "segments": self._segment, "messages": _message}[field]
        items = _required(data, field, path, list)
        return make_call(op, [read(item, f"{path}.{field}[{i}]") for i, item in enumerate(items)], **options)

    def _text(self, value: Any, path: str) -> str:
        parts: list[Any] = [[value, 1]] if isinstance(_expect(value, path, str, list), str) else value
        for i, part in enumerate(parts):
            if not isinstance(part, list) or [type(item) for item in part] != [str, int] or part[1] < 0:
                _fail(f"{path}[{i}]", 'must be a unit and a count, such as [" ", 3]')
            self._characters += max(len(part[0]), 1) * part[1]
        if self._characters > MAX_CHARACTERS:
            _fail(path, f"takes the case past the limit of {MAX_CHARACTERS:,} characters")
        text = from_parts(parts)
        if without_surrogate_pairs(text) != text:
            _fail(path, "has a high surrogate directly before a low one")
        return text

    def _segment(self, data: Any, path: str) -> dict[str, Any]:
        text = self._text(_required(_expect(data, path, dict), "text", path, str, list), f"{path}.text")
        return {"text": text, "allow_special": _required(data, "allow_special", path, bool)}


def _id(value: Any, path: str) -> Any:
    if not 0 <= _expect(value, path, int) <= MAX_ID:
        _fail(path, f"must be between 0 and {MAX_ID}")
    return value


def _message(data: Any, path: str) -> Any:
    _required(_expect(data, path, dict), "role", path, str)
    for key in ("name", "reasoning", "reasoning_content", "tool", "tool_call_id"):
        _expect(data.get(key), f"{path}.{key}", str, _NULL)
    content = _expect(data.get("content"), f"{path}.content", str, list, _NULL)
    for i, part in enumerate(content if isinstance(content, list) else ()):
        where = f"{path}.content[{i}]"
        if _required(_expect(part, where, dict), "type", where, str) == "text":
            _required(part, "text", where, str)
    for i, call in enumerate(_expect(data.get("tool_calls"), f"{path}.tool_calls", list, _NULL) or ()):
        where = f"{path}.tool_calls[{i}]"
        if "function" in _expect(call, where, dict):
            call, where = _required(call, "function", where, dict), f"{where}.function"
        _required(call, "name", where, str)
    return data
