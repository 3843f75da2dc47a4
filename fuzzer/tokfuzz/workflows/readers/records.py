"""The one reader of prompt files, which `import` and `audit` share. It tells the format, and streams the records."""

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call, Case
from tokfuzz.model.json_reading import MAX_CHARACTERS
from tokfuzz.model.payloads import MESSAGES
from tokfuzz.model.text import has_surrogate
from tokfuzz.workflows.readers import json_rows, shapes, tables
from tokfuzz.workflows.readers.conversations import with_text_parts_joined
from tokfuzz.workflows.readers.source import NOT_UTF8, Row, Source, Unreadable

FormatName = Literal["jsonl", "json", "csv", "tsv", "parquet", "text", "lines"]

_BY_SUFFIX: dict[str, FormatName] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
}
EMPTY_LIST = "its list of prompts is empty"
_PROSE_SUFFIXES = (".txt", ".md")
_MAX_UNREADABLE_START = 10_000
"""A file is refused if none of so many records at its start can be read."""


class Record(NamedTuple):
    number: int
    """From 1, without headers or blank lines."""
    id: str | int | None
    calls: Case
    """One `encode` for each text, one `chat` for a conversation, or a case. Nothing if there is a problem."""
    problem: str | None = None
    """Why the record cannot be read. It never quotes the record."""
    left_out: tuple[str, ...] = ()
    """The names of the fields and parts that hold text or media, and are not in the calls."""
    is_case: bool = False
    """The record is a case in tokfuzz's own form, so its calls belong together."""
    line: int | None = None

    def place(self, path: Path) -> str:
        has_own_line = self.line is not None and self.line >= self.number
        return f"{path}, line {self.line}" if has_own_line else f"{path}, record {self.number}"


@dataclass(frozen=True)
class RecordBatch:
    """Records that were cut from a file but not yet parsed, so that a worker can do that."""

    first: int
    """The number of the first record."""
    rows: list[Row]
    field: str | None
    keep_parts: bool

    def __len__(self) -> int:
        return len(self.rows)

    def records(self) -> list[Record]:
        return [self._record(number, row[0], row[1]) for number, row in enumerate(self.rows, self.first)]

    def _record(self, number: int, line: int | None, value: Any) -> Record:
        own_id: str | int | None = None
        around: tuple[str, ...] = ()
        try:
            if type(value) is json_rows.Member:
                value, own_id, around = value
            if isinstance(value, str):
                value = json_rows.parse(value)
            elif isinstance(value, Unreadable):
                raise value
            if (
                type(value) is dict
                and own_id is None
                and (plain := shapes.plain_text(tuple(value), self.field))
            ):
                key, id_key, others = plain
                text, plain_id = value[key], value[id_key] if id_key else None
                is_text = type(text) is str and not (self.field and shapes.looks_like_messages(text))
                if is_text and 0 < len(text) <= MAX_CHARACTERS:
                    if others:
                        around = (
                            *[name for other, name in others if shapes.holds_text(value[other])],
                            *around,
                        )
                    own_id = plain_id if type(plain_id) in (str, int) and plain_id != "" else None
                    return Record(number, own_id, (Call("encode", text),), None, around, False, line)
            if (inner_id := shapes.id_of(value, self.field)) is not None:
                own_id = inner_id
            calls, left_out, is_case = shapes.read_prompt(value, self.field)
        except Unreadable as error:
            return Record(number, own_id, (), str(error), line=line)
        if not calls:
            return Record(number, own_id, (), EMPTY_LIST, line=line)
        if not (self.keep_parts or is_case) and calls[0].holds(MESSAGES):
            calls = (calls[0].with_payload(list(map(with_text_parts_joined, calls[0].messages))),)
        return Record(number, own_id, calls, None, left_out + around, is_case, line)


