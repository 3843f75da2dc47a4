"""Cuts JSON Lines and JSON documents into rows. A row's value is its JSON text, which a worker can parse."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

from tokfuzz.model.text import has_surrogate
from tokfuzz.workflows.readers import names, shapes
from tokfuzz.workflows.readers.source import MAX_RECORD, NOT_UTF8, TOO_LARGE, Row, Source, Unreadable

# If several files were joined with `cat`, a byte order mark can open any line.
BLANK = " \t\r\n\ufeff"
_SKIP_BLANK = re.compile(f"[{BLANK}]*")
_DECODER = json.JSONDecoder()
_NOT_JSON = {"```": "Markdown fence", "//": "comment", "/*": "comment", "#": "comment"}
_CHUNK = 2**18
_LONGEST_LITERAL = 32
"""A number, an escape or `false` that the end of the buffer cuts in two starts at most so far before that end."""


class Member(NamedTuple):
    """A record from an object that holds many, with what the object says about it."""

    text: str
    name: str | None = None
    left_out: tuple[str, ...] = ()


def parse(text: str) -> Any:
    if has_surrogate(text):
        raise Unreadable(f"it {NOT_UTF8}")
    try:
        value, end = _DECODER.raw_decode(text)
        if end < len(text):
            raise json.JSONDecodeError("Extra data", text, end)
    except json.JSONDecodeError as error:
        raise _invalid(error, f"column {error.colno}") from None
    except (RecursionError, ValueError) as error:
        raise _past_limit(error) from None
    return value


def _invalid(error: json.JSONDecodeError, place: str) -> Unreadable:
    problem = error.msg.removesuffix(" at")
    for opening, what in _NOT_JSON.items():
        if error.doc.startswith(opening, error.pos):
            problem = f"remove the {what}"
    return Unreadable(f"it is not valid JSON: {problem} at {place}")


def _past_limit(error: Exception) -> Unreadable:
    deep = isinstance(error, RecursionError)
    return Unreadable("it is nested too deeply" if deep else "it holds a number that is too long")


def has_a_value_on_each_line(head: list[str], named_so: bool) -> bool:
    """Tells JSON Lines from a document by its first lines, since either comes under the other's suffix."""
    lines = [text for line in head if (text := line.strip(BLANK))]
    whole = [_is_json(line) for line in lines]
    objects = sum(ok and line[0] == "{" for ok, line in zip(whole, lines, strict=True))
    if len(lines) > 1 and (whole[0] or 2 * objects > len(lines)):
        return True
    return named_so and not (lines and (lines[0][0] == "[" or lines[0] == "{"))


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def line_rows(source: Source) -> Iterator[Row]:
    for number, line in enumerate(source.lines(), 1):
        if text := line.strip().strip(BLANK):
            yield number, text, len(text)


def document_rows(source: Source, field: str | None) -> Iterator[Row]:
    """A list is read item by item. Anything else is read whole. Values may follow one another, as jq writes them."""
    with source.text() as file:
        scanner = _Scanner(file)
        while opening := scanner.peek():
            if opening == "[":
                yield from _list_rows(scanner, field)
                continue
            value, row = scanner.value()
            members = _members(value, field) if isinstance(value, dict) and not has_surrogate(row[1]) else []
            yield from ((None, member, len(member.text)) for member in members)
            if not members:
                yield row


def _list_rows(scanner: "_Scanner", field: str | None) -> Iterator[Row]:
    items = scanner.items()
    for value, row in items:
        if field is None and shapes.is_bare_message(value):
            texts, size = [row[1]], row[2]
            for _, (_, text, length) in items:
                texts.append(text)
                if (size := size + length) > MAX_RECORD:
                    raise Unreadable(f"the conversation {TOO_LARGE}")
            row = row[0], f"[{','.join(texts)}]", size
        yield row
        break
    yield from (row for _, row in items)


def _members(document: dict[str, Any], field: str | None) -> list[Member]:
    """The records of `{"name": RECORD, ...}` or `{"requests": [RECORD, ...]}`. Empty if it is one record itself."""
    if field is not None and shapes.has_field(document, field):
        return []
    if all(isinstance(value, dict) and not shapes.is_part_of_log(key) for key, value in document.items()):
        return [Member(json.dumps(value), _as_id(name)) for name, value in document.items()]
    if shapes.is_request(document):
        return []
    lists = [key for key, value in document.items() if shapes.is_list_of_records(key, value)]
    others = shapes.fields_with_text({key: value for key, value in document.items() if key not in lists})
    return [Member(json.dumps(value), None, others) for key in lists for value in document[key]]


def _as_id(key: str) -> str | None:
    """Ids are shown even with --no-text, and a key that reads like a sentence may be a prompt."""
    is_sentence = " " in key or not key.isascii()
    return None if is_sentence and not names.is_name(key) else key


class _Scanner:
    """Feeds the standard JSON decoder one value at a time.

    The streaming parsers on PyPI would read a prompt otherwise than JSON Lines does: they replace a lone surrogate
    or refuse a large integer, and their errors quote the text.
    """

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._buffer = ""
        self._at = 0
        self._line = 1

    def _read_more(self) -> bool:
        kept = len(self._buffer) - self._at
        if kept > MAX_RECORD:
            raise Unreadable(f"the JSON value at line {self._line} {TOO_LARGE}")
        more = self._file.read(min(max(_CHUNK, 3 * kept), MAX_RECORD + 1 - kept))
        if more:
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def _advance(self, end: int) -> None:
        self._line += self._buffer.count("\n", self._at, end)
        self._at = end

    def peek(self) -> str:
        """The next character that is not blank, or nothing at the end of the file."""
        while True:
            if self._at < len(self._buffer) and self._buffer[self._at] not in BLANK:
                return self._buffer[self._at]
            if (blank := _SKIP_BLANK.match(self._buffer, self._at)) and blank.end() > self._at:
                self._advance(blank.end())
            elif not self._read_more():
                return ""

    def value(self) -> tuple[Any, Row]:
        while True:
            near_end = len(self._buffer) - _LONGEST_LITERAL
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                if (error.pos > near_end or error.msg.startswith("Unterminated")) and self._read_more():
                    continue
                line = self._line + self._buffer.count("\n", self._at, error.pos)
                raise _invalid(error, f"line {line}") from None
            except (RecursionError, ValueError) as error:
                raise _past_limit(error) from None
            if end <= near_end or not self._read_more():
                row = self._line, self._buffer[self._at : end], end - self._at
                self._advance(end)
                return value, row

    def items(self) -> Iterator[tuple[Any, Row]]:
        """The items of the list that opens here. A comma after the last one is allowed."""
        self._at += 1
        while self.peek() != "]":
            yield self.value()
            if (following := self.peek()) == ",":
                self._at += 1
            elif following != "]":
                raise Unreadable(f"it is not valid JSON: Expecting ',' or ']' at line {self._line}")
        self._at += 1
