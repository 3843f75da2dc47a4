"""What campaigns have done in a folder: their reports, running totals and sweep positions."""

import json
import os
import platform
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

import psutil

from tokfuzz.model.report import Report
from tokfuzz.model.serialize import from_data, to_data
from tokfuzz.model.text import printable
from tokfuzz.store.database import Database

KEPT_RUNS = 20
"""How many runs are kept for each set-up (see `CampaignStatus`). Older runs count only in the totals."""
_STALE_SECONDS = 120
"""A running campaign that has saved nothing for this long is taken to have been killed."""


@dataclass(frozen=True)
class SweepPosition:
    position: int = 0
    """The sweep has finished every step before this one."""
    incomplete_backends: tuple[str, ...] = ()
    """The backends that left one of the sweep's cases untested, or differed on one."""


@dataclass(frozen=True)
class CampaignStatus:
    """The latest run of one set-up: a tokenizer with certain backends at certain versions."""

    state: str
    """running, finished or killed."""
    report: Report
    """The run's report, with its findings left out."""
    started: float
    budget_s: float
    since_new_behaviour_s: float
    runs: int
    total_cases: int
    total_seconds: float


class CampaignLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._id = 0
        self._key = ""
        self._saved = (0, 0.0)

    def begin(self, key: str, report: Report, budget_s: float) -> None:
        now = time.time()
        row = {
            "key": key,
            "tokenizer": printable(report.tokenizer.name),
            "backends": printable(", ".join(f"{b.spec} {b.version}".strip() for b in report.backends)),
            "machine": platform.node(),
            "pid": os.getpid(),
            "state": "running",
            "started": now,
            "updated": now,
            "last_new": now,
            "budget_s": budget_s,
            "cases": 0,
            "seconds": 0.0,
            "report": _encode(report),
        }
        with self._database.transaction() as db:
            self._id, self._key = db.table("campaigns").insert(row).last_rowid or 0, key
            db.execute(
                "insert into totals values (?, 1, 0, 0) on conflict do update set runs = runs + 1", [key]
            )
            newest = "select id from campaigns where key = ? order by id desc limit ?"
            db.execute(f"delete from campaigns where key = ? and id not in ({newest})", [key, key, KEPT_RUNS])

    def save(
        self, report: Report, last_new: float, sweeps: Mapping[str, SweepPosition], *, finished: bool
    ) -> None:
        with self._database.transaction() as db:
            db.execute(
                "update campaigns set state = ?, updated = ?, last_new = ?, cases = ?, seconds = ?, report = ? "
                "where id = ?",
                ["finished" if finished else "running", time.time(), last_new, report.cases, report.seconds,
                 _encode(report), self._id],
            )  # fmt: skip
            db.execute(
                "update totals set cases = cases + ?, seconds = seconds + ? where key = ?",
                [report.cases - self._saved[0], report.seconds - self._saved[1], self._key],
            )
            db.conn.executemany(
                "insert or replace into sweeps values (?, ?, ?, ?)",
                [
                    (self._key, family, s.position, json.dumps(s.incomplete_backends))
                    for family, s in sweeps.items()
                ],
            )
        self._saved = (report.cases, report.seconds)

    def sweeps(self, key: str) -> dict[str, SweepPosition]:
        rows = self._database.rows("select * from sweeps where key = ?", [key])
        return {
            row["family"]: SweepPosition(row["position"], tuple(json.loads(row["unclean"]))) for row in rows
        }

    def latest(self) -> list[CampaignStatus]:
        """The latest run of each set-up, newest first."""
        rows = self._database.rows(
            """select campaigns.*, totals.runs, totals.cases as total_cases, totals.seconds as total_seconds
            from campaigns join totals using (key) where id in (select max(id) from campaigns group by key)
            order by id desc"""
        )
        statuses = []
        for row in rows:
            state = row["state"]
            if state == "running":
                here = row["machine"] == platform.node()
                silent = time.time() - row["updated"] > _STALE_SECONDS
                state = "killed" if silent or (here and not psutil.pid_exists(row["pid"])) else state
            idle = (time.time() if state == "running" else row["updated"]) - row["last_new"]
            report = from_data(json.loads(row["report"]), Report)
            totals = (row["runs"], row["total_cases"], row["total_seconds"])
            statuses.append(CampaignStatus(state, report, row["started"], row["budget_s"], idle, *totals))
        return statuses


def _encode(report: Report) -> str:
    return json.dumps(to_data(replace(report, findings=())))
