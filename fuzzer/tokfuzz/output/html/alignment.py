"""Aligns the expected and the actual outcome in a table, around their first difference.

A new column begins wherever a token of either side begins, so tokens that start at the same byte start in the
same column. If one side has fewer bytes, a gap is inserted so that the tokens after it line up again.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

from tokfuzz.model.difference import difference
from tokfuzz.model.finding import Finding
from tokfuzz.model.results import COUNT, END_OF_TEXT, OFFSETS, TEXT_LIST, unpack
from tokfuzz.output.html.glyphs import Glyphs, glyphs

_CONTEXT_TOKENS, _DIFFERING_TOKENS = 3, 10
_CONTEXT_CHARACTERS = 16

Role = Literal["same", "differs", "gap", "more"]


class Cell(NamedTuple):
    role: Role
    glyphs: tuple[Glyphs, ...]
    caption: str
    width: int
    """Counted in bytes, characters or tokens until `_in_columns` turns it into a number of columns."""


class Alignment(NamedTuple):
    unit: str
    ruler: list[str]
    """The position at which each column starts. It is empty for a column that holds an ellipsis."""
    rows: dict[str, list[Cell]]
    """The keys are `expected` and `actual`. An outcome that is a failure or only a count has no row."""


def align(finding: Finding) -> Alignment | None:
    outcomes = {"expected": finding.expected, "actual": finding.actual}
    if texts := {side: text for side, text in outcomes.items() if isinstance(text, str)}:
        return _align_texts(texts)
    values = {side: unpack(packed) for side, packed in outcomes.items() if isinstance(packed, bytes)}
    if not values:
        return None
    call = finding.case[-1]
    if call.operation.result_type is TEXT_LIST:
        lists = {
            side: TEXT_LIST.unpack(packed) for side, packed in outcomes.items() if isinstance(packed, bytes)
        }
        return _align_texts({side: " | ".join(items) for side, items in lists.items()})
    if call.operation.result_type is OFFSETS:
        spans = {side: list(zip(v[::2], v[1::2], strict=False)) for side, v in values.items()}
        return _align_items(spans, None)
    if not call.gives_ids and call.operation.result_type is not COUNT:
        return _align_items({side: [_plain(n) for n in v] for side, v in values.items()}, None)
    return _align_items(values, finding.tokens)


def _plain(number: int) -> tuple[int, ...]:
    """A number that is no id, such as a type id. The end of a row has no number."""
    return () if number == END_OF_TEXT else (number,)


def _common_ends(sides: Sequence[Sequence[object]]) -> tuple[int, int]:
    """The lengths of the sides' common prefix and suffix, or zeros if there is only one side."""
    if len(sides) == 1:
        return 0, 0
    start, removed, _ = difference(*sides)
    return start, len(sides[0]) - start - len(removed)


def _align_texts(texts: Mapping[str, str]) -> Alignment:
    start, tail = _common_ends(list(texts.values()))
    text = next(iter(texts.values()))
    first, end = max(0, start - _CONTEXT_CHARACTERS), len(text) - tail

    def cells(role: Role, piece: str) -> list[Cell]:
        return [Cell(role, glyphs(piece), "", len(piece))] if piece else []

    role: Role = "differs" if len(texts) > 1 else "same"
    middles = _with_gaps({side: cells(role, t[start : len(t) - tail]) for side, t in texts.items()})
    before, after = cells("same", text[first:start]), cells("same", text[end : end + _CONTEXT_CHARACTERS])
    rows = {side: before + middle + after for side, middle in middles.items()}
    return _in_columns("character", rows, first, "", (first > 0, tail > _CONTEXT_CHARACTERS))


