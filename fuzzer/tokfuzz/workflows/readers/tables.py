"""Reads CSV and TSV as spreadsheets save them: finds the separator and the header, and gives each row as a dict."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.text import has_surrogate
from tokfuzz.workflows.readers import names, shapes
from tokfuzz.workflows.readers.source import MAX_RECORD, NOT_UTF8, Row, Source, Unreadable

_SEPARATORS = ",;\t|"
# A spreadsheet quotes only its own separator, and a table of one column does not show which that is. Such a table
# is therefore split at a character that decoded text cannot hold.
_NO_SEPARATOR = "\ud800"
_MOST_TITLES, _MOST_TITLES_SET_APART = 2, 9
"""How many rows may stand above a doubtful header: directly, and with a blank row between."""
_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


class Layout(NamedTuple):
    separator: str
    columns: list[str]
    skipped_lines: int
    """The lines above the first record."""
    regular: bool
    """Whether there are several columns, and each of the first rows has them all."""
    spaced: bool = False
    """Whether a space follows each separator, as in a table that was typed."""
    titles: int = 0
    """How many rows above the header are not blank."""
    is_near_top: bool = True
    """Whether those rows are few enough to be titles, if their width does not show that they are."""

    @property
    def named(self) -> int:
        return sum(map(bool, self.columns))


class _Sampled(NamedTuple):
    last_line: int
    cells: list[str]
    follows_blank: bool

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def find_layout(source: Source, field: str | None) -> Layout:
    """The header is the first row that names a prompt's column. A `field` that is a number means there is none."""
    csv.field_size_limit(MAX_RECORD)
    head = source.head()
    hint = _SEPARATOR_HINT.fullmatch(head[0]) if head else None
    separators = hint[1] if hint else "\t" + _SEPARATORS if source.suffix == ".tsv" else _SEPARATORS
    samples = {separator: _sample(head, separator, 1 if hint else 0) for separator in separators}
    by_number = field is not None and field.isdecimal()
    layouts = [] if by_number else [layout for item in samples.items() for layout in _layouts(*item, field)]
    if layouts:
        first = min(layouts, key=lambda layout: (layout.skipped_lines, -len(layout.columns)))
        if first.named > 1:
            return first
        # What looks like a header of one column may be a title, such as "Prompts", above the real one.
        best = next((each for each in layouts if each.regular and each.named > 1), first)
        is_settled = field is not None or (best is not first and best.is_near_top)
        if not is_settled and (other := _rival_header(first, layouts, samples.values())):
            lines = f"line {first.skipped_lines} or line {other}"
            raise TokfuzzError(f"{source.path}: {lines} may be the header; name the column with --field")
        return best if len(best.columns) > 1 else best._replace(separator=_NO_SEPARATOR)

    def evidence(separator: str) -> tuple[int, bool, int]:
        """Prompts hold commas far more often than tabs."""
        count, width = _regularity(samples[separator])
        return count, separator == "\t" and width > 1 and source.suffix != ".csv", width

    separator = max(samples, key=evidence)
    rows = samples[separator]
    if not rows:
        raise TokfuzzError(f"{source.path} holds no prompts")
    if by_number:
        width = _regularity(rows)[1]
        columns = [str(number + 1) for number in range(width)]
        return Layout(separator if width > 1 else _NO_SEPARATOR, columns, 1 if hint else 0, False)
    raise TokfuzzError(f"{source.path}: {_no_header(rows, field)}")


def _rival_header(first: Layout, layouts: list[Layout], samples: Iterable[list[_Sampled]]) -> int | None:
    """The line of a wider header below `first`: it names a prompt's column, or is all names above even rows."""
    for layout in layouts:
        is_likely = layout.regular or (layout.is_near_top and all(map(names.is_name, layout.columns)))
        if layout.named > 1 and is_likely:
            return layout.skipped_lines
    for sample in samples:
        rows = [row for row in sample if row.last_line > first.skipped_lines][:20]
        is_even = len(rows) > 1 and rows[0].filled > 1 and len({len(row.cells) for row in rows}) == 1
        if is_even and all(names.is_name(cell) and not cell.isdecimal() for cell in rows[0].cells):
            return rows[0].last_line
    return None


def _sample(head: list[str], separator: str, skipped: int) -> list[_Sampled]:
    reader = csv.reader(head[skipped:], delimiter=separator)
    rows: list[_Sampled] = []
    with suppress(csv.Error):
        for cells in reader:
            rows.append(_Sampled(skipped + reader.line_num, cells, bool(rows) and not rows[-1].filled))
    return [row for row in rows if row.filled]


def _regularity(rows: list[_Sampled]) -> tuple[int, int]:
    """How many rows have the commonest width, and that width. It is 1 unless most rows are split alike."""
    widths = [len(row.cells) for row in rows]
    count, width = max(((widths.count(width), width) for width in widths if width > 1), default=(0, 1))
    return (count, width) if 2 * count > len(rows) else (0, 1)


