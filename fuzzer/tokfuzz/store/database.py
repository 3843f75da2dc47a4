"""Opens a SQLite file in WAL mode, brings it to the current version, and turns its failures into messages."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import sqlite_utils
from filelock import FileLock

from tokfuzz.errors import TokfuzzError

Migration = Sequence[str]
"""SQL statements. A database's `user_version` is the number of migrations that it has had."""

_BUSY_SECONDS = 30
_WAL_BYTES = 8 << 20
_CANNOT_WRITE = (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)


def _connect(path: Path | None) -> sqlite3.Connection:
    target = path.absolute() if path else ":memory:"
    return sqlite3.connect(target, timeout=_BUSY_SECONDS, isolation_level=None)


def _moved_to_memory(connection: sqlite3.Connection) -> sqlite3.Connection:
    with closing(connection):
        connection.backup(copy := _connect(None))
    return copy


class Database:
    def __init__(self, path: Path, migrations: Sequence[Migration], *, write: bool) -> None:
        """Without `write`, nothing is created: a missing file reads as an empty database."""
        self.path = path
        with self._errors_as_messages(), ExitStack() as on_failure:
            exists = path.exists() and path.stat().st_size > 0
            if write:
                path.parent.mkdir(parents=True, exist_ok=True)
            connection = _connect(path) if write else self._reader() if exists else _connect(None)
            self._db = sqlite_utils.Database(connection)
            on_failure.callback(self.close)
            version = self._checked_version(len(migrations))
            if not write and version < len(migrations) and exists:
                # An older file is read through an upgraded copy, so that reading never changes it.
                self._db = sqlite_utils.Database(_moved_to_memory(self._db.conn))
            if write:
                self._prepare_for_writing()
            if version < len(migrations):
                with self.transaction() as db:
                    for migration in migrations[self._checked_version(len(migrations)) :]:
                        for statement in migration:
                            db.execute(statement)
                    db.execute(f"pragma user_version = {len(migrations)}")
            on_failure.pop_all()

    def _reader(self) -> sqlite3.Connection:
        """Even reading a WAL database writes an index file beside it. Where that fails, this reads without it."""
        connection = _connect(self.path)
        try:
            connection.execute("pragma user_version")
            return connection
        except sqlite3.DatabaseError as error:
            connection.close()
            if error.sqlite_errorcode & 0xFF not in _CANNOT_WRITE:
                raise
        log = Path(f"{self.path}-wal")
        if not log.exists() or not log.stat().st_size:
            return sqlite3.connect(f"{self.path.absolute().as_uri()}?immutable=1", uri=True)
        with tempfile.TemporaryDirectory(prefix="tokfuzz-") as folder:
            for file in (self.path, log):
                shutil.copyfile(file, Path(folder, file.name))
            return _moved_to_memory(_connect(Path(folder, self.path.name)))

    def _user_version(self) -> int:
        return int(self._db.execute("pragma user_version").fetchone()[0])

    def _checked_version(self, newest: int) -> int:
        version = self._user_version()
        if version > newest:
            raise TokfuzzError(
                f"{self.path} has format {version}, from a newer tokfuzz; this one reads up to {newest}. "
                "Upgrade tokfuzz, or use another --dir."
            )
        # The version is read again, since another campaign may have created the tables in between.
        if version == 0 and self._db.table_names() and not self._user_version():
            raise TokfuzzError(f"{self.path} is some other program's database; use another --dir")
        return version

    def _prepare_for_writing(self) -> None:
        if self._db.execute("pragma quick_check(1)").fetchone()[0] != "ok":
            raise sqlite3.DatabaseError("database disk image is malformed")
        if self._db.journal_mode != "wal":
            # SQLite does not wait for another process's lock when it changes the journal mode.
            with FileLock(self.path.with_name(f".{self.path.name}.lock")):
                self._db.enable_wal()
        self._db.execute("pragma synchronous = normal")
        self._db.execute(f"pragma journal_size_limit = {_WAL_BYTES}")

    @contextmanager
    def _errors_as_messages(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TokfuzzError(f"cannot write in {self.path.parent}: {error.strerror}") from error
        except sqlite3.DatabaseError as error:
            raise TokfuzzError(self._explain(str(error))) from error

    def _explain(self, message: str) -> str:
        if "full" in message or "disk I/O" in message:
            return f"cannot write {self.path}: the disk is full or failing ({message}). What is stored is intact."
        if "readonly" in message or "unable to open" in message:
            return f"cannot write {self.path}: it or its folder is read-only. Choose another --dir."
        if "locked" in message:
            return f"{self.path} has been locked by another program for {_BUSY_SECONDS} s"
        return (
            f"{self.path} is damaged ({message}) and was left as it is. Move it aside to start afresh; "
            "the sqlite3 shell's .recover may save its contents."
        )

    @contextmanager
    def transaction(self) -> Iterator[sqlite_utils.Database]:
        """Takes the write lock at once, so that campaigns which share the file wait instead of failing."""
        with self._errors_as_messages():
            self._db.execute("begin immediate")
            try:
                yield self._db
                self._db.conn.commit()
            except BaseException:
                self._db.conn.rollback()
                raise

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[dict[str, Any]]:
        with self._errors_as_messages():
            return list(self._db.query(sql, parameters))

    def close(self) -> None:
        self._db.close()
