"""The connection to a Dask scheduler. It runs in its own thread, so that no Dask call can hold up a campaign."""

import asyncio
import logging
import queue
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tokfuzz.errors import TokfuzzError
from tokfuzz.user_files import read_json

CONNECT_SECONDS = 5.0
SILENCE_SECONDS = 60.0
"""A scheduler that has not answered for this long is given up."""
_POLL_SECONDS = 0.25
_CLOSE_SECONDS = 5.0
_LOGGERS = ("distributed", "distributed.client", "distributed.gc", "tornado.application")
"""These loggers are silenced. They print tracebacks for problems that the campaign reports in one line."""

ThreadCounts = dict[str, int]
"""The number of threads of each Dask worker, by address."""


class WorkerReply(NamedTuple):
    key: str
    """The key of the tokfuzz worker that answers."""
    body: bytes | str
    """A pickled result, or a message that says why there is no result."""


class DaskConnection:
    def __init__(self, address: str, campaign: str, assignment: bytes) -> None:
        try:
            import distributed
        except ImportError:
            raise TokfuzzError(
                "--scheduler needs Dask; install it with the extra: tokfuzz[cluster]"
            ) from None
        self.address = _scheduler_address(address)
        self._campaign = campaign
        self._remote = _remote_entry(metadata.version("tokfuzz"))
        self._inbox: queue.SimpleQueue[WorkerReply | ThreadCounts | TokfuzzError] = queue.SimpleQueue()
        self._set_ups: dict[str, Any] = {}
        """Each worker's first task. A worker ends once Dask drops that task, as it does if this process is killed."""
        self._waits: dict[str, asyncio.Task[None]] = {}
        self._log_levels = {logger: logger.level for logger in map(logging.getLogger, _LOGGERS)}
        for logger in self._log_levels:
            logger.setLevel(logging.CRITICAL + 1)
        self._client: Any = None
        self._loop = asyncio.new_event_loop()
        # When a wait is cancelled, Dask leaves its own tasks running, and asyncio would print their tracebacks.
        self._loop.set_exception_handler(lambda _loop, _context: None)
        self._thread = threading.Thread(target=self._loop.run_forever, name="tokfuzz-dask", daemon=True)
        self._thread.start()
        try:
            # Dask warns of the assignment's size, and of differing packages that tokfuzz does not use.
            with warnings.catch_warnings(action="ignore"):
                asyncio.run_coroutine_threadsafe(self._connect(distributed, assignment), self._loop).result()
        except Exception as error:
            self.close(())
            raise TokfuzzError(_connection_problem(self.address, error)) from error

    def send(self, address: str, key: str, turn: int, body: bytes) -> None:
        def start() -> None:
            self._waits[key] = self._loop.create_task(self._run(address, key, turn, body))

        self._loop.call_soon_threadsafe(start)

    def release(self, key: str) -> None:
        """Cancel the worker's unit of work, if it has one, and let the worker end."""

        def drop() -> None:
            if (set_up := self._set_ups.pop(key, None)) is not None:
                set_up.release()
            if wait := self._waits.pop(key, None):
                wait.cancel()

        self._loop.call_soon_threadsafe(drop)

    def receive(self, timeout: float) -> list[WorkerReply | ThreadCounts]:
        messages: list[WorkerReply | ThreadCounts] = []
        with suppress(queue.Empty):
            while True:
                message = self._inbox.get(timeout=0 if messages else timeout)
                if isinstance(message, TokfuzzError):
                    raise message
                messages.append(message)
        return messages

    def close(self, addresses: Sequence[str]) -> None:
        """End the campaign's worker processes on these Dask workers, and leave the cluster running."""
        with suppress(Exception):
            asyncio.run_coroutine_threadsafe(self._leave(addresses), self._loop).result(3 * _CLOSE_SECONDS)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join(_CLOSE_SECONDS)
        if not self._thread.is_alive():
            self._loop.close()
        for logger, level in self._log_levels.items():
            logger.setLevel(level)

    async def _connect(self, distributed: Any, assignment: bytes) -> None:
        self._client = distributed.Client(
            self.address, asynchronous=True, set_as_default=False, timeout=CONNECT_SECONDS, name="tokfuzz"
        )
        await asyncio.wait_for(self._client, 2 * CONNECT_SECONDS)
        # The assignment is sent as a task, since scattered data is lost with the Dask workers that hold it.
        self._assignment = self._client.submit(bytes, assignment, key=f"{self._campaign}-assignment")
        self._watcher = self._loop.create_task(self._watch())

    async def _watch(self) -> None:
        heard = time.monotonic()
        while self._client.status == "running" and time.monotonic() - heard < SILENCE_SECONDS:
            with suppress(Exception):
                self._inbox.put(await asyncio.wait_for(self._client.nthreads(), CONNECT_SECONDS))
                heard = time.monotonic()
            await asyncio.sleep(_POLL_SECONDS)
        self._inbox.put(
            TokfuzzError(f"lost the Dask scheduler at {self.address}; the same command resumes the campaign")
        )

    async def _run(self, address: str, key: str, turn: int, body: bytes) -> None:
        """Run a unit on the Dask worker at `address`. If that dies, the task waits until `release` cancels it."""
        task, future = f"{key}-{turn}", None
        arguments = ("serve", key, turn, body) if turn else ("set_up", key, task, body, self._assignment)
        try:
            future = self._client.submit(self._remote, *arguments, key=task, workers=[address])
            if not turn:
                self._set_ups[key] = future
            self._inbox.put(WorkerReply(key, await future))
        except asyncio.CancelledError:
            if future is not None:
                future.release()
            self._inbox.put(WorkerReply(key, "its task was cancelled"))
        except Exception as error:
            if self._client.status == "running":  # Otherwise `_watch` reports the lost scheduler.
                self._inbox.put(WorkerReply(key, f"Dask could not run the task: {error!r}"))

    async def _leave(self, addresses: Sequence[str]) -> None:
        if addresses and self._client.status == "running":
            with suppress(Exception):
                ending = self._client.run(
                    self._remote, "end_campaign", self._campaign, workers=addresses, on_error="ignore"
                )
                await asyncio.wait_for(ending, _CLOSE_SECONDS)
        with suppress(Exception):
            await asyncio.wait_for(self._client.close(), _CLOSE_SECONDS)
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)


