"""The corpus of a folder: one case for each behaviour seen, and the seeds that a user imported."""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from tokfuzz.model.case import Case, case_size
from tokfuzz.model.case_json import case_from_json, case_key, case_to_json
from tokfuzz.store import schema
from tokfuzz.store.database import Database

MAX_COVERAGE_ENTRIES = 5000
"""The most entries that are kept only because they covered new code in a backend. The oldest go first."""
ANY_TOKENIZER = ""


class Entry(NamedTuple):
    case: Case
    behaviours: frozenset[int] = frozenset()
    private: bool = False
    origin: str = "behaviour"
    """`behaviour`, `coverage` or `import`."""


class Corpus(AbstractContextManager["Corpus"]):
    """`corpus/corpus.db` under `folder`. Entries belong to a tokenizer's digest, or to `ANY_TOKENIZER`."""

    def __init__(self, folder: Path, *, write: bool = False) -> None:
        self._database = Database(folder / "corpus" / "corpus.db", schema.CORPUS, write=write)

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def entries(self, digest: str) -> list[Entry]:
        """The tokenizer's entries and those for any tokenizer, in the order in which they were added."""
        rows = self._database.rows(
            "select * from entries where digest in (?, ?) order by rowid", [digest, ANY_TOKENIZER]
        )
        return [self._entry(row) for row in rows]

    def _entry(self, row: dict[str, Any]) -> Entry:
        case = case_from_json(json.loads(row["data"]), str(self._database.path))
        return Entry(case, frozenset(json.loads(row["behaviours"])), bool(row["private"]), row["origin"])

    def add(self, digest: str, entries: Sequence[Entry]) -> int:
        """Returns how many entries were new. A case that is already stored gains the new entry's behaviours."""
        rows = [
            (digest, case_key(e.case), e.origin, e.private, json.dumps(sorted(e.behaviours)),
             json.dumps(case_to_json(e.case, compact=True)))
            for e in entries
        ]  # fmt: skip
        with self._database.transaction() as db:
            added = db.conn.executemany(
                "insert or ignore into entries values (?, ?, ?, ?, ?, ?)", rows
            ).rowcount
            if added < len(rows):
                for entry in entries:
                    _join_behaviours(db.conn, digest, entry)
            private = [(digest, key) for _, key, _, is_private, *_ in rows if is_private]
            db.conn.executemany("update entries set private = 1 where digest = ? and key = ?", private)
            if any(entry.origin == "coverage" for entry in entries):
                db.execute(
                    """delete from entries where rowid in (select rowid from entries
                    where digest = ? and origin = 'coverage' order by rowid desc limit -1 offset ?)""",
                    [digest, MAX_COVERAGE_ENTRIES],
                )
        return int(added)

    def prune(self, digest: str) -> list[Entry]:
        """Deletes the entries whose behaviours are all shown by smaller entries, and returns the rest."""
        entries = self.entries(digest)
        kept = pruned(entries)
        if len(kept) < len(entries):
            staying = set(map(id, kept))
            gone = [(digest, case_key(entry.case)) for entry in entries if id(entry) not in staying]
            with self._database.transaction() as db:
                db.conn.executemany("delete from entries where digest = ? and key = ?", gone)
        return kept


def _join_behaviours(connection: sqlite3.Connection, digest: str, entry: Entry) -> None:
    if entry.behaviours:
        where, place = "where digest = ? and key = ?", (digest, case_key(entry.case))
        (stored,) = connection.execute(f"select behaviours from entries {where}", place).fetchone()
        joined = json.dumps(sorted(entry.behaviours.union(json.loads(stored))))
        connection.execute(f"update entries set behaviours = ? {where}", (joined, *place))


def pruned(entries: Sequence[Entry]) -> list[Entry]:
    """A subset, in the same order, that keeps every behaviour. Small and public cases are preferred."""
    seen: set[int] = set()
    needless = set()
    for entry in sorted(entries, key=lambda e: (e.private, case_size(e.case))):
        if entry.origin == "behaviour" and entry.behaviours <= seen:
            needless.add(id(entry))
        seen |= entry.behaviours
    return [entry for entry in entries if id(entry) not in needless]
