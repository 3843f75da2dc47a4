"""Opens a prompt file as a stream of bytes, text or lines, whether or not it is gzipped or comes through a pipe."""

import codecs
import gzip
import io
import os
import re
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any, TextIO

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.text import has_surrogate
from tokfuzz.user_files import MAX_FILE_BYTES

MAX_RECORD = MAX_FILE_BYTES
"""The most characters that one line, cell or JSON value may have."""
TOO_LARGE = f"is larger than the limit of {MAX_RECORD >> 20} MB"
NOT_UTF8 = "is not UTF-8 text; save the file as UTF-8"

_HEAD = 2**18
_SIGNATURES = {
    "a zip archive or an Excel workbook; unpack it, or save the sheet as CSV": rb"PK\x03\x04",
    "an Excel workbook; save the sheet as CSV": rb"\xd0\xcf\x11\xe0",
    "compressed with zstd; unpack it, or use gzip": rb"\x28\xb5\x2f\xfd",
    "compressed with xz; unpack it, or use gzip": rb"\xfd7zXZ",
    "compressed with bzip2; unpack it, or use gzip": rb"BZh\d1AY&SY",
    "an Arrow file; save it as Parquet": rb"ARROW1\0|\xff\xff\xff\xff",
    "a tar archive; unpack it": rb"(?s).{257}ustar(\0| {2}\0)",
}

Row = tuple[int | None, Any, int]
"""A record as its format's reader finds it: its line if there is one, its value, and about its size in bytes."""


class Unreadable(Exception):
    """Why a record cannot be read, in words that never quote it. It also serves as the value of such a row."""


class Source:
    """A file that can be read from its start any number of times."""

    def __init__(self, path: Path) -> None:
        self.path = self._stored_at = path
        self.suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        self._file: IO[bytes] | None = None
        self._gzipped = False
        try:
            if not stat.S_ISREG(path.stat().st_mode):
                self._copy_pipe()
            self._size = self._stored_at.stat().st_size
            with self.binary() as file:
                self._gzipped = file.read(2) == b"\x1f\x8b"
            with self.binary() as file:
                start = file.read(512)
        except OSError as error:
            raise TokfuzzError(f"cannot read {path}: {error.strerror}") from error
        except Unreadable as error:
            raise TokfuzzError(f"{path}: {error}") from None
        for what, signature in _SIGNATURES.items():
            if re.match(signature, start):
                raise TokfuzzError(f"{path} is {what}")
        self.is_empty = start in (b"", codecs.BOM_UTF8)
        self.is_parquet = start.startswith(b"PAR1\x15")
        utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        self._encoding = "utf-16" if utf16 else "utf-8-sig"

    def _copy_pipe(self) -> None:
        with self.path.open("rb") as pipe:
            self._copy = NamedTemporaryFile(prefix="tokfuzz-prompts-")  # noqa: SIM115 - lives as long as the source
            while chunk := pipe.read(2**20):
                self._copy.write(chunk)
                if self._copy.tell() > MAX_FILE_BYTES:
                    raise TokfuzzError(f"{self.path} {TOO_LARGE} for a pipe; name a file instead")
        self._copy.flush()
        self._stored_at = Path(self._copy.name)

    @property
    def progress(self) -> float:
        """The share of the file that its latest reader has passed."""
        if self._file is None or self._file.closed or not self._size:
            return 1.0
        return min(1.0, os.lseek(self._file.fileno(), 0, os.SEEK_CUR) / self._size)

    @contextmanager
    def binary(self) -> Iterator[Any]:
        with self._stored_at.open("rb") as self._file:
            try:
                yield gzip.GzipFile(fileobj=self._file) if self._gzipped else self._file
            except (EOFError, zlib.error, gzip.BadGzipFile):
                raise Unreadable("the gzip data is damaged or cut off") from None
            except UnicodeError:
                raise Unreadable("the text is damaged or cut off") from None

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        """Line ends are kept. A byte that is no UTF-8 becomes a surrogate, so that it spoils only its own record."""
        with self.binary() as file:
            yield io.TextIOWrapper(file, self._encoding, errors="surrogateescape", newline="")

    def lines(self) -> Iterator[str]:
        """Only CR and LF end a line. A JSON string may hold others, such as U+2028, unescaped."""
        with self.text() as file:
            for line in iter(partial(file.readline, MAX_RECORD + 1), ""):
                if len(line) > MAX_RECORD:
                    raise Unreadable(f"a line {TOO_LARGE}")
                yield line

    def head(self) -> list[str]:
        """The first lines, by which the format is told. The last may be cut short."""
        lines: list[str] = []
        left = _HEAD
        try:
            with self.text() as file:
                while left and len(lines) < 200 and (line := file.readline(left)):
                    lines.append(line)
                    left -= len(line)
        except Unreadable:
            pass  # The reader of the records meets the damage again, and reports it at its place.
        return lines

    def whole(self) -> str:
        try:
            with self.text() as file:
                content = file.read(MAX_RECORD + 1)
        except Unreadable as error:
            raise TokfuzzError(f"{self.path}: {error}") from None
        if len(content) > MAX_RECORD:
            raise TokfuzzError(f"{self.path} {TOO_LARGE}")
        if has_surrogate(content):
            raise TokfuzzError(f"{self.path} is not UTF-8 text; save it as UTF-8")
        return content
