"""Reads a user's own prompts from plain text, or from the JSON records of request logs and data sets."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Case
from tokfuzz.model.case_json import case_from_json
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.user_files import parse_json
from tokfuzz.workflows.readers.fields import expect

FIELDS = ("calls", "op", "messages", "prompt", "text")


def read_whole(text: str, where: str) -> Iterator[Case]:
    yield case_from_json({"calls": [{"op": "encode", "text": text}]}, where)


def _lines(content: str, path: Path) -> Iterator[tuple[str, str]]:
    # `splitlines` would also cut at characters such as U+2028, which a JSON string may hold unescaped.
    for number, line in enumerate(re.split(r"\r\n|\r|\n", content), 1):
        if line.strip():
            yield line, f"{path}, line {number}"


def read_lines(content: str, path: Path) -> Iterator[Case]:
    for line, where in _lines(content, path):
        yield from read_whole(line, where)


def read_json_lines(content: str, path: Path) -> Iterator[Case]:
    for line, where in _lines(content, path):
        try:
            # If several files were joined with `cat`, a byte order mark can open any line.
            record = parse_json(line.removeprefix("\ufeff"), where)
        except TokfuzzError as error:
            raise TokfuzzError(str(error).replace(" at line 1, column ", " at column ")) from None
        yield from read_record(record, where)


def read_record(record: Any, where: str) -> Iterator[Case]:
    if isinstance(record, dict) and isinstance(record.get("body"), dict):
        record = record["body"]  # a line of an OpenAI batch file
    if isinstance(record, str):
        record = {"text": record}
    field = next((f for f in FIELDS if record.get(f) is not None), None) if isinstance(record, dict) else None
    if field is None:
        raise TokfuzzError(f"{where}: expected a string, or an object with prompt, text, messages or calls")
    if field in ("calls", "op"):
        yield case_from_json(record if field == "calls" else {"calls": [record]}, where)
    elif field == "messages":
        options = {name: record[name] for name in OPERATIONS["chat"].defaults if record.get(name) is not None}
        try:
            yield case_from_json({"calls": [{"op": "chat", "messages": record[field], **options}]}, where)
        except TokfuzzError as error:
            raise TokfuzzError(str(error).replace(": calls[0].", ": ", 1)) from None
    elif isinstance(record[field], list):
        for i, text in enumerate(record[field]):
            yield from read_whole(expect(text, str, f"{where}: {field}[{i}]"), where)
    else:
        yield from read_whole(expect(record[field], str, f"{where}: {field}"), where)
