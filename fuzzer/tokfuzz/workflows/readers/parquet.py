"""Reads the rows of a Parquet file, a few at a time, as the values that the same records would have in JSON."""

from collections.abc import Iterator
from typing import Any

import pyarrow
import pyarrow.parquet

from tokfuzz.workflows.readers.source import NOT_UTF8, Row, Source, Unreadable

_ROWS_AT_ONCE = 512


def count_rows(source: Source) -> int:
    with source.binary() as file:
        return int(_opened(file).metadata.num_rows)


def _opened(file: Any) -> Any:
    try:
        # By default a whole row group is read ahead, and some files have only one.
        return pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=2**20)
    except (pyarrow.ArrowException, OSError):
        raise Unreadable("it is not Parquet, or is damaged or cut off") from None


def parquet_rows(source: Source) -> Iterator[Row]:
    with source.binary() as file:
        parquet = _opened(file)
        # Times hold no prompt, and Python's own cannot hold nanoseconds.
        columns = [column for column in parquet.schema_arrow if not pyarrow.types.is_temporal(column.type)]
        plain = all(_is_plain(column.type) for column in columns)
        wanted = [column.name for column in columns]
        try:
            for batch in parquet.iter_batches(_ROWS_AT_ONCE, columns=wanted, use_threads=False):
                size = batch.nbytes // max(1, len(batch))
                for row in batch.to_pylist(maps_as_pydicts=None if plain else "lossy"):
                    yield None, row if plain else _as_json(row), size
        except UnicodeError:
            raise Unreadable(f"a string {NOT_UTF8}") from None
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError):
            raise Unreadable("the Parquet data is damaged, or of a type that cannot be read") from None


def _is_plain(kind: Any) -> bool:
    types = pyarrow.types
    return any(
        test(kind) for test in (types.is_string, types.is_integer, types.is_floating, types.is_boolean)
    )


def _as_json(value: Any) -> Any:
    """All structs of a column have the same fields, so a field that a record lacks is null there. It is dropped."""
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"bytes": len(value)}
    return value if value is None or isinstance(value, str | int | float) else str(value)