class PromptFile:
    """Making one raises TokfuzzError if the file holds no record that can be read. Reading it never raises.

    `field` names the prompt's field or column. A message's text parts are joined, as servers join them for most
    templates, unless `keep_parts` is set.
    """

    def __init__(
        self,
        path: Path | Source,
        field: str | None = None,
        format_name: FormatName | None = None,
        *,
        keep_parts: bool = False,
    ) -> None:
        self._source = path if isinstance(path, Source) else Source(path)
        self.path, self._field, self._keep_parts = self._source.path, field, keep_parts
        self._rows_read = self._row_count = 0
        self.format_name = self._tell_format(format_name)
        self.note: str | None = None
        """What the user should be told about how the file is read."""
        if self.format_name in ("text", "lines") and field is not None:
            raise TokfuzzError(
                f"{self.path} is read as text, which has no fields; drop --field or give --format"
            )
        if self.format_name == "csv":
            self._layout = tables.find_layout(self._source, field)
            if self._layout.titles:
                self.note = (
                    f"{self.path}: line {self._layout.skipped_lines} is read as the header, and what stands above "
                    "it as a title. If that is wrong, name the column with --field."
                )
        elif self.format_name == "text" and format_name is None and len(self._source.head()) > 1:
            self.note = f"{self.path} is read as one prompt. --format lines reads each line as one."
        self._check_start()

    @property
    def progress(self) -> float:
        """The share of the file that `batches` or `records` has passed."""
        return self._rows_read / self._row_count if self._row_count else self._source.progress

    def records(self) -> Iterator[Record]:
        for batch in self.batches():
            yield from batch.records()

    def batches(self, max_records: int = 2000, max_bytes: int = 2**20) -> Generator[RecordBatch, None, None]:
        """Damage that ends the reading, such as cut-off gzip data, becomes a last record with a problem."""
        self._rows_read = 0
        rows: list[Row] = []
        size = 0
        try:
            for row in self._rows():
                rows.append(row)
                size += row[2]
                if len(rows) >= max_records or size >= max_bytes:
                    yield self._batch(rows)
                    rows, size = [], 0
        except (Unreadable, OSError) as error:
            cause = f"reading failed: {error.strerror}" if isinstance(error, OSError) else error
            rows.append((None, Unreadable(f"{cause}; the rest of the file was not read"), 0))
        if rows:
            yield self._batch(rows)

    def _batch(self, rows: list[Row]) -> RecordBatch:
        self._rows_read += len(rows)
        return RecordBatch(self._rows_read - len(rows) + 1, rows, self._field, self._keep_parts)

    def _rows(self) -> Iterator[Row]:
        match self.format_name:
            case "jsonl":
                return json_rows.line_rows(self._source)
            case "json":
                return json_rows.document_rows(self._source, self._field)
            case "csv":
                return tables.table_rows(self._source, self._layout)
            case "parquet":
                # pyarrow takes a tenth of a second and 50 MB to load.
                from tokfuzz.workflows.readers import parquet

                self._row_count = parquet.count_rows(self._source)
                return parquet.parquet_rows(self._source)
            case "lines":
                return _line_rows(self._source)
        text = self._source.whole()
        return iter([(None, {"text": text}, len(text))] if text else [])

    def _check_start(self) -> None:
        first: Record | None = None
        with closing(self.batches(max_records=20)) as batches:
            records = (record for batch in batches for record in batch.records())
            for record in islice(records, _MAX_UNREADABLE_START):
                if record.problem is None:
                    return
                # A log may open with lines that are no records. The advice on fields helps more than their problem.
                if first is None or ("--field" in record.problem and "--field" not in (first.problem or "")):
                    first = record
        if first is None:
            raise TokfuzzError(f"{self.path} holds no prompts")
        raise TokfuzzError(f"{first.place(self.path)}: {first.problem}")

    def _tell_format(self, given: FormatName | None) -> FormatName:
        if self._source.is_parquet:
            return "parquet"
        named = given or _BY_SUFFIX.get(self._source.suffix)
        if named not in (None, "json", "jsonl"):
            return "csv" if named == "tsv" else named
        head = self._source.head()
        kind: FormatName = "jsonl" if json_rows.has_a_value_on_each_line(head, named == "jsonl") else "json"
        if named or self._holds_json_records(kind):
            return kind
        with suppress(TokfuzzError):
            if tables.find_layout(self._source, self._field).regular or self._field is not None:
                return "csv"
        return "text"

    def _holds_json_records(self, kind: FormatName) -> bool:
        """For a file whose name does not say. A prompt may itself be JSON, so being valid JSON is not enough."""
        self.format_name = kind
        with closing(self.batches(max_records=100)) as batches:
            batch = next(batches, None)
        if batch is None:
            return False
        opening = [value[0] if isinstance(value, str) else "{" for _, value, _ in batch.rows]
        records = [
            (record, opening[index])
            for index, record in enumerate(batch.records())
            if record.problem is None or "--field" in record.problem
        ]
        if any(record.problem is None and first == "{" for record, first in records):
            # One readable request is not enough, since prose may quote one. In a log, most lines are objects.
            return 2 * sum(first == "{" for first in opening) > len(batch) and (
                kind == "jsonl" or len(batch) > 2 or len(records) == len(batch)
            )
        several = len(records) > max(1, len(batch) / 2)
        return bool(records) if self._field else several and self._source.suffix not in _PROSE_SUFFIXES


def _line_rows(source: Source) -> Iterator[Row]:
    for number, line in enumerate(source.lines(), 1):
        if has_surrogate(line):
            yield number, Unreadable(f"it {NOT_UTF8}"), 0
        elif line.strip():
            yield number, {"text": line.rstrip("\r\n")}, len(line)
