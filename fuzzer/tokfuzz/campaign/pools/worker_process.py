"""The process that holds one `Worker`, on this machine or inside a Dask worker."""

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

_starting = threading.Lock()


class WorkerProcess:
    """Answers each pickled unit and news on `connection` with a pickled result. It dies when this process does.

    The workers of a campaign share the folder `scratch`.
    """

    def __init__(self, assignment: bytes, scratch: str) -> None:
        context = multiprocess.get_context("spawn")
        self.connection, theirs = context.Pipe()
        # As an argument, a large assignment would hold up `start` until the process has read it, or forever.
        with tempfile.NamedTemporaryFile(prefix="assignment-", dir=scratch, delete=False) as file:
            file.write(assignment)
        self._process = context.Process(target=_serve, args=(theirs, Path(file.name), scratch))
        with _starting, theirs:
            resource_tracker.ensure_running()  # or it would start below, and undo the signal mask
            # A spawned process imports its parent's main module again, and a user's script may have no guard.
            main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
            # Until it has left the process group, Ctrl-C would end it with a traceback.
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
        # They would follow their worker within moments; this makes them gone by the time we return.
        for host in hosts:
            with suppress(psutil.Error):
                host.kill()


def _serve(connection: Any, assignment: Path, scratch: str) -> None:
    os.setpgrp()  # Ctrl-C is for the coordinator, which stops workers once their results are saved
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # drops one that came meanwhile
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    signal.signal(signal.SIGINT, handler)
    os.dup2(2, 1)  # standard output may be a JSON document
    os.environ.update(TOKFUZZ_RUN_DIR=scratch, TMPDIR=scratch)
    threading.Thread(target=_exit_with_parent, args=(scratch,), daemon=True).start()
    with suppress(EOFError, OSError):
        _answer(connection, assignment)
    threading.Event().wait()


def _answer(connection: Any, assignment: Path) -> None:
    # These imports are slow, and the process must follow its parent's death during them too.
    from tokfuzz.campaign.units import Failed
    from tokfuzz.campaign.worker import Worker

    worker: Worker | Failed
    try:
        worker = Worker(pickle.loads(assignment.read_bytes()))
        assignment.unlink()
    except (TokfuzzError, OSError) as error:
        worker = Failed(str(error), expected=True)
    while True:
        unit, news = pickle.loads(connection.recv_bytes())
        result = worker if isinstance(worker, Failed) else worker.handle(unit, news)
        connection.send_bytes(pickle.dumps(result))


def _exit_with_parent(scratch: str) -> None:
    multiprocess.parent_process().join()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
