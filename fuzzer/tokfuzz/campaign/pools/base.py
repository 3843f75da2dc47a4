"""The interface between the coordinator and the place where its workers run."""

from collections.abc import Hashable, Sequence
from typing import Protocol

from tokfuzz.campaign.units import Result, Unit, Update


class Pool(Protocol):
    """Each worker does one unit of work at a time. A worker's name is never reused for another worker."""

    def workers(self) -> Sequence[Hashable]:
        """The names of the workers that are alive now. Workers may join and leave at any time."""

    def submit(self, worker: Hashable, unit: Unit, update: Update) -> None: ...

    def results(self, timeout: float) -> list[tuple[Hashable, Result]]:
        """Wait up to `timeout` for results. A worker that died, busy or not, gives `Failed(worker_lost=True)`."""

    def dismiss(self, worker: Hashable) -> None:
        """End this worker, without starting another in its place."""

    def close(self) -> None:
        """End every worker and its hosts, whatever they are doing."""
