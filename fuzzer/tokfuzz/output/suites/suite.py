"""What every format is written from, and what writing one gives."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tokfuzz.model.case import Call, Case, texts_of
from tokfuzz.model.finding import Finding
from tokfuzz.model.outcome import Failure, Outcome
from tokfuzz.model.text import has_surrogate
from tokfuzz.tokenizer.files import Tokenizer


class Answer(NamedTuple):
    """What a reference gave for one call."""

    outcome: Outcome
    reference: str = ""
    """Its `public_name`."""
    policy: str | None = None
    """The documented policy under which a backend may differ here."""
    leeway: dict[str, Any] | None = None
    """How far it may differ, with the experiments that show it; see `leeway_for`."""


class Pin(NamedTuple):
    """One call on which one library is known to differ."""

    call: int
    library: str
    finding: str
    behaviour: str | None
    """None if it is not the same on every run."""
    note: str


@dataclass(frozen=True)
class Fixture:
    name: str
    case: Case
    private: bool = False
    finding: Finding | None = None
    answers: tuple[Answer, ...] = ()
    pins: tuple[Pin, ...] = ()


@dataclass(frozen=True)
class Suite:
    """The fixtures of one tokenizer, or of one variant of it."""

    key: str
    """Unique in its export, and fit for a file name."""
    tokenizer: Tokenizer
    fixtures: Sequence[Fixture]
    ask: Callable[[Sequence[Call]], list[Answer]]
    """The references' answers to further calls."""
    versions: dict[str, str]
    """Of each library that has answered so far."""


@dataclass
class Export:
    files: dict[str, bytes | Path] = field(default_factory=dict)
    """Contents, or a file to copy, by relative path."""
    held: list[Fixture] = field(default_factory=list)
    left_out: list[tuple[str, str]] = field(default_factory=list)
    """Each case's name, and why the format cannot hold it."""
    warnings: list[str] = field(default_factory=list)

    def admits(self, suite: Suite, fixture: Fixture, obstacle: str | None) -> bool:
        if obstacle:
            self.left_out.append((f"{suite.key}/{fixture.name}", obstacle))
        else:
            self.held.append(fixture)
        return not obstacle


def public_name(library: str) -> str:
    """A library's name without the folders of this machine."""
    return library if library.startswith("npm:") else re.sub(r"[^:]*/", "", library)


def foreign_obstacle(suite: Suite, fixture: Fixture, operations: Sequence[str]) -> str | None:
    """What keeps a case out of any outside format, given the operations that the format can express."""
    if suite.tokenizer.mutation:
        return "it needs a variant of the tokenizer"
    for call, answer in zip(fixture.case, fixture.answers, strict=True):
        if call.op not in operations:
            return f"the format has no {call.op}"
        if any(map(has_surrogate, texts_of(call))):
            return "it holds a lone surrogate"
        if isinstance(answer.outcome, Failure | int):
            return "the reference gives no ids for it"
    return None


def differs_as(suite: Suite, op: str) -> set[str]:
    """The fixtures whose text would get other ids from `op`, for a format that has only that way to encode."""
    others = [
        (fixture.name, Call(op, call.payload), answer.outcome)
        for fixture in suite.fixtures
        for call, answer in zip(fixture.case, fixture.answers, strict=True)
        if call.op != op and call.op in ("encode", "encode_ordinary") and isinstance(answer.outcome, bytes)
    ]
    answers = suite.ask([call for _, call, _ in others])
    return {name for (name, _, own), answer in zip(others, answers, strict=True) if answer.outcome != own}
