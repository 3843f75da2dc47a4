"""Runs a server's program as a child of its host, on loopback.

The child stays in the host's process group, so whatever ends the host ends the server too.
"""

import ipaddress
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tokfuzz import processes

_START_SECONDS = processes.LOAD_SECONDS - 15
"""The host must report a server that never answers before the client gives up on the host."""
_POLL_SECONDS = 0.02
_MOST_PORT_CLASHES = 3
_PORT_TAKEN = re.compile(r"address (already )?in use|AddrInUse|couldn't bind", re.I)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Servers read settings, keys, proxies and the addresses of trace collectors from the environment.
_INHERITED = ("PATH", "HOME", "TMPDIR", "LANG", "LC_ALL", "LD_LIBRARY_PATH", *processes.CHILD_ENVIRONMENT)
_OFFLINE = {"DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1", "NO_COLOR": "1"}


def fill_in(arguments: Sequence[str], values: Mapping[str, object]) -> list[str]:
    """Replaces each argument that is a placeholder, such as `{port}`."""
    named = {f"{{{name}}}": str(value) for name, value in values.items()}
    return [named.get(argument, argument) for argument in arguments]


def server_environment(own: Mapping[str, str]) -> dict[str, str]:
    return _OFFLINE | dict(own)


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


class ServerProgram:
    """The server writes to the host's log, which the client empties before each batch."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], gives_up: str | None) -> None:
        self._command, self._gives_up = command, gives_up
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self._environment = inherited | server_environment(environment)
        self._process: subprocess.Popen[bytes] | None = None
        self.url = ""

    def start(self, is_ready: Callable[[str], bool]) -> None:
        """Waits until `is_ready` accepts the server's URL. Raises ConnectionError if it never does."""
        for clashes in range(1, _MOST_PORT_CLASHES + 1):
            self.stop()
            self._forget_log()
            # Another process may take a free port before the server binds it.
            port, second_port = _free_ports(2)
            self.url = f"http://127.0.0.1:{port}"
            self._launch(fill_in(self._command, {"port": port, "second_port": second_port}))
            if (problem := self._wait_until_ready(port, is_ready)) is None:
                self._forget_log()
                return
            self.stop()
            if clashes == _MOST_PORT_CLASHES or not _PORT_TAKEN.search(self._said()):
                raise ConnectionError(f"{Path(self._command[0]).name} {problem}")

    def _launch(self, command: list[str]) -> None:
        try:
            self._process = subprocess.Popen(command, env=self._environment, stdin=subprocess.DEVNULL)
        except OSError as error:
            raise ConnectionError(f"cannot start {command[0]}: {error.strerror}") from None

    def _wait_until_ready(self, port: int, is_ready: Callable[[str], bool]) -> str | None:
        """What went wrong, or None."""
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            if death := self.death(_POLL_SECONDS):
                return f"ended while it started: {death}"
            if self._gives_up and (line := re.search(f"(?:{self._gives_up}).*", self._said())):
                return f"cannot load the tokenizer: {line[0][:300]}"
            # Nothing is sent until the port is known to be this server's, and not some other program's.
            is_up = ("127.0.0.1", port) in self._listeners() and is_ready(self.url)
            for address, _ in self._listeners():
                if not ipaddress.ip_address(address).is_loopback:
                    return f"was stopped, because it listened on {address}, which others can reach"
            if is_up:
                return None
        return (
            f"did not answer within {_START_SECONDS} s of its start: {self.last_words() or 'it said nothing'}"
        )

    def _family(self) -> list[psutil.Process]:
        if self._process is None or self._process.returncode is not None:
            return []
        try:
            server = psutil.Process(self._process.pid)
            return [server, *server.children(recursive=True)]
        except psutil.Error:
            return []

    def _listeners(self) -> list[tuple[str, int]]:
        listeners: list[tuple[str, int]] = []
        for process in self._family():
            with suppress(psutil.Error):
                connections = process.net_connections("tcp")
                listeners += [
                    one.laddr for one in connections if one.status == psutil.CONN_LISTEN and one.laddr
                ]
        return listeners

    def cpu_time_ns(self) -> int:
        assert self._process
        return processes.cpu_time_ns(self._process.pid)

    def cpu_seconds(self) -> float:
        """Coarser than `cpu_time_ns`, but it counts the server's children, and works on every system."""
        seconds = 0.0
        for process in self._family():
            with suppress(psutil.Error):
                seconds += sum(process.cpu_times()[:2])
        return seconds

    def death(self, patience: float) -> str | None:
        """How the server ended, with its last words, or None if it still runs after `patience` seconds."""
        assert self._process
        try:
            return _COLOUR.sub("", processes.describe_exit(self._process.wait(patience), sys.stderr.buffer))
        except subprocess.TimeoutExpired:
            return None

    def last_words(self) -> str:
        return _COLOUR.sub("", processes.last_words(sys.stderr.buffer))

    def stop(self) -> None:
        for process in self._family():
            with suppress(psutil.Error):
                process.kill()
        if self._process is not None:
            self._process.wait()

    def _said(self) -> str:
        return _COLOUR.sub("", processes.log_tail(sys.stderr.buffer))

    def _forget_log(self) -> None:
        """What a server says while it starts must not pass for its last words."""
        os.ftruncate(sys.stderr.fileno(), 0)
