"""Keeps a whole campaign within a server's rate limit and request cap.

Every worker has its own host and every host forks, so the shared count lives in a locked file.
"""

import fcntl
import hashlib
import os
import struct
import tempfile
import threading
import time
from pathlib import Path

_STATE = struct.Struct("dq")
"""The time at which the next request may be sent, and the number of requests sent so far."""


class Allowance:
    def __init__(self, url: str, rate: float | None, cap: int | None) -> None:
        self._cap, self._limited = cap, bool(rate or cap)
        if self._limited and (folder := os.environ.get("TOKFUZZ_RUN_DIR")):
            name = hashlib.sha256(f"{url} {rate} {cap}".encode()).hexdigest()[:16]
            self._file = os.open(Path(folder) / f"allowance-{name}", os.O_RDWR | os.O_CREAT, 0o600)
        else:
            with tempfile.TemporaryFile() as private:
                self._file = os.dup(private.fileno())
        self._interval = 1 / rate if rate else 0.0
        self._turn = threading.Lock()
        """The lock on the file does not keep the threads of one process apart."""

    def take(self) -> None:
        """Wait until the next request may be sent. Raises ConnectionError once the cap is reached."""
        if not self._limited:
            return
        with self._turn:
            due = self._reserve()
        time.sleep(max(0.0, due - time.monotonic()))

    def _reserve(self) -> float:
        fcntl.lockf(self._file, fcntl.LOCK_EX)
        try:
            due, sent = _STATE.unpack(os.pread(self._file, _STATE.size, 0).ljust(_STATE.size, b"\0"))
            if self._cap is not None and sent >= self._cap:
                raise ConnectionError(f"max_requests={self._cap} is spent")
            due = max(due, time.monotonic())
            os.pwrite(self._file, _STATE.pack(due + self._interval, sent + 1), 0)
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN)
        return float(due)
