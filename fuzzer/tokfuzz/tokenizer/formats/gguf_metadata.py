"""Reads and writes the metadata at the start of a GGUF file, and never touches the weights after it.

The `gguf` package is not used, because it makes an array for each string and takes 15 s to read Llama 3's tokens.
"""

import math
import mmap
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tokfuzz.errors import TokfuzzError
from tokfuzz.user_files import MAX_FILE_BYTES

MAGIC = b"GGUF"
UINT32, INT32, FLOAT32, BOOL, STRING, _ARRAY = 4, 5, 6, 7, 8, 9

_VERSIONS = (2, 3)
_NUMBER_CODES = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_LENGTH = struct.Struct("<Q")
_MAX_DIMENSIONS = 4
_MAX_ENTRIES = 1 << 16
"""Real files have tens of keys and a few thousand tensors."""
_PART = re.compile(r"(?P<stem>.*)-(?P<number>\d{5})-of-(?P<count>\d{5})(?P<suffix>\.gguf)", re.I | re.S)


class Field(NamedTuple):
    type: int
    """The type of the value or, if the value is a list, of its items."""
    value: Any
    """Bytes that are not UTF-8 are surrogate-escaped."""


class _Reader:
    def __init__(self, path: Path, data: mmap.mmap) -> None:
        self._path, self._data = path, data
        self._end = min(len(data), MAX_FILE_BYTES)
        self.position = len(MAGIC)

    def error(self, problem: str) -> TokfuzzError:
        return TokfuzzError(f"the GGUF file {self._path} {problem}")

    def _overrun(self) -> TokfuzzError:
        if len(self._data) > MAX_FILE_BYTES:
            return self.error(f"is damaged, or has more than {MAX_FILE_BYTES // 2**20} MB of metadata")
        return self.error(f"is cut off or damaged: it ends in its metadata, after {self._end:,} bytes")

    def values(self, kind: int, count: int) -> list[Any]:
        if kind == STRING:
            return self._strings(count)
        if kind not in _NUMBER_CODES:
            raise self.error(
                f"is damaged: it has a value of the unknown type {kind} at byte {self.position:,}"
            )
        start, code = self.position, _NUMBER_CODES[kind]
        self.position += count * struct.calcsize(f"<{code}")
        if self.position > self._end:
            raise self._overrun()
        return list(struct.unpack_from(f"<{count}{code}", self._data, start))

    def _strings(self, count: int) -> list[str]:
        data, position, end, texts = self._data, self.position, self._end, []
        if position + count * _LENGTH.size > end:
            raise self._overrun()
        for _ in range(count):
            start = position + _LENGTH.size
            if start > end or (position := start + _LENGTH.unpack_from(data, position)[0]) > end:
                raise self._overrun()
            texts.append(data[start:position].decode(errors="surrogateescape"))
        self.position = position
        return texts

    def uint32(self) -> int:
        return int(self.values(UINT32, 1)[0])

    def uint64(self) -> int:
        return int(self.values(10, 1)[0])

    def field(self) -> tuple[str, Field]:
        (key,), kind = self._strings(1), self.uint32()
        if kind != _ARRAY:
            return key, Field(kind, self.values(kind, 1)[0])
        kind = self.uint32()
        return key, Field(kind, self.values(kind, self.uint64()))

    def least_end_of_tensor(self) -> int:
        """Where the next tensor's data ends at the earliest, since no quantization takes under one bit a weight."""
        self._strings(1)
        if (dimensions := self.uint32()) > _MAX_DIMENSIONS:
            raise self.error(f"is damaged: one of its tensors has {dimensions} dimensions")
        weights = math.prod(self.uint64() for _ in range(dimensions))
        self.uint32()
        return self.uint64() + weights // 8


@contextmanager
def _opened(path: Path) -> Iterator[_Reader]:
    with path.open("rb") as file:
        head = file.read(64)
        if head.startswith(b"version https://git-lfs"):
            raise TokfuzzError(f"{path} is a Git LFS pointer, not the file itself; run `git lfs pull` there")
        if not head.startswith(MAGIC):
            start = f"it starts with {head[:16]!r}" if head else "it is empty"
            raise TokfuzzError(f"{path} is not a GGUF file: {start}")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield _Reader(path, data)


def read_fields(path: Path) -> dict[str, Field]:
    """One file's metadata. A file that is too short for the weights that it lists is refused."""
    with _opened(path) as reader:
        if (version := reader.uint32()) not in _VERSIONS:
            if version & 0xFFFF == 0 and version >> 24 in _VERSIONS:
                raise reader.error("is big-endian, which tokfuzz cannot read")
            raise reader.error(f"has version {version}, and llama.cpp reads only versions 2 and 3")
        tensors, keys = reader.uint64(), reader.uint64()
        if max(tensors, keys) > _MAX_ENTRIES:
            raise reader.error(f"is damaged, or has more than {_MAX_ENTRIES:,} keys or tensors")
        fields = dict(reader.field() for _ in range(keys))
        needed = max((reader.least_end_of_tensor() for _ in range(tensors)), default=0) + reader.position
        if (size := path.stat().st_size) < needed:
            raise reader.error(f"is cut off: it has {size:,} bytes, and its weights need at least {needed:,}")
    return fields


def parts_of(path: Path) -> list[Path]:
    """Every file of the split model that `path` belongs to, in order, or else just `path`."""
    part = _PART.fullmatch(path.name)
    if not part or not 1 <= int(part["number"]) <= int(part["count"]):
        return [path]
    numbers = range(1, int(part["count"]) + 1)
    return [path.with_name(f"{part['stem']}-{n:05}-of-{part['count']}{part['suffix']}") for n in numbers]


def _packed(kind: int, values: list[Any]) -> bytes:
    if kind != STRING:
        return struct.pack(f"<{len(values)}{_NUMBER_CODES[kind]}", *values)
    encoded = (text.encode(errors="surrogateescape") for text in values)
    return b"".join([_LENGTH.pack(len(data)) + data for data in encoded])


def header_bytes(fields: Mapping[str, Field], tensors: int = 0) -> bytes:
    """The start of a GGUF file, up to its list of tensors. With no tensors, that is a whole file."""
    chunks = [MAGIC, struct.pack("<IQQ", _VERSIONS[-1], tensors, len(fields))]
    for key, (kind, value) in fields.items():
        chunks.append(_packed(STRING, [key]))
        if isinstance(value, list):
            chunks += [struct.pack("<IIQ", _ARRAY, kind, len(value)), _packed(kind, value)]
        else:
            chunks += [struct.pack("<I", kind), _packed(kind, [value])]
    return b"".join(chunks)
