"""Calls and outcomes as short lines of safe text, for every place that shows them."""

from collections.abc import Callable

from tokfuzz.model.case import Call, Case
from tokfuzz.model.difference import difference
from tokfuzz.model.outcome import Failure, Outcome, result_type_of
from tokfuzz.model.payloads import TEXT
from tokfuzz.model.results import END_OF_TEXT, shown_part, unpack
from tokfuzz.model.text import expression, printable, quote, shortened, with_repeats

_MAX_CALLS = 6


def call_source(call: Call, limit: int = 300) -> str:
    """The call written like Python source, such as `encode(" " * 500)`."""
    payload = call.operation.payload_type.show(call.payload, limit)
    options = [f"{name}={shortened(ascii(value), limit)}" for name, value in call.options.items()]
    return printable(f"{call.op}({', '.join(filter(None, [payload, *options]))})")


def case_source(case: Case, limit: int = 300) -> list[str]:
    skipped = [f"… {len(case) - _MAX_CALLS:,} earlier calls"] if len(case) > _MAX_CALLS else []
    return skipped + [call_source(call, limit) for call in case[-_MAX_CALLS:]]


def example_source(case: Case, limit: int = 300) -> list[str]:
    """Like `case_source`, but the letters of every script stay readable, since the text is meant to look natural."""
    lines = case_source(case, limit)
    for index in range(-min(len(case), _MAX_CALLS), 0):
        if (call := case[index]).holds(TEXT) and not call.options:
            text = call.text
            lines[index] = (
                f"{call.op}({quote(text) if len(text) <= limit else expression(text, limit=limit)})"
            )
    return lines


def first_difference(expected: Outcome | None, actual: Outcome) -> int | None:
    if isinstance(expected, bytes) and isinstance(actual, bytes):
        return difference(unpack(expected), unpack(actual)).start
    if isinstance(expected, str) and isinstance(actual, str):
        return difference(expected, actual).start
    return None


def outcome_line(outcome: Outcome, op: str, index: int | None = None) -> str:
    """The part of an outcome around `index`."""
    if isinstance(outcome, Failure):
        return printable(f"{outcome.kind}: {outcome.message}")
    if isinstance(outcome, int):
        return f"{outcome:,} tokens"
    return result_type_of(outcome, op).show(outcome, index)


def token_line(outcome: Outcome, op: str, index: int | None, text_of: Callable[[int], str | None]) -> str:
    """The tokens that `outcome_line` shows, decoded. Empty if the outcome has none."""
    if not isinstance(outcome, bytes) or not result_type_of(outcome, op).holds_ids:
        return ""
    ids = unpack(outcome)
    shown = ids[shown_part(len(ids), index)]
    return with_repeats([token_source(text_of(token)) for token in shown if token != END_OF_TEXT], " | ")


def token_source(text: str | None) -> str:
    """One token as a literal. In `text`, any bytes that are not valid UTF-8 stand as surrogate escapes."""
    if text is None:
        return "?"
    data = text.encode(errors="surrogateescape")
    return expression(text, limit=40) if data.decode(errors="ignore") == text else repr(data[:20])
