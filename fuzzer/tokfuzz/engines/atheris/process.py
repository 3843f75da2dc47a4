"""The worker's handle on one atheris child process: starts it, exchanges messages with it, and ends it."""

import importlib.util
import os
import pickle
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from tokfuzz import processes
from tokfuzz.engines.atheris import journal
from tokfuzz.engines.atheris.inputs import Codec
from tokfuzz.engines.engine import CoverageTarget
from tokfuzz.errors import TokfuzzError
from tokfuzz_strategies.vocabulary import Vocabulary

HANG_SECONDS = 5.0
MEMORY_LIMIT = 2 << 30
_MAX_LOG_BYTES = 64 << 20
_POLL_SECONDS = 0.05

_ENVIRONMENT = processes.CHILD_ENVIRONMENT | {"PYTHONHASHSEED": "0"}


class Setup(NamedTuple):
    """What a child is told when it starts."""

    codec: Codec
    vocabulary: Vocabulary
    targets: tuple[CoverageTarget, ...]
    """Without any, the child is guided by behaviours."""

    @property
    def native(self) -> bool:
        return any(target.native_path for target in self.targets)


class ChildDied(Exception):
    """The child has ended, hangs or is over a limit. The exception's message says which."""


def native_environment() -> dict[str, str]:
    """The environment that preloads libFuzzer, whose symbols an instrumented build needs in order to load."""
    spec = importlib.util.find_spec("atheris")
    package = Path(spec.origin).parent if spec and spec.origin else Path()
    suffix = sysconfig.get_config_var("EXT_SUFFIX")
    # The mutators are preloaded too: libFuzzer looks for them only as it loads, and does not say if it finds none.
    libraries = [
        package.parent / "ubsan_with_fuzzer.so",
        package / f"custom_mutator{suffix}",
        package / f"custom_crossover{suffix}",
    ]
    if not all(library.is_file() for library in libraries):
        raise TokfuzzError("native coverage needs the atheris wheel for Linux on x86-64")
    # LD_PRELOAD cannot hold a path with a space in it, and LD_LIBRARY_PATH can.
    folders = [os.environ.get("LD_LIBRARY_PATH"), str(package.parent), str(package)]
    return {
        "LD_PRELOAD": ":".join(library.name for library in libraries),
        "LD_LIBRARY_PATH": ":".join(filter(None, folders)),
    }


class Child:
    """A process group that dies when this process does. Its temporary files have no names, so none stays behind."""

    def __init__(self, setup: Setup, seed: int) -> None:
        environment = os.environ | _ENVIRONMENT | (native_environment() if setup.native else {})
        self.ready = False
        """Whether the child has sent a message yet, which means that it has finished loading."""
        self._last_progress = time.monotonic()
        with ExitStack() as ours, ExitStack() as theirs:
            self._channel, channel = socket.socketpair()
            lifeline, our_lifeline = os.pipe()
            ours.enter_context(self._channel)
            ours.callback(os.close, our_lifeline)
            theirs.enter_context(channel)
            theirs.callback(os.close, lifeline)
            self._log = ours.enter_context(processes.appending_file())
            inputs = ours.enter_context(processes.appending_file()).fileno()
            # The setup goes through a file. Writing it to a pipe would block the worker until the child reads it.
            stdin = theirs.enter_context(tempfile.TemporaryFile())
            pickle.dump((setup, seed), stdin)
            stdin.seek(0)
            files = (channel.fileno(), lifeline, inputs)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.child", *map(str, files)],
                pass_fds=files,
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                env=environment,
                process_group=0,
            )
            self.journal = journal.Reader(inputs)
            self._resources = ours.pop_all()

    def send(self, message: Any) -> None:
        self.note_progress()
        with suppress(OSError):  # If the child is gone, `receive` will report why.
            processes.send(self._channel, message)

    def note_progress(self) -> None:
        self._last_progress = time.monotonic()

    def receive(self, seconds: float) -> Any:
        """The next message, or None if there is none in time. Raises ChildDied."""
        deadline = time.monotonic() + seconds
        while not processes.readable(self._channel, min(seconds, _POLL_SECONDS)):
            self._check_limits()
            if (seconds := deadline - time.monotonic()) <= 0:
                return None
        try:
            message = processes.receive(self._channel)
        except EOFError:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_POLL_SECONDS)
            self.kill()
            raise ChildDied(processes.describe_exit(self._process.returncode, self._log)) from None
        self.ready = True
        return message

    def check_memory(self) -> None:
        with suppress(psutil.Error):
            if psutil.Process(self._process.pid).memory_info().rss > MEMORY_LIMIT:
                raise ChildDied(f"allocated more than {MEMORY_LIMIT >> 20} MB")

    def _check_limits(self) -> None:
        self.check_memory()
        if os.fstat(self._log.fileno()).st_size > _MAX_LOG_BYTES:
            raise ChildDied("flooded standard error")
        limit = HANG_SECONDS if self.ready else processes.LOAD_SECONDS
        if time.monotonic() - self._last_progress > limit:
            raise ChildDied(f"no answer after {limit:.0f} s")

    def kill(self) -> None:
        """End the child, but leave its journal open for reading."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def close(self) -> None:
        self.kill()
        self._resources.close()
