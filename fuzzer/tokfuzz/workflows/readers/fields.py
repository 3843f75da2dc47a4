"""Checks the shape of an imported JSON document, and names the field at fault."""

import json
from typing import Any

from tokfuzz.errors import TokfuzzError

_NAMES = {str: "a string", list: "a list", dict: "an object", bool: "true or false", int: "an integer"}


def expect(value: Any, kind: type, where: str) -> Any:
    if type(value) is not kind:
        shown = _NAMES[type(value)] if isinstance(value, list | dict | str) else json.dumps(value)[:40]
        raise TokfuzzError(f"{where} must be {_NAMES[kind]}, not {shown}")
    return value


def required(data: Any, key: str, kind: type, where: str) -> Any:
    if key not in expect(data, dict, where):
        raise TokfuzzError(f"{where}: {key} is missing")
    return expect(data[key], kind, f"{where}: {key}")
