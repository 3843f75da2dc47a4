"""The operating system's side of a host: starting it, forking it, watching it and ending it."""

import fcntl
import mmap
import os
import re
import select
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import psutil

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.host import wire
from tokfuzz.backends.host.main import PROGRESS_BYTES
from tokfuzz.backends.journal import Journal
from tokfuzz.errors import LoadError

LOAD_SECONDS = 120
MAX_LOG_BYTES = 1 << 20
_MAX_KILLS_IN_LOADING = 3

HOST_ENVIRONMENT = {
    "RUST_BACKTRACE": "0",
    # NumPy's idle threads would rule out forking. The tokenizers' own threads are left on.
    "OPENBLAS_NUM_THREADS": "1",
    # llama.cpp would attach a debugger before it aborts.
    "GGML_NO_BACKTRACE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}


def readable(channel: socket.socket, seconds: float) -> bool:
    poll = select.poll()
    poll.register(channel, select.POLLIN)
    return bool(poll.poll(seconds * 1000))


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def appending_file() -> IO[bytes]:
    """A file without a name, whose writes go to its end even after it was emptied."""
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
    return file


class HostProcess:
    """A process group that has loaded one backend. It dies when this process does."""

    def __init__(self, backend: Backend, tokenizer: dict[str, Any]) -> None:
        self._backend = backend
        self._request = (backend.adapter, tokenizer, backend.options)
        self._hello: dict[str, Any] | None = None
        self._start()

    def _start(self) -> None:
        backend = self._backend
        self._control, theirs = socket.socketpair()
        lifeline, self._lifeline = os.pipe()
        self._log = appending_file()
        program = Path(__file__).with_name("host") / "__main__.py"
        try:
            self._process = subprocess.Popen(
                [backend.python, "-P", program, str(theirs.fileno()), str(lifeline)],
                pass_fds=(theirs.fileno(), lifeline),
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                env=os.environ | HOST_ENVIRONMENT | backend.environment,
                process_group=0,
            )
        except OSError as error:
            self._release()
            raise LoadError(f"cannot start {backend.python}: {error.strerror}") from error
        finally:
            theirs.close()
            os.close(lifeline)
        with suppress(OSError):
            wire.send(self._control, self._request)

    def hello(self) -> dict[str, Any]:
        """Wait until the backend is loaded."""
        kills = 0
        while self._hello is None:
            try:
                if readable(self._control, LOAD_SECONDS):
                    self._hello = wire.receive(self._control)
                else:
                    self._hello = {"error": f"still loading after {LOAD_SECONDS} s"}
            except EOFError:
                status = self._process.wait()
                # SIGKILL comes from outside, and is not yet a reason to do without the backend.
                if status == -signal.SIGKILL and (kills := kills + 1) < _MAX_KILLS_IN_LOADING:
                    self.close()
                    self._start()
                else:
                    self._hello = {"error": f"died while loading: {self.last_words(status)}"}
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
                wire.send(self._control, None)
                socket.send_fds(self._control, [b"."], [theirs.fileno(), progress.fileno()])
                pid = wire.receive(self._control)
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
            wire.send(self._control, instance.pid)
            return int(wire.receive(self._control))
        except (OSError, EOFError):
            return -signal.SIGKILL

    def last_words(self, status: int) -> str:
        """An exit status in words, with the telling line of what the process wrote."""
        try:
            how = signal.Signals(-status).name
        except ValueError:
            how = f"exit status {status}"
        tail = self.log_tail().splitlines()
        lines = [line.strip() for line in tail if line.strip() and not line.startswith("note:")]
        panics = [i for i, line in enumerate(lines) if "panicked at" in line]
        errors = [line for line in lines if re.match(r"\w*Error\b", line)]
        said = " ".join(lines[panics[-1] : panics[-1] + 2] if panics else (errors or lines)[-1:])
        return f"{how}: {said[:300]}" if said else how

    def log_tail(self) -> str:
        """The end of what the backend has written since its batch was sent."""
        size = os.fstat(self._log.fileno()).st_size
        return os.pread(self._log.fileno(), 2000, max(0, size - 2000)).decode(errors="replace")

    def trim_log(self, limit: int = MAX_LOG_BYTES) -> None:
        if os.fstat(self._log.fileno()).st_size > limit:
            self._log.truncate(0)

    def close(self) -> None:
        if self._log.closed:
            return
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._release()

    def _release(self) -> None:
        os.close(self._lifeline)
        self._control.close()
        self._log.close()


class Instance:
    """One process that answers calls."""

    def __init__(self, pid: int, channel: socket.socket, progress: mmap.mmap) -> None:
        self.pid = pid
        self.channel = channel
        self.started = time.monotonic()
        self.first_children: set[int] = set()
        """The processes that it had started before any call."""
        self.operations_used: set[str] = set()
        self.journal = Journal()
        self._progress = memoryview(progress).cast("q")
        self._progress[0] = -1

    @property
    def current_call(self) -> int:
        """Its index in the batch, or -1 between batches."""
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
        """CPU seconds and resident bytes."""
        seconds, resident = 0.0, 0
        with suppress(psutil.Error):
            own = psutil.Process(self.pid)
            for process in [own, *(own.children(recursive=True) if with_children else ())]:
                times = process.cpu_times()
                seconds += times.user + times.system
                resident += process.memory_info().rss
        return seconds, resident
