"""What an audit keeps: the names of changed and skipped records while it runs, and its report afterwards."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cattrs import BaseValidationError

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.audit import AuditReport, Change, ChangeGroup, RecordName, SkipGroup, Skipped
from tokfuzz.model.serialize import from_data, to_data

FIRST_RECORDS = 8
"""How many records of each group a report names."""
_REPORT_VERSION = 1
_SCHEMA = """
create table changes (
    backend, position, name, expected, actual, confirmed, policy, finding, primary key (backend, position)
) without rowid;
create table skipped (position, backend, name, reason, primary key (position, backend)) without rowid;
"""
_GROUPS = """
select finding, policy, count(*), sum(not confirmed), count(growth),
    total(expected) filter (where growth is not null), total(actual) filter (where growth is not null),
    coalesce(min(growth), 0), coalesce(max(growth), 0)
from (select *, actual - expected as growth from changes where backend = ?)
group by finding, policy order by count(*) desc, min(position)
"""


class RecordLog:
    """The changed and the skipped records, in a temporary database, since there may be millions of them.

    A record is known by its position, which counts through all the files. Strings that come from the user are
    stored as JSON, because SQLite refuses the lone surrogates that an id or a file name may hold.
    """

    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # A file without a name, which is gone however the process ends.
        self._db.executescript(f"pragma journal_mode = off; {_SCHEMA}")

    def close(self) -> None:
        self._db.close()

    def add_changes(self, changes: Iterable[tuple[int, Change]]) -> None:
        rows = ((json.dumps(c.backend), position, json.dumps(c.name), *c[2:]) for position, c in changes)
        self._write("insert into changes values (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def add_skipped(self, skipped: Iterable[tuple[int, Skipped]]) -> None:
        rows = ((position, *map(json.dumps, (s.backend, s.name, s.reason))) for position, s in skipped)
        self._write("insert into skipped values (?, ?, ?, ?)", rows)

    def explain(self, explained: Iterable[tuple[str, int, str]]) -> None:
        """Takes a backend, a position and a finding's id. A record with several causes keeps the first."""
        self._write(
            "update changes set finding = ?, policy = null where backend = ? and position = ? and finding is null",
            ((finding, json.dumps(backend), position) for backend, position, finding in explained),
        )

    def _write(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            self._db.executemany(sql, rows)
        except sqlite3.OperationalError as error:
            raise TokfuzzError(
                f"cannot write the list of records to the temporary folder: {error}"
            ) from error

    def changes(self, backend: str) -> Iterator[Change]:
        rows = self._db.execute(
            "select * from changes where backend = ? order by position", [json.dumps(backend)]
        )
        for _, _, name, expected, actual, confirmed, policy, finding in rows:
            yield Change(_name(name), backend, expected, actual, bool(confirmed), policy, finding)

    def skipped(self) -> Iterator[Skipped]:
        for _, backend, name, reason in self._db.execute("select * from skipped order by position, backend"):
            yield Skipped(_name(name), json.loads(backend), json.loads(reason))

    def change_groups(self, backend: str) -> tuple[ChangeGroup, ...]:
        key, groups = json.dumps(backend), []
        for finding, policy, *numbers in self._db.execute(_GROUPS, [key]).fetchall():
            first = self._first("changes", backend=key, finding=finding, policy=policy)
            records, unconfirmed, counted, expected, actual, least, most = map(int, numbers)
            groups.append(
                ChangeGroup(
                    finding, policy, records, unconfirmed, counted, expected, actual, least, most, first
                )
            )
        return tuple(groups)

    def skip_groups(self, limit: int) -> tuple[SkipGroup, ...]:
        """The largest groups. Records whose reasons are too rare to fit the limit make one last group."""
        sql = "select backend, reason, count(*) from skipped group by 1, 2 order by 3 desc, min(position) limit ?"
        groups = [
            SkipGroup(
                json.loads(who), json.loads(why), count, self._first("skipped", backend=who, reason=why)
            )
            for who, why, count in self._db.execute(sql, [limit]).fetchall()
        ]
        (total,) = self._db.execute("select count(*) from skipped").fetchone()
        if rest := total - sum(group.records for group in groups):
            groups.append(SkipGroup(None, "other reasons, which --json lists", rest, ()))
        return tuple(groups)

    def _first(self, table: str, **columns: str | None) -> tuple[RecordName, ...]:
        condition = " and ".join(f"{column} is :{column}" for column in columns)
        sql = f"select name from {table} where {condition} order by position limit {FIRST_RECORDS}"
        return tuple(_name(name) for (name,) in self._db.execute(sql, columns))


def _name(stored: str) -> RecordName:
    return RecordName(*json.loads(stored))


def _report_path(folder: Path) -> Path:
    return folder / "crashes" / "audit.json"


def save_audit(folder: Path, report: AuditReport) -> None:
    """Replaces the folder's latest audit. The findings are left out, since the database has them."""
    path = _report_path(folder)
    unfinished = path.with_suffix(".tmp")
    unfinished.write_text(json.dumps({"version": _REPORT_VERSION, **to_data(replace(report, findings=()))}))
    unfinished.replace(path)


def latest_audit(folder: Path) -> AuditReport | None:
    path = _report_path(folder)
    if not path.is_file():
        return None
    try:
        data = json.loads(path.read_bytes())
        if data["version"] > _REPORT_VERSION:
            raise TokfuzzError(f"{path} was written by a newer tokfuzz")
        return from_data(data, AuditReport)
    except (ValueError, TypeError, KeyError, BaseValidationError):
        raise TokfuzzError(f"{path} is damaged; delete it, or run the audit again") from None
