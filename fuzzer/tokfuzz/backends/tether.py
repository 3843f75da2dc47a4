"""Runs an outside program, such as an installer, so that neither it nor its children outlive their use.

An installer that went on after tokfuzz was killed would write into the cache while the next command builds there.
"""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tokfuzz.errors import TokfuzzError

_GRACE_SECONDS = 0.5
_WATCH = 'read -r group && { read -r _; kill -9 -"$group"; }'
"""Reads the number of a process group, and kills that group when the input ends. It ends when tokfuzz dies."""


@contextmanager
def tethered(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[str]]:
    """Like `subprocess.Popen` with text pipes. The program has no terminal, so it cannot stop to ask a question."""
    with (
        subprocess.Popen(["/bin/sh", "-c", _WATCH], stdin=subprocess.PIPE, start_new_session=True) as watcher,
        subprocess.Popen(command, errors="replace", start_new_session=True, **options) as process,
    ):
        try:
            assert watcher.stdin
            with suppress(BrokenPipeError):
                os.write(watcher.stdin.fileno(), b"%d\n" % process.pid)
            yield process
            if process.wait() == -signal.SIGKILL:
                raise TokfuzzError(
                    f"{Path(command[0]).name} was killed, perhaps for lack of memory; try again"
                )
        finally:
            # After Ctrl-C, the program first gets a moment to tidy up the caches that it shares with other projects.
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(_GRACE_SECONDS)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            watcher.kill()


def run_tethered(
    command: Sequence[str], stdin: str = "", timeout: float | None = None, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Like `subprocess.run` with captured text."""
    pipe = subprocess.PIPE
    with tethered(command, stdin=pipe, stdout=pipe, stderr=pipe, **options) as process:
        out, errors = process.communicate(stdin, timeout)
    return subprocess.CompletedProcess(command, process.returncode, out, errors)
