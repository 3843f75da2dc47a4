"""The events that a campaign emits while it runs. An output is a listener: a function that takes each event."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from tokfuzz.model.finding import Finding
from tokfuzz.model.report import Report


@dataclass(frozen=True)
class Notice:
    message: str
    level: Literal["info", "warning"] = "info"


@dataclass(frozen=True)
class Started:
    """Set-up is over, and the search begins."""

    report: Report
    workers: int
    budget_s: float


@dataclass(frozen=True)
class Progressed:
    seconds: float
    cases: int
    corpus: int
    behaviours: int
    edges: int
    findings: int
    pending: int


@dataclass(frozen=True)
class AuditProgressed:
    """An audit's counterpart of `Progressed`. A campaign never emits it."""

    seconds: float
    records: int
    share_done: float | None
    """An estimate from the files' sizes. None if a size is not known."""
    changes: int
    pending: int


@dataclass(frozen=True)
class Found:
    """A finding has shown in this campaign. It is already in the database and in its folder under `crashes/`."""

    finding: Finding
    replayed: bool = False
    """True for a stored finding or pin that still reproduces, and false for a discovery of the search."""


@dataclass(frozen=True)
class Finished:
    report: Report


@dataclass(frozen=True)
class Stored:
    """A finding has been added to the database, or a replay has changed it there.

    This event is internal. It makes `output.folder` write the finding's folder, and users' listeners never get it.
    """

    finding: Finding


Event = Notice | Started | Progressed | Found | Finished
Listener = Callable[[Event], None]
InternalListener = Callable[[Event | Stored], None]
