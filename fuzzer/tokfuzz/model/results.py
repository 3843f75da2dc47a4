"""The types of result that an operation can give: ids, a text, lists of either, offsets, or a count.

Results are compared by the million, so a host packs every list of numbers into `bytes`. The object for a
result's type, such as `OFFSETS`, knows how to pack, unpack and show it.
"""

import operator
from array import array
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from tokfuzz.model.json_schema import NATURAL, STRING, Schema, list_of, tuple_of
from tokfuzz.model.text import expression

T = TypeVar("T")

END_OF_TEXT = 0xFFFFFFFF
"""Follows the ids of each text within the packed result of a batch."""

_BEFORE, _AFTER = 2, 8
"""A long result is shown from this many items before its first difference to this many items after."""
_CHARACTERS_PER_ITEM = 8


def pack(ids: Iterable[int]) -> bytes:
    try:
        return array("I", ids).tobytes()
    except (TypeError, OverflowError):
        raise TypeError(f"expected a list of ids, got {ids!r:.60}") from None


def unpack(packed: bytes) -> list[int]:
    return array("I", packed).tolist()


def shown_part(length: int, index: int | None, scale: int = 1) -> slice:
    """Which items of a result are shown, if `index` is the place of the first difference."""
    start = 0 if length <= (_BEFORE + _AFTER) * scale else max(0, (index or 0) - _BEFORE * scale)
    return slice(start, start + (_BEFORE + _AFTER) * scale)


def _with_ellipses(shown: list[str], part: slice, length: int) -> list[str]:
    return [*["…"] * (part.start > 0), *shown, *["…"] * (part.stop < length)]


def _show_items(items: list[T], index: int | None, noun: str, show: Callable[[T], str]) -> str:
    part = shown_part(len(items), index)
    shown = list(map(show, items[part]))
    total = f" ({len(items):,} {noun})" if len(shown) < len(items) else ""
    return f"[{', '.join(_with_ellipses(shown, part, len(items)))}]{total}"


class ResultType:
    """A list of ids. The other types override what differs."""

    name = "ids"
    """The JSON field that holds the result."""
    schema: Schema = list_of(NATURAL)
    divergence_kind = "ids"
    """The kind of divergence that is reported when two results of this type differ."""
    holds_ids = True
    """Whether the packed numbers are token ids, apart from `END_OF_TEXT`."""

    def pack(self, value: Any) -> bytes | str | int:
        """Turns what an adapter returned, or the result's JSON value, into an outcome. May raise TypeError."""
        return pack(value)

    def unpack(self, packed: Any) -> Any:
        """The result's JSON value."""
        return unpack(packed)

    def show(self, packed: Any, index: int | None) -> str:
        """One line with the part of the result around `index`, which counts packed numbers or characters."""
        # Outside a batch, this number is a library's mark for an invalid id.
        end = END_OF_TEXT if self.name == "batch" else None
        return _show_items(unpack(packed), index, "ids", lambda i: "|" if i == end else str(i))


class _Batch(ResultType):
    name, schema = "batch", list_of(list_of(NATURAL))
    _END = pack([END_OF_TEXT])

    def pack(self, value: Iterable[Iterable[int]]) -> bytes:
        return b"".join([pack(ids) + self._END for ids in value])

    def unpack(self, packed: bytes) -> list[list[int]]:
        values = unpack(packed)
        ends = [i for i, value in enumerate(values) if value == END_OF_TEXT]
        return [values[start + 1 : end] for start, end in zip([-1, *ends], ends, strict=False)]


class _WordIds(ResultType):
    divergence_kind, holds_ids = "offsets", False


class _Texts(_Batch):
    """Each text is packed as its code points."""

    name, schema, divergence_kind, holds_ids = "texts", list_of(STRING), "text", False

    def pack(self, value: Iterable[Any]) -> bytes:
        if isinstance(value, str):
            raise TypeError(f"expected a list of texts, got {value!r:.60}")
        return super().pack(map(ord, DECODED_TEXT.pack(text)) for text in value)

    def unpack(self, packed: bytes) -> list[Any]:
        return ["".join(map(chr, codes)) for codes in super().unpack(packed)]

    def show(self, packed: bytes, index: int | None) -> str:
        item = unpack(packed)[: index or 0].count(END_OF_TEXT)
        return _show_items(self.unpack(packed), item, "texts", partial(expression, limit=60, ascii_only=True))


class _Count(ResultType):
    """It is compared with another count, or with the length of a list of ids."""

    name = divergence_kind = "count"
    schema, holds_ids = NATURAL, False

    def pack(self, value: Any) -> int:
        return operator.index(value)

    def unpack(self, packed: int) -> int:
        return packed


class _Offsets(ResultType):
    name = divergence_kind = "offsets"
    schema, holds_ids = list_of(tuple_of(NATURAL, NATURAL)), False

    def pack(self, value: Iterable[Iterable[int]]) -> bytes:
        return pack([edge for span in value for edge in span])

    def unpack(self, packed: bytes) -> list[list[int]]:
        edges = unpack(packed)
        return [edges[i : i + 2] for i in range(0, len(edges), 2)]

    def show(self, packed: bytes, index: int | None) -> str:
        return _show_items(self.unpack(packed), index and index // 2, "spans", lambda s: f"{s[0]}-{s[1]}")


class _Text(ResultType):
    name = divergence_kind = "text"
    schema, holds_ids = STRING, False

    def pack(self, value: object) -> str:
        if not isinstance(value, str):
            raise TypeError(f"expected text, got {value!r:.60}")
        return str(value)  # A subclass of `str` cannot be marshalled.

    def unpack(self, packed: str) -> str:
        return packed

    def show(self, packed: str, index: int | None) -> str:
        part = shown_part(len(packed), index, _CHARACTERS_PER_ITEM)
        shown = expression(packed[part], ascii_only=True)
        return " ".join(_with_ellipses([shown], part, len(packed)))


TOKEN_IDS, DECODED_TEXT, BATCH, OFFSETS = ResultType(), _Text(), _Batch(), _Offsets()
WORD_IDS, TEXT_LIST, COUNT = _WordIds(), _Texts(), _Count()
RESULT_TYPES = {result.name: result for result in (TOKEN_IDS, DECODED_TEXT, BATCH, OFFSETS, TEXT_LIST)}
"""The types that are lists or texts, by the JSON field that holds them."""
