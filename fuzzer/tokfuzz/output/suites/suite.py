"""The values that a test suite is written from in any format, and the files that result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tokfuzz.model.case import Case
from tokfuzz.model.finding import Finding
from tokfuzz.model.outcome import Outcome
from tokfuzz.tokenizer.files import Tokenizer


class Answer(NamedTuple):
    """What a reference gave for one call."""

    outcome: Outcome
    reference: str = ""
    """The name of the library that answered."""
    policy: str | None = None
    """The documented policy under which a backend may differ here."""
    leeway: dict[str, Any] | None = None
    """How far that policy lets a backend differ. `compare/leeway.py` explains the fields."""


class Pin(NamedTuple):
    """One call on which one library is known to differ."""

    call: int
    library: str
    finding: str
    behaviour: str | None
    """A digest of the library's wrong outcome, or None if that outcome varies from run to run."""
    note: str


@dataclass(frozen=True)
class Fixture:
    """One test of a suite: a case from a finding or from the corpus, with an answer for each call."""

    name: str
    case: Case
    private: bool = False
    finding: Finding | None = None
    answers: tuple[Answer, ...] = ()
    pins: tuple[Pin, ...] = ()

    @property
    def unchecked(self) -> str:
        """Why giving these answers would not show that a library is rid of the finding. Empty if it would."""
        if (finding := self.finding) is None:
            return ""
        if finding.rate < 1:
            return "it shows only now and then"
        gave_the_answers = any(answer.reference == finding.library for answer in self.answers)
        if finding.check in ("reference", "survives") or (
            finding.check in ("itself", "cold") and not gave_the_answers
        ):
            return ""
        return f"it needs the check '{finding.check}', and a suite only compares answers"


@dataclass(frozen=True)
class Suite:
    """The fixtures of one tokenizer, or of one variant of it."""

    key: str
    """A name that is unique within the export, and safe to use in file names."""
    tokenizer: Tokenizer
    fixtures: Sequence[Fixture]
    versions: dict[str, str] = field(default_factory=dict)
    """The version of each library that was run for the suite."""


@dataclass
class Export:
    files: dict[str, bytes | Path] = field(default_factory=dict)
    """For each relative path, the contents to write or the file to copy."""
    held: list[Fixture] = field(default_factory=list)
    left_out: list[tuple[str, str]] = field(default_factory=list)
    """Each case's name, and why the format cannot hold it."""
    warnings: list[str] = field(default_factory=list)

    def leave_out(self, suite: Suite, fixture: Fixture, reason: str) -> None:
        self.left_out.append((f"{suite.key}/{fixture.name}", reason))
