"""The unit of work that an audit adds to those of a campaign, and its result."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tokfuzz.campaign.units import Searched, WorkflowUnit
from tokfuzz.model.audit import Change, RecordName, Skipped
from tokfuzz.workflows.readers.records import RecordBatch


class Piece(NamedTuple):
    """Some neighbouring records of one file, which are not parsed yet."""

    file: str
    offset: int
    """How many records the earlier files have. A record's position is its number plus this."""
    batch: RecordBatch

    def names(self) -> list[tuple[int, RecordName]]:
        """The position and name of each record, as far as they are known without parsing."""
        numbers = range(self.batch.first, self.batch.first + len(self.batch))
        return [(self.offset + number, RecordName(self.file, number)) for number in numbers]


@dataclass(frozen=True)
class Audit(WorkflowUnit):
    pieces: tuple[Piece, ...]
    before: Piece | None
    """The piece that precedes these in the files."""
    failures: int = 0


@dataclass
class Audited(Searched):
    """`cases` counts the records. Changes and skipped records come with their positions."""

    compared: Counter[str] = field(default_factory=Counter)
    """How many records were compared on each backend."""
    changes: list[tuple[int, Change]] = field(default_factory=list)
    skipped: list[tuple[int, Skipped]] = field(default_factory=list)
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many records of each file hold something of each name that is not in their calls, such as images."""
    notes: set[str] = field(default_factory=set)
