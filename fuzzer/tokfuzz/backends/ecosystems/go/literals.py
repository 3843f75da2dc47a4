"""Writes values as Go source. Every literal is printable ASCII, so fuzzed text cannot break out into code."""

import json
from typing import Any

from tokfuzz.backends.ecosystems.literals import id_runs
from tokfuzz.model.text import to_parts

_LIST_TYPES = {
    "ids": "[]int",
    "prompt_ids": "[]int",
    "batch": "[][]int",
    "offsets": "[][]int",
    "texts": "[]string",
}
_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t", "\\": "\\\\", '"': '\\"'}


def literal(field: str, value: Any) -> str:
    """The value of a JSON field, such as `ids`, with the type that adapters give a parameter of that name."""
    if field == "marker_ids":
        return "map[string]int{" + ", ".join(f"{_quoted(text)}: {number}" for text, number in value) + "}"
    if field == "pair":
        return "(*string)(nil)" if value is None else f"pointerTo({_string(value)})"
    if field == "ids":
        return _ids(value)
    if field in _LIST_TYPES:
        items = (
            _ids(item).removeprefix("[]int") if isinstance(item, list) else literal("", item)
            for item in value
        )
        return _LIST_TYPES[field] + "{" + ", ".join(items) + "}"
    return _string(value) if isinstance(value, str) else json.dumps(value)


def _quoted(text: str) -> str:
    def escaped(character: str) -> str:
        if character in _ESCAPES or " " <= character <= "~":
            return _ESCAPES.get(character, character)
        return f"\\u{ord(character):04x}" if character <= "\uffff" else f"\\U{ord(character):08x}"

    return '"' + "".join(map(escaped, text)) + '"'


def _string(text: str) -> str:
    parts = to_parts(text) or [("", 1)]
    return " + ".join(
        f"strings.Repeat({_quoted(unit)}, {n})" if n > 1 else _quoted(unit) for unit, n in parts
    )


def _ids(ids: list[int]) -> str:
    runs = [("[]int{" + ", ".join(map(str, unit)) + "}", count) for unit, count in id_runs(ids)]
    if all(count == 1 for _, count in runs):
        return "[]int{" + ", ".join(map(str, ids)) + "}"
    terms = [f"slices.Repeat({unit}, {count})" if count > 1 else unit for unit, count in runs]
    return terms[0] if len(terms) == 1 else f"slices.Concat({', '.join(terms)})"