def _align_items(
    sides: Mapping[str, Sequence[int] | Sequence[tuple[int, ...]]], tokens: Mapping[int, str] | None
) -> Alignment:
    """Aligns token ids, whose texts are in `tokens`. If `tokens` is None, the items are spans or plain numbers."""
    start, tail = _common_ends(list(sides.values()))
    items = next(iter(sides.values()))
    first, end = max(0, start - _CONTEXT_TOKENS), len(items) - tail
    known = tokens or {}
    role: Role = "differs" if len(sides) > 1 else "same"
    middles = {
        side: [
            _cell(role, item, known) for item in own[start : min(len(own) - tail, start + _DIFFERING_TOKENS)]
        ]
        for side, own in sides.items()
    }
    cut = [side for side, own in sides.items() if len(own) - tail - start > _DIFFERING_TOKENS]
    if cut:
        limit = min(_edges(middles[side])[-1] for side in cut)
        middles = {
            side: [cell for cell, edge in zip(row, _edges(row), strict=False) if edge < limit]
            for side, row in middles.items()
        }
        cut = [side for side, own in sides.items() if len(middles[side]) < len(own) - tail - start]
    before = [_cell("same", item, known) for item in items[first:start]]
    after = [] if cut else [_cell("same", item, known) for item in items[end : end + _CONTEXT_TOKENS]]
    rows = {side: before + row + after for side, row in _with_gaps(_matched(middles), cut).items()}
    more = (first > 0, bool(cut) or tail > _CONTEXT_TOKENS)
    if tokens is None:
        return _in_columns("token", rows, first, "", more)
    if all(item in known for item in set(items[:start])):
        skipped = sum(_size(known[item]) for item in items[:first] if isinstance(item, int))
        return _in_columns("byte", rows, skipped, "", more)
    # A finding stores the texts of nearby tokens only, so the ruler counts bytes from the difference.
    return _in_columns("byte", rows, -_edges(before)[-1], "+", more)


def _size(token: str) -> int:
    return len(token.encode(errors="replace"))


def _cell(role: Role, item: int | tuple[int, ...], tokens: Mapping[int, str]) -> Cell:
    if isinstance(item, tuple):
        return Cell(role, (Glyphs("plain", "–".join(map(str, item)) or "|"),), "", 1)
    if item == END_OF_TEXT:
        return Cell(role, (Glyphs("remark", "end of text"),), "", 1)
    if text := tokens.get(item):
        return Cell(role, glyphs(text, is_token=True), str(item), _size(text))
    return Cell(role, (Glyphs("remark", "no text"),), str(item), 1)


def _edges(row: Sequence[Cell]) -> list[int]:
    return list(accumulate((cell.width for cell in row), initial=0))


def _matched(rows: dict[str, list[Cell]]) -> dict[str, list[Cell]]:
    """Marks a token inside the differing stretch as `same` if both sides have it at the same position."""
    placed = {side: list(zip(_edges(row), row, strict=False)) for side, row in rows.items()}
    shared = set.intersection(*map(set, placed.values()))
    return {
        side: [cell._replace(role="same") if (edge, cell) in shared else cell for edge, cell in row]
        for side, row in placed.items()
    }


def _with_gaps(rows: dict[str, list[Cell]], cut: Sequence[str] = ()) -> dict[str, list[Cell]]:
    width = max(_edges(row)[-1] for row in rows.values())
    return {
        side: [*row, Cell("more" if side in cut else "gap", (), "", lacking)]
        if (lacking := width - _edges(row)[-1])
        else row
        for side, row in rows.items()
    }


def _in_columns(
    unit: str, rows: dict[str, list[Cell]], origin: int, sign: str, more: tuple[bool, bool]
) -> Alignment:
    edges = sorted({edge for row in rows.values() for edge in _edges(row)})
    column = {edge: number for number, edge in enumerate(edges)}
    ellipsis = [Cell("more", (), "", 1)]
    spanned = {}
    for side, row in rows.items():
        placed = zip(_edges(row), row, strict=False)
        cells = [cell._replace(width=column[edge + cell.width] - column[edge]) for edge, cell in placed]
        goes_on = more[1] and not (row and row[-1].role == "more")
        spanned[side] = ellipsis * more[0] + cells + ellipsis * goes_on or [Cell("gap", (), "", 1)]
    ruler = [f"{origin + edge:{sign},}" for edge in edges[:-1]]
    return Alignment(unit, [""] * more[0] + ruler + [""] * more[1], spanned)
