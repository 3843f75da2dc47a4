"""A pool of worker processes on this machine."""

import pickle
import tempfile
from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import count

from multiprocess.connection import wait

from tokfuzz.campaign.pools.worker_process import WorkerProcess
from tokfuzz.campaign.units import Assignment, Failed, Result, Unit, Update


class LocalPool:
    """A worker that dies is replaced."""

    def __init__(self, assignment: Assignment, size: int) -> None:
        self._assignment = pickle.dumps(assignment)
        self._scratch = tempfile.TemporaryDirectory(prefix="tokfuzz-", ignore_cleanup_errors=True)
        self._names = count(1)
        self._workers: dict[Hashable, WorkerProcess] = {}
        try:
            for _ in range(size):
                self._spawn()
        except BaseException:
            self.close()
            raise

    def _spawn(self) -> None:
        self._workers[next(self._names)] = WorkerProcess(self._assignment, self._scratch.name)

    def workers(self) -> Sequence[Hashable]:
        return list(self._workers)

    def submit(self, worker: Hashable, unit: Unit, update: Update) -> None:
        # The standard pickler is many times faster than the one that `send` uses.
        with suppress(OSError):  # The worker has died, which `results` will report.
            self._workers[worker].connection.send_bytes(pickle.dumps((unit, update)))

    def results(self, timeout: float) -> list[tuple[Hashable, Result]]:
        names = {worker.connection: name for name, worker in self._workers.items()}
        results: list[tuple[Hashable, Result]] = []
        for connection in wait(list(names), timeout):
            try:
                results.append((names[connection], pickle.loads(connection.recv_bytes())))
            except (EOFError, OSError):
                self.dismiss(names[connection])
                self._spawn()
                results.append((names[connection], Failed("a worker died", worker_lost=True)))
        return results

    def dismiss(self, worker: Hashable) -> None:
        if process := self._workers.pop(worker, None):
            process.kill()
            process.connection.close()

    def close(self) -> None:
        for worker in self.workers():
            self.dismiss(worker)
        self._scratch.cleanup()
