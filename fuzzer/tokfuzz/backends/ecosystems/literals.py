"""Writes values as source code. Every literal is printable ASCII, so fuzzed text cannot break out into code."""

import json
from collections.abc import Callable, Sequence
from pprint import pformat
from typing import Any

from tokfuzz.model.outcome import Outcome, outcome_to_json
from tokfuzz.model.text import expression, printable, to_parts

_WIDTH = 105
_ID_AS_CHARACTER = 0x10000
_MAX_DISTINCT_IDS = 0x100000


def comment(text: str) -> str:
    """One line for a `#` or `//` comment."""
    return printable(text).encode("ascii", "backslashreplace").decode()


def value_of(outcome: Outcome, op: str) -> Any:
    """The outcome as JSON data, which is the form in which a repro prints and compares it."""
    (value,) = outcome_to_json(outcome, op).values()
    return value


def _is_ids(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(type(item) is int for item in value)


def id_runs(ids: Sequence[int]) -> list[tuple[list[int], int]]:
    """Finds the repeated stretches of ids. Each id is mapped to a character, so that `to_parts` can do it."""
    distinct = list(dict.fromkeys(ids))
    if len(distinct) > _MAX_DISTINCT_IDS:
        return [(list(ids), 1)]
    characters = {token: chr(_ID_AS_CHARACTER + place) for place, token in enumerate(distinct)}
    parts = to_parts("".join([characters[token] for token in ids]))
    return [([distinct[ord(c) - _ID_AS_CHARACTER] for c in unit], count) for unit, count in parts]


def python(value: Any) -> str:
    """JSON data as a Python expression, with repeats written as multiplications such as `"a" * 500`."""
    if isinstance(value, str):
        return expression(value, ascii_only=True)
    if _is_ids(value):
        return " + ".join(f"{unit}" + f" * {count}" * (count > 1) for unit, count in id_runs(value))
    if isinstance(value, list):
        return f"[{', '.join(map(python, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{python(key)}: {python(item)}" for key, item in value.items()) + "}"
    return f'float("{value}")' if isinstance(value, float) and value * 0 != 0 else ascii(value)


def assignment(name: str, value: Any) -> str:
    """A statement that is laid out over several lines, for a value that people will read."""
    lines = pformat(value, width=_WIDTH, compact=True, sort_dicts=False).splitlines()
    source = lines[0] if len(lines) == 1 else "\n    ".join(["(", *lines]) + "\n)"
    return f"{name} = {source}".encode("ascii", "backslashreplace").decode()


def _repeated(text: str, literal: Callable[[str], str]) -> list[str]:
    return [literal(unit) + f".repeat({count})" * (count > 1) for unit, count in to_parts(text) or [("", 1)]]


def _javascript_string(text: str) -> str:
    return json.dumps(text).replace("<", "\\x3c") if "</" in text else json.dumps(text)


def javascript(value: Any) -> str:
    if isinstance(value, str):
        return " + ".join(_repeated(value, _javascript_string))
    if _is_ids(value):
        terms = (
            f"...Array({count}).fill({unit}).flat()" if count > 1 else str(unit)[1:-1]
            for unit, count in id_runs(value)
        )
        return f"[{', '.join(terms)}]"
    if isinstance(value, list):
        return f"[{', '.join(map(javascript, value))}]"
    return json.dumps(value).replace("</", "<\\/")


def rust_str(text: str) -> str:
    """A `&str`. Rust has no lone surrogates, so no crate is ever handed one."""
    plain = {"\n": "\\n", "\r": "\\r", "\t": "\\t", "\\": "\\\\", '"': '\\"'}
    return '"' + "".join(plain.get(c) or (c if " " <= c <= "~" else f"\\u{{{ord(c):x}}}") for c in text) + '"'


def rust_json(value: Any) -> str:
    """A `&str` that holds the value as JSON."""
    text, fence = json.dumps(value), "#"
    while f'"{fence}' in text:
        fence += "#"
    return f'r{fence}"{text}"{fence}'


def rust(value: Any) -> str:
    """A `String` or a `Vec`."""
    if isinstance(value, str):
        terms = [t if t.endswith(")") else f"{t}.to_string()" for t in _repeated(value, rust_str)]
    elif _is_ids(value):
        terms = [f"{unit}.repeat({count})" if count > 1 else f"vec!{unit}" for unit, count in id_runs(value)]
    elif isinstance(value, list):
        terms = [f"vec![{', '.join(map(rust, value))}]"]
    else:
        raise TypeError(f"{type(value).__name__} has no Rust literal")
    return terms[0] if len(terms) == 1 else f"[{', '.join(terms)}].concat()"
