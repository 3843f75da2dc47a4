"""The result of an audit, which the terminal, JSON, JUnit and HTML writers all show. None of it holds a prompt."""

from dataclasses import dataclass
from typing import NamedTuple

from tokfuzz.model.finding import Finding, TokenizerRef


class RecordName(NamedTuple):
    """How a user finds one record again."""

    file: str
    record: int
    """Counted from 1 in each file, without headers or blank lines."""
    id: str | int | None = None
    line: int | None = None


class Change(NamedTuple):
    """A record on which a candidate does not give the reference's ids."""

    name: RecordName
    backend: str
    expected_tokens: int | None
    actual_tokens: int | None
    """A count is None if that backend gave no tokens, as when it raised an error."""
    confirmed: bool
    """Whether the difference showed again when the record was replayed."""
    policy: str | None = None
    """The policy that excuses the difference. The prompt changes all the same."""
    finding: str | None = None


class Skipped(NamedTuple):
    """A record that was not compared."""

    name: RecordName
    backend: str | None
    """None if no backend was asked, as when the record cannot be read."""
    reason: str


@dataclass(frozen=True)
class ChangeGroup:
    """One backend's changes that have one cause. With neither a finding nor a policy, the cause is not known."""

    finding: str | None
    policy: str | None
    records: int
    unconfirmed: int
    counted: int
    """On how many of the records both backends gave tokens. The four numbers below are about these."""
    expected_tokens: int
    actual_tokens: int
    least_growth: int
    most_growth: int
    """The range of the change in one record's number of tokens."""
    first: tuple[RecordName, ...]


@dataclass(frozen=True)
class SkipGroup:
    backend: str | None
    reason: str
    records: int
    first: tuple[RecordName, ...]


@dataclass(frozen=True)
class AuditedBackend:
    spec: str
    version: str
    compared: int
    groups: tuple[ChangeGroup, ...]
    """The largest first."""
    problem: str = ""

    @property
    def changed(self) -> int:
        return sum(group.records for group in self.groups)


@dataclass(frozen=True)
class AuditReport:
    tokenizer: TokenizerRef
    files: tuple[str, ...]
    records: int
    started: float
    seconds: float
    references: dict[str, str]
    """The version of each reference, by its spec."""
    backends: tuple[AuditedBackend, ...]
    skipped: tuple[SkipGroup, ...]
    notes: tuple[str, ...]
    """What the comparison left out or did otherwise than a server would. These do not keep it from passing."""
    gaps: tuple[str, ...]
    """Why the audit is no pass even if no record changes, apart from the skipped records."""
    findings: tuple[Finding, ...] = ()

    @property
    def verdict(self) -> str:
        """`fail`, `error` or `pass`, for the exit statuses 1, 2 and 0."""
        if any(backend.changed for backend in self.backends):
            return "fail"
        return "error" if self.gaps or self.skipped else "pass"
