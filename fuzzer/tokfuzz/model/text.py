"""Text as (unit, count) parts, each a string and how often it repeats. Text is stored, shrunk and shown so.

Calls hold plain strings, so that equal texts are equal values wherever they came from. `to_parts`
recovers the runs.
"""

import re
import unicodedata
from collections.abc import Iterable
from itertools import groupby

Part = tuple[str, int]
Parts = tuple[Part, ...]

MAX_UNIT = 48
"""The longest repeating string that is recognised, in characters. It is enough for a marker or a line of code."""
MIN_RUN = 12
"""A repetition of fewer bytes than this is not made into a run, because it is easier to read written out."""

# Searching for runs costs a microsecond for each character. After `_SCANNED` characters without a run, only one
# window in every `_STRIDE` characters is searched.
_WINDOW, _SCANNED, _STRIDE = 1024, 16384, 32768

_REPEAT = re.compile(rf"(.{{1,{MAX_UNIT}}}?)\1\1\1", re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
_SURROGATE_PAIR = re.compile("[\ud800-\udbff]+(?=[\udc00-\udfff])")
_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t", "\\": "\\\\", '"': '\\"'}
# Unicode calls these letters or symbols, but they are invisible: the Hangul fillers and the blank Braille pattern.
_BLANK = frozenset("\u115f\u1160\u3164\uffa0\u2800")


def from_parts(parts: Iterable[Part]) -> str:
    return "".join([unit * count for unit, count in parts])


def to_parts(text: str) -> Parts:
    """Split `text` into runs and the literal stretches between them."""
    parts: list[Part] = []
    done = position = 0
    while position < len(text):
        match = _REPEAT.search(text, position, position + _WINDOW)
        if match is None:
            position += _WINDOW - 4 * MAX_UNIT if position - done < _SCANNED else _STRIDE
            continue
        unit, start = match[1], match.start()
        count = _count_repeats(text, unit, start)
        if count * byte_length(unit) < MIN_RUN:
            position = start + 1
            continue
        if start > done:
            parts.append((text[done:start], 1))
        parts.append((unit, count))
        done = position = start + count * len(unit)
    if done < len(text):
        parts.append((text[done:], 1))
    return tuple(parts)


def _count_repeats(text: str, unit: str, start: int) -> int:
    count, step = 0, 1
    while step:
        if text.startswith(unit * step, start + count * len(unit)):
            count += step
            step *= 2
        else:
            step //= 2
    return count


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(utf8(text))


def cut_to_bytes(text: str, size: int) -> str:
    """The longest prefix of the text that has at most `size` bytes."""
    data = utf8(text[:size])
    while size < len(data) and data[size] & 0xC0 == 0x80:  # The cut would fall inside a character.
        size -= 1
    return data[:size].decode("utf-8", "surrogatepass")


def has_surrogate(text: str) -> bool:
    return not text.isascii() and _SURROGATE.search(text) is not None


def without_surrogate_pairs(text: str) -> str:
    """Drop high surrogates that stand directly before a low one, since JSON would join the two."""
    return _SURROGATE_PAIR.sub("", text) if has_surrogate(text) else text


def _escape(char: str) -> str:
    code = ord(char)
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def printable(text: str) -> str:
    """Escape whatever a terminal would hide, obey or reorder. Use this for messages, and `quote` for inputs."""
    return "".join(c if _is_visible(c) else _ESCAPES.get(c) or _escape(c) for c in text)


def _is_visible(char: str) -> bool:
    if char.isascii():
        return char.isprintable()
    return (
        unicodedata.category(char)[0] in "LNPS"
        and unicodedata.bidirectional(char) not in ("R", "AL", "AN")
        and char not in _BLANK
    )


def quote(text: str, *, ascii_only: bool = False) -> str:
    """A Python string literal in which every character can be seen."""
    body = printable(text.replace("\\", "\\\\").replace('"', '\\"'))
    return f'"{body.encode("ascii", "backslashreplace").decode() if ascii_only else body}"'


def expression(text: str, *, limit: int | None = None, ascii_only: bool = False) -> str:
    """A Python expression such as `" " * 500 + "\\n"`; cut with an ellipsis after `limit` characters."""
    terms = []
    for unit, count in to_parts(text) or (("", 1),):
        literal = quote(unit[:limit], ascii_only=ascii_only)
        terms.append(literal if count == 1 else f"{literal} * {count}")
    shown = " + ".join(terms)
    if limit is not None and len(shown) > limit:
        return f"{shown[:limit]}… ({byte_length(text):,} bytes)"
    return shown


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "…"


def with_repeats(items: Iterable[str], separator: str) -> str:
    """Joins the items. More than three equal items in a row are written once, with their count."""
    groups = ((item, len(list(same))) for item, same in groupby(items))
    return separator.join(
        f"{item} ×{count}" if count > 3 else separator.join([item] * count) for item, count in groups
    )
