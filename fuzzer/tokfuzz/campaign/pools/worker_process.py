"""The process that holds one `Worker`, on this machine or inside a Dask worker."""

import ctypes
import gc
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import types
from contextlib import suppress
from pathlib import Path
from typing import Any

import multiprocess
import psutil
from multiprocess import resource_tracker

from tokfuzz.errors import TokfuzzError
from tokfuzz.processes import MMAP_THRESHOLD, TRIM_THRESHOLD

_OBJECTS_BETWEEN_COLLECTIONS = 200_000
"""Cases hold no reference cycles. At its default threshold, the garbage collector would take much of the time."""
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
"""The numbers of these settings in glibc's malloc.h."""

_starting = threading.Lock()


class WorkerProcess:
    """A child process that answers each pickled (unit, update) on `connection` with a pickled result.

    It ends when its parent does. The workers of a campaign share the temporary folder `scratch`.
    """

    def __init__(self, assignment: bytes, scratch: str) -> None:
        context = multiprocess.get_context("spawn")
        self.connection, theirs = context.Pipe()
        # The assignment goes through a file. As an argument it would block `start` until the child has read it.
        with tempfile.NamedTemporaryFile(prefix="assignment-", dir=scratch, delete=False) as file:
            file.write(assignment)
        self._process = context.Process(target=_serve, args=(theirs, Path(file.name), scratch))
        with _starting, theirs:
            resource_tracker.ensure_running()  # Otherwise `start` launches it, which unblocks SIGINT again.
            # A spawned process imports its parent's main module again, which could rerun a user's script. Hide it.
            main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
            # Block Ctrl-C, which would end the child with a traceback until it has left our process group.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            try:
                self._process.start()
            finally:
                sys.modules["__main__"] = main
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def kill(self) -> None:
        hosts = []
        if self._process.is_alive():
            with suppress(psutil.Error):
                hosts = psutil.Process(self._process.pid).children(recursive=True)
        self._process.kill()
        self._process.join()
        # The hosts would soon exit by themselves. Killing them makes sure that they are gone when we return.
        for host in hosts:
            with suppress(psutil.Error):
                host.kill()


def _serve(connection: Any, assignment: Path, scratch: str) -> None:
    os.setpgrp()  # Ctrl-C is for the coordinator, which stops workers once their results are saved
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Discards a Ctrl-C that is already pending.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    signal.signal(signal.SIGINT, handler)
    os.dup2(2, 1)  # Print to stderr only, since the campaign's stdout may hold a JSON document.
    os.environ.update(TOKFUZZ_RUN_DIR=scratch, TMPDIR=scratch)
    threading.Thread(target=_exit_with_parent, args=(scratch,), daemon=True).start()
    with suppress(EOFError, OSError):
        _answer(connection, assignment)
    threading.Event().wait()


def _return_freed_memory() -> None:
    """Hosts get the same thresholds from their environment, which glibc reads only when a process starts."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, MMAP_THRESHOLD)
        mallopt(_M_TRIM_THRESHOLD, TRIM_THRESHOLD)


def _answer(connection: Any, assignment: Path) -> None:
    # These imports are slow, so they come after the start of the thread that watches for the parent's death.
    from tokfuzz.campaign.units import Failed
    from tokfuzz.campaign.worker.worker import Worker

    _return_freed_memory()
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    worker: Worker | Failed
    try:
        given = pickle.loads(assignment.read_bytes())
        worker = (given.worker_class or Worker)(given)
        assignment.unlink()
    except (TokfuzzError, OSError) as error:
        worker = Failed(str(error), expected=True)
    while True:
        unit, update = pickle.loads(connection.recv_bytes())
        result = worker if isinstance(worker, Failed) else worker.handle(unit, update)
        connection.send_bytes(pickle.dumps(result))


def _exit_with_parent(scratch: str) -> None:
    multiprocess.parent_process().join()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
