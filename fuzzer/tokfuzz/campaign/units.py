"""Units of work and their results: all that passes between the coordinator and a worker, local or remote."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tokfuzz.compare.lineup import Lineup
from tokfuzz.model.finding import Divergence, Finding, Reach
from tokfuzz.model.report import BackendReport
from tokfuzz.model.threshold import Threshold
from tokfuzz.store.corpus import Entry
from tokfuzz.triage.replay import Replayed
from tokfuzz.triage.triage import Triaged


@dataclass(frozen=True)
class Assignment:
    """What a worker is given when it starts. It stays the same throughout the campaign."""

    lineup: Lineup
    seed: int
    engines: tuple[str, ...]
    mutate_tokenizer: bool = False
    native_paths: dict[str, str] = field(default_factory=dict)
    """For each backend that was built with coverage instrumentation, the folder of that build."""
    worker_class: Callable[["Assignment"], Any] | None = None
    """A subclass of `Worker` to run in its place, which can also do a `WorkflowUnit` of its own."""


@dataclass(frozen=True)
class Update:
    """What the campaign has learned since the worker's last unit. One is sent along with every unit."""

    findings: Sequence[Finding] = ()
    entries: Sequence[Entry] = ()
    set_aside: dict[str, str] = field(default_factory=dict)
    full_groups: frozenset[tuple[str, ...]] = frozenset()
    """The groups of which enough divergences wait for triage already. The worker holds further ones back."""


class InputSource(NamedTuple):
    """One input family of one engine, or one of the built-in checks below. Search time is divided among these."""

    engine: str
    family: str

    @property
    def name(self) -> str:
        return f"{self.engine}/{self.family}"

    @property
    def is_sweep(self) -> bool:
        return self.engine == "sweep"


GROWTH = InputSource("checks", "growth")
VARIANTS = InputSource("checks", "tokenizer variants")
BYTE_PAIRS = InputSource("checks", "byte_pairs")
SEEDS = InputSource("checks", "seeds")
EVERYDAY = InputSource("checks", "everyday")


@dataclass(frozen=True)
class SetUp:
    """Every worker's first unit: load the backends and run the preflight."""


@dataclass(frozen=True)
class Ready:
    backends: tuple[BackendReport, ...]
    sources: dict[InputSource, float]
    """The input sources on offer, each with its starting share of the search time."""
    sweeps: dict[str, tuple[int, str]]
    """For each sweep, its number of units of work and a phrase for the inputs that it covers."""
    notices: tuple[str, ...] = ()
    delays: dict[InputSource, float] = field(default_factory=dict)
    """For a source whose units are costly, the seconds of search that go before its first one."""


@dataclass(frozen=True)
class Search:
    source: InputSource
    index: int
    seconds: float
    entries: tuple[Entry, ...] = ()
    """The stored cases to compare, if the source is `SEEDS`."""


@dataclass(frozen=True)
class Settle:
    """After the search: test the divergences that this worker still holds against the latest findings."""

    seconds: float


@dataclass
class Filtered:
    """What a worker has made of its divergences since its last unit."""

    seen: Counter[str] = field(default_factory=Counter)
    """How many new divergences each backend had."""
    hits: Counter[str] = field(default_factory=Counter)
    """How many divergences each known finding explained, by the finding's id."""
    reaches: dict[str, Reach] = field(default_factory=dict)
    """The new reach of each finding that has turned out to explain everyday input, by the finding's id."""
    for_triage: list[Divergence] = field(default_factory=list)
    held: int = 0
    """How many divergences the worker keeps until triage has room for them or a new finding explains them."""
    is_crowded: bool = False
    """Whether the held divergences take so much memory that those of another unit might not fit."""
    explained_records: list[tuple[str, int, str]] = field(default_factory=list)
    """The backend, the `Divergence.record` and the finding's id of each hit that came from a user's record."""


@dataclass
class Searched:
    """The result of a `Search`. The counts are those of `compare.batch.Comparer`, which describes them."""

    cases: int = 0
    tallies: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    policies: Counter[str] = field(default_factory=Counter)
    not_compared: Counter[tuple[str, str]] = field(default_factory=Counter)
    away: dict[str, str] = field(default_factory=dict)
    divergences: Filtered = field(default_factory=Filtered)
    entries: list[Entry] = field(default_factory=list)
    incomplete: set[str] = field(default_factory=set)
    edges: int = 0
    thresholds: tuple[Threshold, ...] = ()
    loading_seconds: float = 0.0
    """Time that went into starting hosts, and is not charged to the input source."""
    is_exhausted: bool = False
    """True if the input source has nothing to offer this campaign."""
    invariants: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many calls were checked without a reference, for each backend and check."""


@dataclass(frozen=True)
class Triage:
    key: str
    divergence: Divergence
    seconds: float
    calls_so_far: int
    perhaps_mended: bool
    """True if an earlier campaign left the divergence, and the backend may have changed since."""


@dataclass(frozen=True)
class Replay:
    fixtures: tuple[tuple[Finding, str], ...]
    """Stored findings and pins, each with the spec of the backend to replay it on."""


@dataclass(frozen=True)
class ReplayDone:
    results: tuple[Replayed, ...]


class WorkflowUnit:
    """The base of the units that a workflow, such as an audit, adds for its own `Assignment.worker_class`."""


@dataclass(frozen=True)
class Failed:
    message: str
    worker_lost: bool = False
    expected: bool = False
    """True for a `TokfuzzError`, whose message is meant for the user. Any other failure is a bug in tokfuzz."""


Unit = SetUp | Search | Settle | Triage | Replay | WorkflowUnit
Result = Ready | Searched | Filtered | Triaged | ReplayDone | Failed
