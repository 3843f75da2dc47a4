"""Calls and outcomes as short lines of safe text, for every place that shows them."""

import json
from collections.abc import Callable, Sequence
from itertools import groupby

from tokfuzz.model.case import Call, Case
from tokfuzz.model.difference import difference
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.outcome import END_OF_TEXT, Failure, Outcome, unpack
from tokfuzz.model.text import expression, printable

_BEFORE, _AFTER = 2, 8
_MAX_CALLS = 6


def call_source(call: Call, limit: int = 300) -> str:
    """Such as `encode(" " * 500)`."""
    match OPERATIONS[call.op].payload:
        case "text":
            payload = expression(call.payload, limit=limit, ascii_only=True)
        case "texts":
            payload = _cut(
                f"[{', '.join(expression(t, limit=limit, ascii_only=True) for t in call.payload[:64])}]",
                limit,
            )
        case "ids":
            payload = _cut(f"[{_with_repeats(list(map(str, call.payload)), ', ')}]", limit)
        case _:
            payload = _cut(json.dumps(call.payload), 2 * limit)
    options = [f"{name}={_cut(ascii(value), limit)}" for name, value in call.options.items()]
    return printable(f"{call.op}({', '.join([payload, *options])})")


def case_source(case: Case, limit: int = 300) -> list[str]:
    skipped = [f"… {len(case) - _MAX_CALLS:,} earlier calls"] if len(case) > _MAX_CALLS else []
    return skipped + [call_source(call, limit) for call in case[-_MAX_CALLS:]]


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "…"


def _with_repeats(items: Sequence[str], separator: str) -> str:
    groups = ((item, len(list(same))) for item, same in groupby(items))
    return separator.join(
        f"{item} ×{count}" if count > 3 else separator.join([item] * count) for item, count in groups
    )


def first_difference(expected: Outcome | None, actual: Outcome) -> int | None:
    if isinstance(expected, bytes) and isinstance(actual, bytes):
        return difference(unpack(expected), unpack(actual)).start
    if isinstance(expected, str) and isinstance(actual, str):
        return difference(expected, actual).start
    return None


def _window(length: int, index: int | None, scale: int = 1) -> tuple[int, int]:
    start = 0 if length <= (_BEFORE + _AFTER) * scale else max(0, (index or 0) - _BEFORE * scale)
    return start, start + (_BEFORE + _AFTER) * scale


def outcome_line(outcome: Outcome, op: str, index: int | None = None) -> str:
    """The part of an outcome around `index`."""
    if isinstance(outcome, Failure):
        return printable(f"{outcome.kind}: {outcome.message}")
    if isinstance(outcome, int):
        return f"{outcome:,} tokens"
    if isinstance(outcome, str):
        start, end = _window(len(outcome), index, 8)
        return (
            "… " * (start > 0) + expression(outcome[start:end], ascii_only=True) + " …" * (end < len(outcome))
        )
    values = unpack(outcome)
    if OPERATIONS[op].result == "offsets":
        items = [f"{values[i]}-{values[i + 1]}" for i in range(0, len(values), 2)]
        start, end = _window(len(items), index and index // 2)
        shown, total, noun = items[start:end], len(items), "spans"
    else:
        start, end = _window(len(values), index)
        shown, total, noun = (
            ["|" if v == END_OF_TEXT else str(v) for v in values[start:end]],
            len(values),
            "ids",
        )
    cut = start > 0 or end < total
    inner = ", ".join(["…"] * (start > 0) + shown + ["…"] * (end < total))
    return f"[{inner}]" + (f" ({total:,} {noun})" if cut else "")


def token_line(outcome: Outcome, op: str, index: int | None, text_of: Callable[[int], str | None]) -> str:
    """The tokens that `outcome_line` shows, decoded. Empty if the outcome has none."""
    if not isinstance(outcome, bytes) or OPERATIONS[op].result == "offsets":
        return ""
    ids = unpack(outcome)
    start, end = _window(len(ids), index)
    return _with_repeats(
        [token_source(text_of(token)) for token in ids[start:end] if token != END_OF_TEXT], " | "
    )


def token_source(text: str | None) -> str:
    """`text` has bytes that are not UTF-8 surrogate-escaped."""
    if text is None:
        return "?"
    data = text.encode(errors="surrogateescape")
    return expression(text, limit=40) if data.decode(errors="ignore") == text else repr(data[:20])
