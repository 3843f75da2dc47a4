"""The account of one campaign, which the terminal, JSON, JUnit and HTML writers all show."""

from collections.abc import Collection
from dataclasses import dataclass, field

from tokfuzz.model.finding import Finding, TokenizerRef
from tokfuzz.model.threshold import Threshold

FAIL_ON = ("any", "ordinary")
SET_UP_FAULT = "set-up fault"


def fails(finding: Finding, fail_on: str, candidates: Collection[str]) -> bool:
    """Whether the finding fails a campaign. One that is unclassed may be ordinary, and so it counts as that."""
    if finding.status == "pinned":
        return False
    return fail_on == "any" or (finding.backend in candidates and finding.reach.level != "exotic")


@dataclass(frozen=True)
class Tally:
    """How many calls of one operation on one backend ended in each result."""

    agreed: int = 0
    diverged: int = 0
    policy: int = 0
    """Calls that differed only by a documented policy."""
    unsupported: int = 0
    not_tested: int = 0
    """Calls that the reference failed or does not support, or that a server did not answer."""


@dataclass(frozen=True)
class Account:
    """What became of one backend's divergences. `explained`, `excused` and `open` add up to `divergences`."""

    divergences: int = 0
    """Calls that differed from the reference, by policy or otherwise, and cases that broke an invariant."""
    explained: int = 0
    """Divergences that a finding explains."""
    excused: int = 0
    """Divergences that a policy excuses."""
    open: int = 0


@dataclass(frozen=True)
class BackendReport:
    spec: str
    version: str = ""
    is_reference: bool = False
    operations: tuple[str, ...] = ()
    problem: str = ""
    """Why the backend could not load, or was set aside."""
    tallies: dict[str, Tally] = field(default_factory=dict)
    account: Account = Account()
    not_compared: dict[str, int] = field(default_factory=dict)
    """How many calls were not compared, for each reason."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Whole operations that were never sent to the backend, each with the reason."""
    alone: bool = False
    """It was its own reference, so its ids were compared with nothing."""
    lacks_reference: str = ""
    """Why it was alone, if the user did not ask for that. The campaign is then no pass."""
    invariants: dict[str, int] = field(default_factory=dict)
    """For a backend that was alone, how many calls met each check that needs no reference."""

    @property
    def has_set_up_fault(self) -> bool:
        """Whether it loaded, and got every trivial input of some operation wrong. No run passes with that."""
        return f"{SET_UP_FAULT}: " in self.problem


@dataclass(frozen=True)
class Sample:
    """One point of a campaign's progress."""

    seconds: float
    cases: int
    behaviours: int
    findings: int


@dataclass(frozen=True)
class Report:
    tokenizer: TokenizerRef
    seed: int
    cases: int = 0
    seconds: float = 0.0
    backends: tuple[BackendReport, ...] = ()
    findings: tuple[Finding, ...] = ()
    """The findings that this campaign met or replayed, worst first."""
    policies: dict[str, int] = field(default_factory=dict)
    covered: tuple[str, ...] = ()
    """A sentence for each sweep that has been completed."""
    thresholds: tuple[Threshold, ...] = ()
    """The sizes at which a backend was seen to change its ways, and at which the search aimed."""
    timeline: tuple[Sample, ...] = ()
    corpus: int = 0
    edges: int = 0
    pending: int = 0
    """Divergences that are stored, and will be minimized by the next campaign."""
    stopped_by: str = ""
    unreproduced: int = 0
    """Divergences that never showed again and that no finding explains. They count as open."""
    gaps: tuple[str, ...] = ()
    """Why the campaign is no pass even without a finding: open divergences, a lost backend, too little compared."""
    imports_left: int = 0
    """How many imported cases have not been run yet, by this campaign or an earlier one."""
    fail_on: str = "any"
    """Which findings fail the campaign: `any`, or the `ordinary` ones."""
    max_size: int | None = None
    """No call was larger than this, if the user set a limit."""

    @property
    def candidates(self) -> set[str]:
        return {backend.spec for backend in self.backends if not backend.is_reference}

    def fails(self, finding: Finding) -> bool:
        return fails(finding, self.fail_on, self.candidates)

    @property
    def verdict(self) -> str:
        """`fail`, `error` or `pass`, for the exit statuses 1, 2 and 0."""
        if any(map(self.fails, self.findings)):
            return "fail"
        return "error" if self.gaps else "pass"
