"""A host's main loop: load the adapter, then serve each channel that the parent hands over.

Where it is safe, every channel is served by a fork of the loaded but unused adapter. A cold replay or a
restart after a crash then costs milliseconds, not a reload.
"""

import gc
import math
import mmap
import os
import socket
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from tokfuzz import processes
from tokfuzz.backends.host.dispatch import describe, failure, handlers_for, load_adapter

PROGRESS_BYTES = 16
"""The size of a file that the host shares with its parent, and that holds two numbers. The first is the index of
the running call, so that the parent knows which call crashed or hung. The second counts the pieces of text that
the latest stream has given."""


def _can_fork(adapter: Any) -> bool:
    """A fork loses the threads that loading started, and the library would wait for them forever."""
    threads = Path("/proc/self/task")
    return getattr(adapter, "forkable", True) and threads.is_dir() and len(list(threads.iterdir())) == 1


def _serve(channel: socket.socket, progress_file: int, adapter: Any) -> None:
    progress = memoryview(mmap.mmap(progress_file, PROGRESS_BYTES)).cast("q")
    handlers = handlers_for(adapter, partial(progress.__setitem__, 1))
    clock = time.monotonic
    while True:
        calls, budget, independent = processes.receive(channel)
        outcomes: list[Any] = []
        failed: list[int] = []
        start, owed, has_ended = clock(), 0, False
        for index, (op, payload, options) in enumerate(calls):
            if independent and index in independent:
                progress[0] = -1  # No single call is under way, and the adapter watches the time itself.
                deadline = start + (budget or math.inf)
                owed = index + adapter.send_ahead(calls[index : independent[index]], deadline)
            progress[0] = index
            try:
                outcomes.append(handlers[op](payload, options))
            except BaseException as error:
                outcomes.append(failure(error, adapter) if op in handlers else ("unsupported", op))
                failed.append(index)
                if has_ended := getattr(adapter, "has_ended", False) is True:
                    break
            if budget and clock() - start > budget and index + 1 >= owed:
                break
        if independent:
            adapter.drop_answers()
        progress[0] = -1
        processes.send(channel, (outcomes, failed, clock() - start, has_ended))


def main(control_file: int, lifeline: int) -> None:
    control = processes.connect_to_parent(control_file, lifeline)
    began = time.monotonic()
    try:
        adapter = load_adapter(*processes.receive(control))
        handlers = handlers_for(adapter)
    except BaseException as error:
        known = isinstance(error, NotImplementedError | ConnectionError | ChildProcessError)
        processes.send(control, {"error": str(error) if known else describe(error)})
        return
    forks = bool(_can_fork(adapter))
    gc.freeze()
    version = str(getattr(adapter, "version", ""))
    hello = {"version": version, "operations": sorted(handlers), "forks": forks}
    hello |= {"load_seconds": time.monotonic() - began, "url": str(getattr(adapter, "url", ""))}
    sends_ahead = getattr(adapter, "sends_ahead", False) is True
    processes.send(
        control, hello | {"sends_ahead": sends_ahead, "listed": adapter.listed if sends_ahead else []}
    )
    with suppress(EOFError, ConnectionError):
        while True:
            # The worker sends the id of an instance's process to learn how it ended, or None to get a new instance.
            if (child := processes.receive(control)) is not None:
                processes.send(control, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
                continue
            _, (channel, progress), _, _ = socket.recv_fds(control, 1, 2)
            if forks and (child := os.fork()):
                os.close(channel)
                os.close(progress)
                processes.send(control, child)
                continue
            if not forks:
                processes.send(control, os.getpid())
            control.close()
            try:
                _serve(socket.socket(fileno=channel), progress, adapter)
            finally:
                os._exit(0)
