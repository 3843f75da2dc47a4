"""Writes values as Java source. Every literal is printable ASCII, so fuzzed text cannot break out into code."""

import json
import re
from typing import Any

from tokfuzz.backends.ecosystems.literals import comment, id_runs
from tokfuzz.model.text import to_parts

# A constant must fit in 65,535 bytes, and a character takes up to six.
_CONSTANT_LENGTH = 10_000
# A method must fit in 65,535 bytes too, and each number of an array takes about eight.
_MOST_SPELLED_IDS = 32


def java_comment(text: str) -> str:
    """The compiler obeys `\\u000a` even in a comment, and rejects a `\\u` without digits, so those get a capital U."""
    return re.sub(r"\\u(?!(?!000[ad])[0-9a-f]{4})", r"\\U", comment(text), flags=re.IGNORECASE)


def _string(parts: list[tuple[str, int]]) -> str:
    """JSON's escapes are Java's too, and it writes no line break, quote or backslash in the form `\\uXXXX`."""
    terms = [_constant(unit) + f".repeat({count})" * (count > 1) for unit, count in parts]
    return " + ".join(terms) or '""'


def _constant(text: str) -> str:
    """A long text is joined at run time, since the compiler would fold a sum into one constant again."""
    pieces = [json.dumps(text[at : at + _CONSTANT_LENGTH]) for at in range(0, len(text), _CONSTANT_LENGTH)]
    return pieces[0] if len(pieces) == 1 else f'String.join("", {", ".join(pieces)})'


def _ids(ids: list[int]) -> str:
    """`parse_ids` is in the repro's template."""
    if len(ids) <= _MOST_SPELLED_IDS:
        return _array("long", [f"{number}{'L' * (abs(number) >= 2**31)}" for number in ids])
    runs = [("".join(f"{number} " for number in unit), count) for unit, count in id_runs(ids)]
    return f"parse_ids({_string(runs)})"


def _array(item_type: str, items: list[str]) -> str:
    return f"new {item_type}[] {{{', '.join(items)}}}"


def literal(field: str, value: Any) -> str:
    if isinstance(value, str):
        return _string(list(to_parts(value)))
    if value is None:
        return "(String) null"
    if field == "marker_ids":
        entries = (f"java.util.Map.entry({_constant(text)}, {number})" for text, number in value)
        return f"java.util.Map.<String, Integer>ofEntries({', '.join(entries)})"
    if field in ("ids", "prompt_ids"):
        return _ids(value)
    if field == "texts":
        return _array("String", [literal("text", text) for text in value])
    if field in ("batch", "offsets"):
        return _array("long[]", list(map(_ids, value)))
    if isinstance(value, int):
        return json.dumps(value)
    raise TypeError(f"the field {field} has no Java literal")
