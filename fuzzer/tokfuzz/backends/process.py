"""Starts a host process, has it fork instances, measures them and ends them."""

import mmap
import os
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from tokfuzz import processes
from tokfuzz.backends.backend import Backend
from tokfuzz.backends.host.main import PROGRESS_BYTES
from tokfuzz.backends.journal import Journal
from tokfuzz.errors import LoadError
from tokfuzz.tokenizer.files import Tokenizer

MAX_LOG_BYTES = 1 << 20
_MAX_KILLS_IN_LOADING = 3


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class HostProcess:
    """A process group that has loaded one backend. It dies when the process that started it does."""

    def __init__(self, backend: Backend, tokenizer: dict[str, Any]) -> None:
        self._backend = backend
        self._request = (backend.adapter, tokenizer, backend.options)
        self._hello: dict[str, Any] | None = None
        self._start()

    def _start(self) -> None:
        backend = self._backend
        self._control, theirs = socket.socketpair()
        lifeline, self._lifeline = os.pipe()
        self.log = processes.appending_file()
        """What the backend has written since its latest batch was sent."""
        program = Path(__file__).with_name("host") / "__main__.py"
        try:
            self._process = subprocess.Popen(
                [backend.python, "-P", program, str(theirs.fileno()), str(lifeline)],
                pass_fds=(theirs.fileno(), lifeline),
                stdin=subprocess.DEVNULL,
                stdout=self.log,
                stderr=self.log,
                env=os.environ | processes.CHILD_ENVIRONMENT | backend.environment,
                process_group=0,
            )
        except OSError as error:
            self._release()
            raise LoadError(f"cannot start {backend.python}: {error.strerror}") from error
        finally:
            theirs.close()
            os.close(lifeline)
        with suppress(OSError):
            processes.send(self._control, self._request)

    def hello(self) -> dict[str, Any]:
        """Waits until the backend is loaded, and returns the host's first message. Raises LoadError."""
        kills = 0
        while self._hello is None:
            try:
                if processes.readable(self._control, processes.LOAD_SECONDS):
                    self._hello = processes.receive(self._control)
                else:
                    self._hello = {"error": f"still loading after {processes.LOAD_SECONDS} s"}
            except EOFError:
                status = self._process.wait()
                # SIGKILL comes from outside, for example when memory is short, so loading is tried again.
                if status == -signal.SIGKILL and (kills := kills + 1) < _MAX_KILLS_IN_LOADING:
                    self.close()
                    self._start()
                else:
                    how = processes.describe_exit(status, self.log)
                    self._hello = {"error": f"died while loading: {how}"}
        if "error" in self._hello:
            self.close()
            raise LoadError(self._hello["error"])
        return self._hello

    def open(self) -> "Instance":
        """A backend instance that has never been called. Raises EOFError if the host is gone."""
        self.hello()
        ours, theirs = socket.socketpair()
        with theirs, tempfile.TemporaryFile() as progress:
            progress.truncate(PROGRESS_BYTES)
            try:
                processes.send(self._control, None)
                socket.send_fds(self._control, [b"."], [theirs.fileno(), progress.fileno()])
                pid = processes.receive(self._control)
            except (OSError, EOFError):
                ours.close()
                raise EOFError from None
            instance = Instance(pid, ours, mmap.mmap(progress.fileno(), PROGRESS_BYTES))
        if pid == self._process.pid:
            instance.first_children = instance.children()
        return instance

    def end(self, instance: "Instance") -> int:
        """Kill an instance if it still runs, and return its exit status."""
        instance.channel.close()
        with suppress(ProcessLookupError):
            os.kill(instance.pid, signal.SIGKILL)
        if instance.pid == self._process.pid:
            return self._process.wait()
        try:
            processes.send(self._control, instance.pid)
            return int(processes.receive(self._control))
        except (OSError, EOFError):
            return -signal.SIGKILL

    def trim_log(self, limit: int = MAX_LOG_BYTES) -> None:
        if os.fstat(self.log.fileno()).st_size > limit:
            self.log.truncate(0)

    def close(self) -> None:
        if self.log.closed:
            return
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._release()

    def _release(self) -> None:
        os.close(self._lifeline)
        self._control.close()
        self.log.close()


@contextmanager
def served(backend: Backend, tokenizer: Tokenizer) -> Iterator[str]:
    """Runs a server that tokfuzz owns for the length of the block, and gives its URL to other programs."""
    process = HostProcess(backend, tokenizer.for_host())
    try:
        yield process.hello()["url"]
    finally:
        process.close()


class Instance:
    """One process that answers calls."""

    def __init__(self, pid: int, channel: socket.socket, progress: mmap.mmap) -> None:
        self.pid = pid
        self.channel = channel
        self.first_children: set[int] = set()
        """The child processes that the instance had before its first call."""
        self.has_ended = False
        """Its server died on the last call that it answered, so it can answer no other."""
        self.operations_used: set[str] = set()
        self.journal = Journal()
        self._progress = memoryview(progress).cast("q")
        self._progress[0] = -1

    @property
    def current_call(self) -> int:
        """The index in the batch of the call under way, or -1 between batches."""
        return self._progress[0]

    @property
    def pieces_streamed(self) -> int:
        return self._progress[1]

    def children(self) -> set[int]:
        try:
            return {child.pid for child in psutil.Process(self.pid).children(recursive=True)}
        except psutil.Error:
            return set()

    def usage(self, *, with_children: bool) -> tuple[float, int]:
        """The CPU seconds that the instance has used, and the bytes of memory that it holds."""
        seconds, resident = 0.0, 0
        with suppress(psutil.Error):
            own = psutil.Process(self.pid)
            for process in [own, *(own.children(recursive=True) if with_children else ())]:
                times = process.cpu_times()
                seconds += times.user + times.system
                resident += process.memory_info().rss
        return seconds, resident
