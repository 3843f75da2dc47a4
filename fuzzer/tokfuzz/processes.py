"""What tokfuzz's child processes have in common: how they exchange messages, log and end.

Hosts run in environments that hold only the library under test, so this module imports only the standard library.
"""

import fcntl
import marshal
import os
import re
import resource
import select
import signal
import socket
import sys
import time
from typing import IO, Any

LOAD_SECONDS = 120
"""How long a child may take to load a backend."""

MMAP_THRESHOLD, TRIM_THRESHOLD = 1 << 20, 4 << 20
"""Above these sizes, glibc gives a freed block, and the free end of its heap, back to the system. Left alone, it
raises both after each larger block, until every process of a long campaign holds up to 64 MB that it does not use."""

CHILD_ENVIRONMENT = {
    "MALLOC_MMAP_THRESHOLD_": str(MMAP_THRESHOLD),
    "MALLOC_TRIM_THRESHOLD_": str(TRIM_THRESHOLD),
    "RUST_BACKTRACE": "0",
    # NumPy's idle threads would rule out forking. The tokenizers' own threads are left on.
    "OPENBLAS_NUM_THREADS": "1",
    # llama.cpp would attach a debugger before it aborts.
    "GGML_NO_BACKTRACE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}

_MARSHAL_VERSION = 4
_HEADER_BYTES = 8
_TAIL_BYTES = 2000


def send(channel: socket.socket, message: Any) -> None:
    """Send plain data: its length, then its marshalled bytes."""
    body = marshal.dumps(message, _MARSHAL_VERSION)
    channel.sendall(len(body).to_bytes(_HEADER_BYTES, "little") + body)


def receive(channel: socket.socket) -> Any:
    """Wait for the next message. Raises EOFError if the other process is gone."""
    return marshal.loads(_read(channel, int.from_bytes(_read(channel, _HEADER_BYTES), "little")))


def _read(channel: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        try:
            chunk = channel.recv(size - len(data), socket.MSG_WAITALL)
        except ConnectionError:
            chunk = b""
        if not chunk:
            raise EOFError
        data += chunk
    return data


def readable(channel: socket.socket, seconds: float) -> bool:
    poll = select.poll()
    poll.register(channel, select.POLLIN)
    return bool(poll.poll(seconds * 1000))


def connect_to_parent(channel_file: int, lifeline: int) -> socket.socket:
    """The first thing that a child does. Returns its channel to the parent.

    `lifeline` is a pipe whose other end the parent holds. A forked watcher kills the child's process group
    when that end closes, so the child dies with its parent even while a call is hanging.
    """
    if os.fork() == 0:
        os.closerange(3, lifeline)
        os.closerange(lifeline + 1, 1024)
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)
    os.close(lifeline)
    # Writing the core dump of a large process takes long enough to look like a hang.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    channel = socket.socket(fileno=channel_file)
    channel.set_inheritable(False)
    return channel


def appending_file() -> IO[bytes]:
    """A temporary file without a name. Writes go to its end, even after another process has emptied it."""
    import tempfile  # Imported late, since hosts never need it and it would slow their start.

    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
    return file


def log_tail(log: IO[bytes]) -> str:
    size = os.fstat(log.fileno()).st_size
    return os.pread(log.fileno(), _TAIL_BYTES, max(0, size - _TAIL_BYTES)).decode(errors="replace")


def describe_exit(status: int, log: IO[bytes]) -> str:
    """An exit status in words, followed by the `last_words` in the log."""
    try:
        how = signal.Signals(-status).name
    except ValueError:
        how = f"exit status {status}"
    said = last_words(log)
    return f"{how}: {said}" if said else how


def last_words(log: IO[bytes]) -> str:
    """The panic, the exception or else the last line in the log."""
    tail = log_tail(log).splitlines()
    lines = [line.strip() for line in tail if line.strip() and not line.startswith("note:")]
    panics = [i for i, line in enumerate(lines) if "panicked at" in line]
    errors = [
        line for line in lines if re.match(r"\w*Error\b|panic: |fatal error: |([\w -]+: )?error:", line)
    ]
    said = " ".join(lines[panics[-1] : panics[-1] + 2] if panics else (errors or lines)[-1:])
    return said[:300]


def cpu_time_ns(pid: int) -> int:
    """The CPU time that another process has used, on all its threads."""
    if sys.platform != "linux":
        raise NotImplementedError("another process's CPU clock")
    # The CPU clock of a running process lags by up to a tick, so wait until the process is idle again.
    time.sleep(0.002)
    # This is the clock id that clock_getcpuclockid(3) computes. Python does not offer that function.
    return time.clock_gettime_ns(~pid << 3 | 2)
