"""A file in which the child writes each input before running it, so that an input that kills it is not lost."""

import os
import struct

NOT_FED = -1
"""The origin of an input that a mutation made. Any other origin is an index into the corpus."""

_HEADER = struct.Struct("<qI")


def append(file: int, origin: int, data: bytes) -> None:
    os.write(file, _HEADER.pack(origin, len(data)) + data)


class Reader:
    def __init__(self, file: int) -> None:
        self._file = file
        self._offset = 0

    def take(self) -> list[tuple[int, bytes]]:
        """The origin and data of each complete record that was written since the last call."""
        data = os.pread(self._file, os.fstat(self._file).st_size - self._offset, self._offset)
        records, start = [], 0
        while start + _HEADER.size <= len(data):
            origin, size = _HEADER.unpack_from(data, start)
            end = start + _HEADER.size + size
            if end > len(data):
                break
            records.append((origin, data[end - size : end]))
            start = end
        self._offset += start
        return records

    def clear(self) -> None:
        """Empty the file. Call this only while the child is waiting, so that no record is being written."""
        os.ftruncate(self._file, 0)
        self._offset = 0