def _remote_entry(version: str) -> Callable[..., Any]:
    """The function that Dask runs. A nested function is pickled as code, so it loads even without tokfuzz."""

    def tokfuzz(function: str, *arguments: Any) -> Any:
        import importlib
        import importlib.metadata
        import sys

        name = "tokfuzz.campaign.pools.dask_relay"
        if function == "set_up":
            try:
                theirs = f"version {importlib.metadata.version('tokfuzz')}"
            except ImportError:
                theirs = "not installed"
            if theirs != f"version {version}":
                return f"the campaign has tokfuzz {version}, and on the Dask worker it is {theirs}"
            return importlib.import_module(name).set_up(*arguments)
        return getattr(sys.modules[name], function)(*arguments) if name in sys.modules else "it has restarted"

    return tokfuzz


def _scheduler_address(given: str) -> str:
    """`given` is an address, or the file that `dask scheduler --scheduler-file` writes."""
    address = given.strip()
    if address.endswith(".json"):
        document = read_json(Path(address))
        address = str(document.get("address", "")) if isinstance(document, dict) else ""
    with suppress(ValueError):
        parts = urlsplit(address if "://" in address else f"//{address}")
        if parts.hostname and parts.port and not parts.path.strip("/"):
            return address.rstrip("/")
    raise TokfuzzError(
        f"--scheduler {given!r} gives no address; write tcp://HOST:PORT or tls://HOST:PORT, "
        "or name Dask's scheduler file (.json)"
    )


def _connection_problem(address: str, error: BaseException) -> str:
    while error.__cause__ is not None and not isinstance(error.__cause__, asyncio.CancelledError):
        error = error.__cause__
    if isinstance(error, TimeoutError):
        reason = "it does not answer"
    elif "ssl_context" in str(error):
        reason = "no certificate is configured"
    else:
        reason = str(error).partition("\n")[0].rpartition(">: ")[2][:200] or type(error).__name__
    hint = "Is it running, and does it expect tls://?"
    if address.startswith("tls://"):
        hint = "Is it running, and is distributed.comm.tls set in Dask's configuration?"
    return f"cannot connect to a Dask scheduler at {address} ({reason}). {hint}"
