"""Stores a folder's findings, their sightings, and the divergences that still wait for triage.

A sighting is the latest result of a finding on one version of one backend.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import sqlite_utils
from cattrs import BaseValidationError

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.display import case_source, first_difference, outcome_line
from tokfuzz.model.finding import Divergence, Finding, joined, same_cause, widened
from tokfuzz.model.serialize import from_data, to_data
from tokfuzz.model.text import printable
from tokfuzz.store import pins, schema
from tokfuzz.store.database import Database

T = TypeVar("T")
ID_LENGTH = 6
_NEXT_REVISION = "select coalesce(max(revision), 0) + 1 from findings where digest = ?"


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def ranked(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(
        findings,
        key=lambda f: (
            f.status == "fixed",
            f.reach.rank,
            (harm := f.explanation.harm).rank,
            harm,
            f.backend,
            f.id,
        ),
    )


class FindingStore(AbstractContextManager["FindingStore"]):
    """The database `crashes/findings.db` under `folder`. Findings are read with their pins applied."""

    def __init__(self, folder: Path, *, write: bool = False, pins_file: Path | None = None) -> None:
        self.folder = folder
        self.pins_file = pins_file or folder / pins.FILE_NAME
        self.pins = pins.read_pins(self.pins_file)
        self.database = Database(folder / "crashes" / "findings.db", schema.FINDINGS, write=write)

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def findings(self, *, merged_too: bool = False) -> list[Finding]:
        """The stored findings: those that hit the most people first, and among those the most harmful."""
        rows = self.database.rows("select * from findings where ? or merged_into = ''", [merged_too])
        return ranked([self._finding(row) for row in rows])

    def changed_since(self, digest: str, revision: int) -> tuple[list[Finding], int]:
        """A tokenizer's findings that were written after `revision`, merged ones too, and the latest revision.

        A revision is a counter that grows each time one of that tokenizer's findings is written.
        """
        rows = self.database.rows(
            "select * from findings where digest = ? and revision > ?", [digest, revision]
        )
        return [self._finding(row) for row in rows], max((row["revision"] for row in rows), default=revision)

    def get(self, prefix: str) -> Finding:
        """The finding with that id, or the only finding whose id starts with `prefix`."""
        rows = self.database.rows(
            "select * from findings where substr(id, 1, ?) = ? order by length(id) limit 5",
            [len(prefix), printable(prefix)],
        )
        if rows and (len(rows) == 1 or rows[0]["id"] == prefix):
            return self._finding(rows[0])
        if rows:
            raise TokfuzzError(f"{prefix!r} starts several ids: {', '.join(row['id'] for row in rows)}")
        raise TokfuzzError(f"no finding {prefix!r} in {self.database.path}; `tokfuzz list` shows the ids")

    def other_digests(self, source_name: str, digest: str) -> int:
        """How many findings are about a tokenizer of this name whose files had another digest."""
        sql = "select count(*) as n from findings where tokenizer = ? and digest != ?"
        return int(self.database.rows(sql, [printable(source_name), digest])[0]["n"])

    def sightings(self, finding_id: str) -> list[dict[str, Any]]:
        return self.database.rows("select * from sightings where finding = ? order by seen", [finding_id])

    def add(self, finding: Finding, since: int = 0) -> Finding:
        """Stores the finding under a short id, and returns it as stored.

        If another campaign stored the same cause after revision `since`, that finding is returned instead.
        """
        with self.database.transaction() as db:
            for other in self.changed_since(finding.tokenizer.digest, since)[0]:
                if (
                    other.backend == finding.backend
                    and other.status != "fixed"
                    and same_cause(other, finding)
                ):
                    return other
            length, identity = ID_LENGTH, attrgetter("backend", "case", "mutation")
            while rows := self.database.rows("select * from findings where id = ?", [finding.id[:length]]):
                old = self._finding(rows[0])
                if identity(old) == identity(finding) or length >= len(finding.id):
                    finding = replace(finding, status="regressed" if old.status == "fixed" else "new")
                    break
                length += 2
            finding = replace(finding, id=finding.id[:length])
            self._write(db, finding)
            version = finding.versions.get(finding.backend, "")
            self._add_sighting(db, finding.id, finding.backend, version, "found", finding.hits)
        return pins.with_pin(finding, self.pins)

    def update(self, finding: Finding) -> None:
        """Rewrites a stored finding, except for its hit count, which `count_hits` changes."""
        with self.database.transaction() as db:
            self._write(db, finding)

    def count_hits(self, hits: Mapping[tuple[str, str, str], int]) -> None:
        """Adds to the hit counts. A key is a finding's id, a backend and that backend's version."""
        with self.database.transaction() as db:
            for (finding_id, backend, version), count in hits.items():
                db.execute("update findings set hits = hits + ? where id = ?", [count, finding_id])
                self._add_sighting(db, finding_id, backend, version, "reproduced", count)

    def note_replay(self, finding_id: str, backend: str, version: str, result: str) -> None:
        with self.database.transaction() as db:
            self._add_sighting(db, finding_id, backend, version, result, 0)

    def merge(self, keep: Finding, drop: Finding) -> None:
        """Merges `drop` into `keep`. `drop` is still replayed, but its divergences now count for `keep`."""
        if keep.id == drop.id or keep.merged_into or drop.merged_into:
            raise TokfuzzError("merging takes two different findings that have not been merged into another")
        with self.database.transaction() as db:
            # The example of a private finding must not pass to a public one.
            reach = drop.reach.without_text() if drop.private else drop.reach
            # What sets off a bug in another library might hide a second bug in this one.
            cause = joined(keep.cause, drop.cause) if keep.library == drop.library else keep.cause
            self._write(db, widened(replace(keep, cause=cause), reach))
            self._write(db, replace(drop, merged_into=keep.id))
            db.execute("update findings set merged_into = ? where merged_into = ?", [keep.id, drop.id])
            db.execute("update findings set hits = hits + ? where id = ?", [drop.hits, keep.id])

    def pending(self, digest: str) -> dict[str, Divergence]:
        rows = self.database.rows("select key, data from pending where digest = ?", [digest])
        return {row["key"]: self._decode(row["data"], Divergence) for row in rows}

    def change_pending(self, digest: str, add: Mapping[str, Divergence], remove: Sequence[str] = ()) -> None:
        rows = [(key, digest, printable(d.backend), json.dumps(to_data(d))) for key, d in add.items()]
        with self.database.transaction() as db:
            db.conn.executemany("delete from pending where key = ?", [(key,) for key in remove])
            db.conn.executemany("insert or replace into pending values (?, ?, ?, ?)", rows)

    def _decode(self, source: str, kind: type[T]) -> T:
        try:
            return from_data(json.loads(source), kind)
        except (ValueError, TypeError, BaseValidationError):
            raise TokfuzzError(
                f"{self.database.path} is damaged: a stored {kind.__name__.lower()} is unreadable"
            ) from None

    def _finding(self, row: dict[str, Any]) -> Finding:
        stored = self._decode(row["data"], Finding)
        finding = replace(
            stored, id=row["id"], status=row["status"], hits=row["hits"], merged_into=row["merged_into"]
        )
        return pins.with_pin(finding, self.pins)

    def _write(self, db: sqlite_utils.Database, finding: Finding) -> None:
        old = db.execute("select hits, created, status from findings where id = ?", [finding.id]).fetchone()
        hits, created, status = old or (finding.hits, _now(), "new")
        op, index = finding.case[-1].op, first_difference(finding.expected, finding.actual)
        digest = finding.tokenizer.digest
        row = {
            "id": finding.id,
            "digest": digest,
            # Only the pins file says what is pinned, so the status "pinned" is never stored.
            "status": status if finding.status == "pinned" else finding.status,
            "hits": hits,
            "merged_into": finding.merged_into,
            "revision": db.execute(_NEXT_REVISION, [digest]).fetchone()[0],
            "created": created,
            "title": printable(finding.title),
            "backend": printable(finding.backend),
            "version": printable(finding.versions.get(finding.backend, "")),
            "tokenizer": printable(finding.tokenizer.name),
            "kind": finding.kind,
            "harm": int(finding.explanation.harm.rank),
            "harm_label": finding.explanation.harm.label,
            "input": "; ".join(case_source(finding.case)),
            "expected": "" if finding.expected is None else outcome_line(finding.expected, op, index),
            "actual": outcome_line(finding.actual, op, index),
            "data": json.dumps(to_data(replace(finding, note=""))),
        }
        db.table("findings").insert(row, replace=True)

    @staticmethod
    def _add_sighting(
        db: sqlite_utils.Database, finding_id: str, backend: str, version: str, result: str, hits: int
    ) -> None:
        db.execute(
            """insert into sightings select id, ?, ?, ?, ?, ? from findings where id = ? on conflict do update
            set result = excluded.result, hits = sightings.hits + excluded.hits, seen = excluded.seen""",
            [printable(backend), printable(version), result, hits, _now(), finding_id],
        )


def read_findings(folder: Path | str = ".") -> list[Finding]:
    """The findings stored under a campaign's folder, worst first."""
    with FindingStore(Path(folder)) as store:
        return store.findings()
