"""Has a campaign's one worker write down the cases it compares and where its time goes, for throughput.py."""

import pickle
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from tokfuzz.campaign.pools import worker_process
from tokfuzz.campaign.units import Search
from tokfuzz.campaign.worker.worker import Worker
from tokfuzz.compare.batch import Avoid, Comparer
from tokfuzz.model.case import Case


@dataclass
class UnitRecord:
    name: str = ""
    """The engine, or the kind of unit."""
    is_search: bool = False
    began: float = 0.0
    """The time on the monotonic clock, minus all the time spent on recording so far."""
    ended: float = 0.0
    comparing: float = 0.0
    compared: int = 0
    """How many cases were compared. That is fewer than `cases` holds if a batch ran out of time."""
    cases: list[Case] = field(default_factory=list)


@contextmanager
def recording(path: Path) -> Iterator[None]:
    with patch.object(worker_process, "_serve", partial(_serve, path)):
        yield


def read_records(path: Path) -> Iterator[UnitRecord]:
    # The worker is killed at the end, perhaps within a write.
    with path.open("rb") as file, suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(file)


def _serve(path: Path, *arguments: Any) -> None:
    compare, handle = Comparer.compare, Worker.handle
    record, overhead = UnitRecord(), 0.0

    def recorded_compare(self: Comparer, cases: Sequence[Case], avoid: Avoid, **options: Any) -> Any:
        nonlocal overhead
        began = time.monotonic()
        kept = cases
        for avoided in avoid.values():
            kept = [case for case in kept if not avoided(case)]
        record.cases += kept
        overhead += time.monotonic() - began
        began = time.monotonic()
        try:
            return compare(self, cases, avoid, **options)
        finally:
            record.comparing += time.monotonic() - began

    def recorded_handle(self: Worker, unit: Any, update: Any) -> Any:
        nonlocal record, overhead
        is_search = isinstance(unit, Search)
        name = unit.source.engine if is_search else type(unit).__name__.lower()
        record = UnitRecord(name, is_search, time.monotonic() - overhead)
        result = handle(self, unit, update)
        record.ended = time.monotonic() - overhead
        record.compared = getattr(result, "cases", 0)
        with path.open("ab") as file:
            pickle.dump(record, file)
        overhead = time.monotonic() - record.ended
        return result

    with patch.object(Comparer, "compare", recorded_compare), patch.object(Worker, "handle", recorded_handle):
        worker_process._serve(*arguments)
