"""The entries of the cache: which there are, which are in use, and how to remove one safely.

An entry is a folder `KIND/KEY` with small files beside it. `KEY.done` says that the folder is complete, and holds its
size. Every process that uses the entry keeps a shared lock on `KEY.used`, whose time is that of the latest use.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO


@dataclass(frozen=True)
class Entry:
    folder: Path

    @property
    def kind(self) -> str:
        return self.folder.parent.name

    @property
    def stamp(self) -> Path:
        return self._beside("done")

    @property
    def build_lock(self) -> Path:
        return self._beside("lock")

    def _beside(self, suffix: str) -> Path:
        return self.folder.with_name(f"{self.folder.name}.{suffix}")

    def is_complete(self) -> bool:
        return self.stamp.exists() and self.folder.is_dir()

    def last_used(self) -> float:
        for file in (self._beside("used"), self.stamp):
            with suppress(FileNotFoundError):
                return file.stat().st_mtime
        return 0.0

    def size(self) -> int:
        """In bytes, as recorded when the entry was built. An entry without that record is measured."""
        with suppress(FileNotFoundError, ValueError):
            return int(self.stamp.read_bytes())
        total = 0
        for parent, _, names in os.walk(self.folder):
            for name in names:
                with suppress(FileNotFoundError):  # A build may be under way.
                    total += Path(parent, name).lstat().st_size
        return total

    def hold(self) -> BinaryIO:
        """Mark the entry as in use, until the returned file is closed or the process ends."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        while (file := self._locked(fcntl.LOCK_SH)) is None:
            pass
        os.utime(file.fileno())
        return file

    def _locked(self, mode: int) -> BinaryIO | None:
        """None if the lock is refused, or if the entry was removed together with this file while we waited."""
        path = self._beside("used")
        file = path.open("ab")
        with suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(file, mode)
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                return file
        file.close()
        return None

    def is_in_use(self) -> bool:
        if not self._beside("used").exists():
            return False
        with self._alone() as is_alone:
            return not is_alone

    @contextmanager
    def _alone(self) -> Iterator[bool]:
        """Keeps other processes from starting to use the entry. Gives False if one uses it already."""
        if (file := self._locked(fcntl.LOCK_EX | fcntl.LOCK_NB)) is None:
            yield False
            return
        with file:
            yield True

    def remove(self) -> bool:
        """Remove the entry unless it is in use. If this is killed halfway, the entry counts as never built."""
        with self._alone() as is_alone:
            if is_alone:
                self.stamp.unlink(missing_ok=True)
                shutil.rmtree(self.folder, ignore_errors=True)
                self.build_lock.unlink(missing_ok=True)
                self._beside("used").unlink()
            return is_alone


def entries_in(root: Path, kind: str = "*") -> list[Entry]:
    """The least recently used come first. A folder is an entry only if one of its two files stands beside it."""
    folders = {
        file.with_suffix("") for suffix in ("done", "used") for file in root.glob(f"{kind}/*.{suffix}")
    }
    return sorted(map(Entry, folders), key=lambda entry: (entry.last_used(), entry.folder))
