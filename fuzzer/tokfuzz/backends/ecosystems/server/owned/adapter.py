"""The adapter that a host loads for a server of its own. It starts the server, and reports the server's death."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from tokfuzz.backends.call_clock import CallClock
from tokfuzz.backends.ecosystems.server.adapter import ServerAdapter, load_api
from tokfuzz.backends.ecosystems.server.ahead import Answers, send_together
from tokfuzz.backends.ecosystems.server.api import Request
from tokfuzz.backends.ecosystems.server.http import Server, ServerError
from tokfuzz.backends.ecosystems.server.owned.model_files import with_model_files
from tokfuzz.backends.ecosystems.server.owned.program import ServerProgram
from tokfuzz.model.case import Call

_STUCK_SECONDS = 5.0
"""How long requests that were sent together may go without any reply."""
_WATCH_SECONDS = 0.1
_EXIT_SECONDS = 0.3
"""A process closes its connections a moment before its exit can be seen."""


class _LastSuspect(NamedTuple):
    """Takes the place of the answer to the last request that was under way when the server died or hung."""

    failure: OSError
    restarted_at: float


class OwnedServer(ServerAdapter):
    forkable = False

    def __init__(self, tokenizer: dict[str, Any], options: dict[str, Any]) -> None:
        api = load_api(tokenizer, options)
        self._first_probe, self._model = api.probe, api.default_model
        command = with_model_files(options["command"], tokenizer)
        self._program = ServerProgram(command, options["environment"], options["gives_up"])
        self._program.start(self._is_ready)
        self.has_ended = False
        # The client times each call by the server's CPU time, so HTTP needs no limit. The one retry tells a
        # request that always loses its connection from a connection that the server closed for being idle.
        super().__init__(tokenizer, options | {"url": self.url, "timeout": None, "retries": 1})
        self.version = options["version"] or self.version

    @property
    def url(self) -> str:
        return self._program.url

    def cpu_time_ns(self) -> int:
        return self._program.cpu_time_ns()

    def _is_ready(self, url: str) -> bool:
        probe = self._first_probe
        server = Server({"url": url, "model": self._model, "retries": 0}, probe.path, probe.body)
        try:
            server.reply(probe.path, probe.body)
        except (ConnectionError, ChildProcessError):
            return False
        except (ServerError, NotImplementedError):
            pass  # Waiting would not mend this, and `connect` says what is wrong.
        return True

    def _send(self, request: Request) -> Any:
        try:
            answer = super()._send(request)
            return self._ask_last_suspect(request, answer) if isinstance(answer, _LastSuspect) else answer
        except (ChildProcessError, ConnectionError) as error:
            if death := self._program.death(_EXIT_SECONDS):
                self.has_ended = True
                raise ChildProcessError(death) from None
            if isinstance(error, ChildProcessError) and (said := self._program.last_words()):
                raise ChildProcessError(f"{error}: {said}") from None
            raise

    def _send_together(self, requests: Sequence[Request], deadline: float) -> tuple[Answers, list[int]]:
        """If the server dies or hangs, it is started again, and the host sends each suspect alone."""
        with self._ended_if_stuck() as hangs:
            answers, dropped = send_together(requests, self._server, self._ask, self._connections, deadline)
        suspects = sorted([*dropped, *(i for i in answers if isinstance(answers[i], ConnectionError))])
        # A death that cost no request its answer is left for the next request to meet and report.
        death = self._program.death(_EXIT_SECONDS) if suspects else None
        if death is None:
            return answers, dropped
        self._program.start(self._is_ready)
        self._server.url = self.url
        for index in suspects:
            answers.pop(index, None)
        failure = TimeoutError(hangs[0]) if hangs else ChildProcessError(death)
        answers[suspects[-1]] = _LastSuspect(failure, time.monotonic())
        return answers, suspects

    def _ask_last_suspect(self, request: Request, suspect: _LastSuspect) -> Any:
        """If the server survives this one too, no request alone was the cause. The failure must not be lost."""
        with suppress(ServerError, NotImplementedError):
            self._ask(request)
        are_slow = time.monotonic() - suspect.restarted_at > _STUCK_SECONDS / 4
        if isinstance(suspect.failure, TimeoutError) and are_slow:
            return self._ask(request)  # Together, these requests may just have needed that long.
        raise suspect.failure

    @contextmanager
    def _ended_if_stuck(self) -> Iterator[list[str]]:
        """Ends the server if it stops replying, and then notes why. The client cannot time such requests."""
        done, hangs = threading.Event(), list[str]()

        def watch() -> None:
            clock, replies = None, 0
            while not hangs and not done.wait(_WATCH_SECONDS):
                cpu = self._program.cpu_seconds()
                if clock is None or replies != self._server.replies:
                    clock, replies = CallClock(_STUCK_SECONDS, cpu, 0), self._server.replies
                elif failure := clock.failure(cpu, 0, Call("encode", "")):
                    hangs.append(f"{failure.message}, with several requests under way")
                    self._program.stop()

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield hangs
        finally:
            done.set()
            watcher.join()


load = OwnedServer
