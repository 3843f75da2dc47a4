"""Units of work and their results: all that passes between the coordinator and a worker, local or remote."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tokfuzz.compare.lineup import Lineup
from tokfuzz.model.finding import Divergence, Finding
from tokfuzz.model.report import BackendReport
from tokfuzz.store.corpus import Entry
from tokfuzz.triage.replay import Replayed
from tokfuzz.triage.triage import Background, Triaged


@dataclass(frozen=True)
class Assignment:
    """What stays the same for a worker throughout a campaign."""

    lineup: Lineup
    seed: int
    engines: tuple[str, ...]
    mutate_tokenizer: bool = False
    native_paths: dict[str, str] = field(default_factory=dict)
    """Instrumented builds, by spec."""


@dataclass(frozen=True)
class News:
    """What the campaign has learned since this worker's last unit."""

    findings: tuple[Finding, ...] = ()
    entries: tuple[Entry, ...] = ()
    set_aside: dict[str, str] = field(default_factory=dict)
    full_groups: frozenset[tuple[str, ...]] = frozenset()
    """Triage has enough divergences of these groups for now."""


class Arm(NamedTuple):
    """One thing to spend search time on."""

    engine: str
    family: str

    @property
    def name(self) -> str:
        return f"{self.engine}/{self.family}"


GROWTH = Arm("checks", "growth")
VARIANTS = Arm("checks", "tokenizer variants")
SEEDS = Arm("checks", "seeds")


@dataclass(frozen=True)
class SetUp:
    """Every worker's first unit: load the backends and run the preflight."""


@dataclass(frozen=True)
class Ready:
    backends: tuple[BackendReport, ...]
    arms: dict[Arm, float]
    """With the share of time that each starts from."""
    sweeps: dict[str, tuple[int, str]]
    """For each, its number of units and what it covers."""
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Search:
    arm: Arm
    index: int
    seconds: float
    entries: tuple[Entry, ...] = ()
    """For `SEEDS`."""


@dataclass(frozen=True)
class Settle:
    """After the search: test the divergences that this worker still holds against the latest findings."""

    seconds: float


@dataclass
class Sorted:
    """What a worker has made of its divergences since its last unit."""

    seen: Counter[str] = field(default_factory=Counter)
    """New ones, by backend."""
    hits: Counter[str] = field(default_factory=Counter)
    """Those that a finding explains, by its id."""
    for_triage: list[Divergence] = field(default_factory=list)
    held: int = 0
    """Unexplained ones that it keeps until triage has room for them, or a new finding explains them."""


@dataclass
class Searched:
    cases: int = 0
    tallies: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    policies: Counter[str] = field(default_factory=Counter)
    not_compared: Counter[tuple[str, str]] = field(default_factory=Counter)
    away: dict[str, str] = field(default_factory=dict)
    """See `Comparer`."""
    sorted: Sorted = field(default_factory=Sorted)
    entries: list[Entry] = field(default_factory=list)
    incomplete: set[str] = field(default_factory=set)
    edges: int = 0


@dataclass(frozen=True)
class Triage:
    key: str
    divergence: Divergence
    seconds: float
    background: Background


@dataclass(frozen=True)
class Replay:
    fixtures: tuple[tuple[Finding, str], ...]
    """Each with the backend to try it on."""


@dataclass(frozen=True)
class ReplayDone:
    results: tuple[Replayed, ...]


@dataclass(frozen=True)
class Failed:
    message: str
    worker_lost: bool = False
    expected: bool = False
    """A `TokfuzzError`, whose message is for the user; anything else is a fault of tokfuzz."""


Unit = SetUp | Search | Settle | Triage | Replay
Result = Ready | Searched | Sorted | Triaged | ReplayDone | Failed
