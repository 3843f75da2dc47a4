"""What runs inside a Dask worker: it relays units of work to worker processes, which are just like local ones.

With a process for each of Dask's threads, every thread can use a core, and a crash cannot end the Dask worker.
"""

import pickle
import tempfile
import threading
import time
from contextlib import suppress
from typing import Any

from tokfuzz.campaign.pools.portable_assignment import unpack
from tokfuzz.campaign.pools.worker_process import WorkerProcess
from tokfuzz.campaign.units import Failed
from tokfuzz.errors import TokfuzzError

_WATCH_SECONDS = 0.25
_HELD = ("executing", "long-running", "resumed", "memory")
"""The states of a Dask task that the coordinator has not released."""

_processes: dict[str, WorkerProcess] = {}
_units_served: dict[str, int] = {}
_scratch: dict[str, tempfile.TemporaryDirectory[str]] = {}
"""The temporary folder of each campaign that has a worker process here."""
_changing = threading.Lock()


def set_up(name: str, task: str, body: bytes, packed: bytes) -> bytes:
    """Start a worker process and do its first unit. It lives as long as Dask holds `task`, the key of this call."""
    from distributed import get_worker

    campaign = _campaign(name)
    _end(name)
    try:
        assignment = pickle.dumps(unpack(packed))
        with _changing:
            if campaign not in _scratch:
                _scratch[campaign] = tempfile.TemporaryDirectory(
                    prefix="tokfuzz-", ignore_cleanup_errors=True
                )
            _processes[name], _units_served[name] = WorkerProcess(assignment, _scratch[campaign].name), 0
    except (TokfuzzError, OSError) as error:
        return pickle.dumps(Failed(str(error), expected=True))
    threading.Thread(target=_end_when_released, args=(name, task, get_worker()), daemon=True).start()
    return serve(name, 0, body)


def serve(name: str, turn: int, body: bytes) -> bytes:
    """Relay unit number `turn`. A worker that has missed a unit has missed its update too, so it counts as lost."""
    if (process := _processes.get(name)) and _units_served.get(name) == turn:
        _units_served[name] = turn + 1
        with suppress(EOFError, OSError):
            process.connection.send_bytes(body)
            return bytes(process.connection.recv_bytes())
    return pickle.dumps(Failed("a worker died", worker_lost=True))


def end_campaign(campaign: str) -> None:
    for name in list(_processes):
        if _campaign(name) == campaign:
            _end(name)


def _campaign(name: str) -> str:
    return name.rpartition("-")[0]


def _end(name: str) -> None:
    with _changing:
        if process := _processes.pop(name, None):
            # Its connection is left to the garbage collector, since another thread may be reading it.
            process.kill()
            del _units_served[name]
            if _campaign(name) not in map(_campaign, _processes):
                _scratch.pop(_campaign(name)).cleanup()


def _end_when_released(name: str, task: str, dask_worker: Any) -> None:
    while name in _processes and getattr(dask_worker.state.tasks.get(task), "state", None) in _HELD:
        time.sleep(_WATCH_SECONDS)
    _end(name)
