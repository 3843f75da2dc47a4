"""What runs inside a Dask worker: a seat relays units to one worker process, just like a local one.

A process of its own gives each of Dask's threads a core, and keeps a crash away from the Dask worker.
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
"""The states of a Dask task that somebody still wants."""


class _Seat:
    def __init__(self, process: WorkerProcess) -> None:
        self.process = process
        self.turn = 0


_seats: dict[str, _Seat] = {}
_scratch: dict[str, tempfile.TemporaryDirectory[str]] = {}
"""By campaign, for as long as it has a seat here."""
_changing = threading.Lock()


def set_up(name: str, task: str, body: bytes, parcel: bytes) -> bytes:
    """Start a seat that lives as long as Dask holds `task`, which is this call, and do its first unit."""
    from distributed import get_worker

    campaign = _campaign(name)
    _end(name)
    try:
        assignment = pickle.dumps(unpack(parcel))
        with _changing:
            if campaign not in _scratch:
                _scratch[campaign] = tempfile.TemporaryDirectory(
                    prefix="tokfuzz-", ignore_cleanup_errors=True
                )
            _seats[name] = _Seat(WorkerProcess(assignment, _scratch[campaign].name))
    except (TokfuzzError, OSError) as error:
        return pickle.dumps(Failed(str(error), expected=True))
    threading.Thread(target=_end_when_released, args=(name, task, get_worker()), daemon=True).start()
    return serve(name, 0, body)


def serve(name: str, turn: int, body: bytes) -> bytes:
    """A seat that has missed a turn has missed its news too, and must not go on."""
    seat = _seats.get(name)
    if seat is not None and seat.turn == turn:
        seat.turn += 1
        with suppress(EOFError, OSError):
            seat.process.connection.send_bytes(body)
            return bytes(seat.process.connection.recv_bytes())
    return pickle.dumps(Failed("a worker died", worker_lost=True))


def end_campaign(campaign: str) -> None:
    for name in list(_seats):
        if _campaign(name) == campaign:
            _end(name)


def _campaign(name: str) -> str:
    return name.rpartition("-")[0]


def _end(name: str) -> None:
    with _changing:
        if seat := _seats.pop(name, None):
            # Its connection is left to the garbage collector, since another thread may be reading it.
            seat.process.kill()
            if _campaign(name) not in map(_campaign, _seats):
                _scratch.pop(_campaign(name)).cleanup()


def _end_when_released(name: str, task: str, dask_worker: Any) -> None:
    while name in _seats and getattr(dask_worker.state.tasks.get(task), "state", None) in _HELD:
        time.sleep(_WATCH_SECONDS)
    _end(name)
