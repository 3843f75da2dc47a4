"""What a campaign tells the outside while it runs. Every output is a function that takes these."""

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
class Found:
    """The finding is on disk by now."""

    finding: Finding
    replayed: bool = False
    """It is a stored fixture that still reproduces."""


@dataclass(frozen=True)
class Finished:
    report: Report


Event = Notice | Started | Progressed | Found | Finished
Listener = Callable[[Event], None]
