"""Checks JSON data that a user may have written. Each error names the path of the field at fault."""

import json
from typing import Any, NoReturn

from tokfuzz.model.text import from_parts, without_surrogate_pairs

MAX_CHARACTERS = 64_000_000
"""The most text that one case may hold, once its (unit, count) parts are expanded."""
NULL = type(None)

_TYPE_NAMES = {str: "a string", list: "a list", dict: "an object", bool: "true or false", int: "an integer"}


class InvalidField(Exception):
    pass


def fail(path: str, problem: str) -> NoReturn:
    raise InvalidField(f"{path} {problem}")


def expect(value: Any, path: str, *types: type) -> Any:
    if type(value) not in types:
        wanted = " or ".join(_TYPE_NAMES.get(kind, "null") for kind in types)
        fail(path, f"must be {wanted}, not {json.dumps(value)[:40]}")
    return value


def required(data: dict[str, Any], key: str, path: str, *types: type) -> Any:
    if key not in data:
        fail(f"{path}.{key}".lstrip("."), "is missing")
    return expect(data[key], f"{path}.{key}".lstrip("."), *types)


class TextReader:
    """Reads all the texts of one case, and refuses the case before they expand past `MAX_CHARACTERS`."""

    def __init__(self) -> None:
        self._characters = 0

    def read(self, value: Any, path: str) -> str:
        parts: list[Any] = [[value, 1]] if isinstance(expect(value, path, str, list), str) else value
        for i, part in enumerate(parts):
            if not isinstance(part, list) or [type(item) for item in part] != [str, int] or part[1] < 0:
                fail(f"{path}[{i}]", 'must be a unit and a count, such as [" ", 3]')
            self._characters += max(len(part[0]), 1) * part[1]
        if self._characters > MAX_CHARACTERS:
            fail(path, f"takes the case past the limit of {MAX_CHARACTERS:,} characters")
        text = from_parts(parts)
        if without_surrogate_pairs(text) != text:
            fail(path, "has a high surrogate directly before a low one")
        return text

    def read_field(self, data: dict[str, Any], key: str, path: str) -> str:
        return self.read(required(data, key, path, str, list), f"{path}.{key}")