def _layouts(separator: str, rows: list[_Sampled], field: str | None) -> Iterator[Layout]:
    for index, row in enumerate(rows):
        columns = [cell.strip().strip('"') for cell in row.cells]
        if not shapes.names_a_prompt([*columns, *_keys(columns)], field):
            continue
        # Only titles may stand above the header, or else a cell that says "text" would pass for one. A title is
        # narrower than the header, or set apart from it by a blank row. In a table of one column every row is as
        # narrow as a title, so there the header must be near the top. A row that holds a number is a record.
        is_record = any(map(str.isdecimal, columns)) and (index or _repeats_a_label(rows))
        if is_record and field is None:
            continue
        set_apart = row.follows_blank and index <= _MOST_TITLES_SET_APART
        near_top = set_apart or index <= _MOST_TITLES
        narrower = all(title.filled < max(2, row.filled) for title in rows[:index])
        if set_apart or (narrower and (near_top or row.filled > 1 or field is not None)):
            below = rows[index + 1 :][:20]
            regular = len(columns) > 1 and {len(other.cells) for other in below} == {len(columns)}
            spaced = len(columns) > 1 and all(cell.startswith(" ") for cell in row.cells[1:])
            yield Layout(separator, columns, row.last_line, regular, spaced, index, near_top)


def _repeats_a_label(rows: list[_Sampled]) -> bool:
    """Whether the second row repeats a word such as "text" below the top row's, which is then no column's name."""
    below = rows[1].cells if len(rows) > 1 else []
    return shapes.names_a_prompt((a for a, b in zip(rows[0].cells, below, strict=False) if a == b), None)


def _no_header(rows: list[_Sampled], field: str | None) -> str:
    widest = max(rows[:20], key=lambda row: row.filled)
    columns = [cell.strip() for cell in widest.cells if cell.strip()]
    wanted = "no column is known to hold the prompt" if field is None else f"no column is named {field}"
    by_number = "if there is no header, give the column's number, as in --field 1"
    if all(map(names.is_name, columns)):
        return f"{wanted}. Choose one of {names.listed(columns)} with --field; {by_number}"
    return f"{wanted}. Name the column with --field; {by_number}"


def _keys(columns: list[str]) -> list[str]:
    """A column without a name, or with the same name as another, is told apart by its number."""
    uses = Counter(columns)
    return [name if name and uses[name] == 1 else f"{name} {n}".strip() for n, name in enumerate(columns, 1)]


def table_rows(source: Source, layout: Layout) -> Iterator[Row]:
    keys = _keys(layout.columns)
    has_header = len(keys) > 1 and not layout.columns[-1].isdecimal()
    header = list(map(_folded, layout.columns)) if has_header else []
    for line, cells in _split(islice(source.lines(), layout.skipped_lines, None), layout):
        if isinstance(cells, Unreadable):
            yield line, cells, 0
            continue
        text = "".join(cells)
        # Where there is only one column, a row of spaces is a prompt.
        if not (text.strip() if len(keys) > 1 else text):
            continue
        if header and _folded(cells[0]) in header and sorted(map(_folded, cells)) == sorted(header):
            if list(map(_folded, cells)) == header:
                continue  # the header again, where files were joined
            raise Unreadable(
                f"line {line} may be the header of a joined file whose columns are in another order"
            )
        if has_surrogate(text):
            yield line, Unreadable(f"it {NOT_UTF8}"), 0
        elif any(cells[len(keys) :]):
            problem = f"it has {len(cells)} cells, but the table has {len(keys)} columns; quote the prompt"
            yield line, Unreadable(problem), 0
        else:
            yield line, dict(zip(keys, cells, strict=False)), len(text)


def _folded(cell: str) -> str:
    return cell.lstrip("\ufeff").strip().lower()


def _split(lines: Iterable[str], layout: Layout) -> Iterator[tuple[int, list[str] | Unreadable]]:
    """Each row's first line, and its cells."""
    latest = ""

    def remembered() -> Iterator[str]:
        nonlocal latest
        for latest in lines:  # noqa: UP028
            yield latest

    reader = csv.reader(remembered(), delimiter=layout.separator, skipinitialspace=layout.spaced, strict=True)
    while True:
        before = reader.line_num
        line = layout.skipped_lines + before + 1
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error:
            if reader.line_num > before + 1:
                raise Unreadable(f"a quote that opens in line {line} is not closed properly") from None
            if layout.separator in ("\t", _NO_SEPARATOR):
                # Programs write these without quoting, so a quote in them is part of the text.
                yield line, latest.rstrip("\r\n").split(layout.separator)
            else:
                yield (
                    line,
                    Unreadable("a quote in it is not closed properly; double each quote within a cell"),
                )
