"""The adapter that a host loads for any server. It sends the requests that the server's `Api` describes."""

import importlib
import re
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from typing import Any

from tokfuzz.backends.ecosystems.server.ahead import Answers, outcomes_of_a_death, send_together
from tokfuzz.backends.ecosystems.server.api import Request, ServerApi
from tokfuzz.backends.ecosystems.server.http import NotServed, Refused, Server, ServerError
from tokfuzz.model.case import Call
from tokfuzz.model.operations import OPERATIONS

_NOT_SENT = object()


def load_api(tokenizer: dict[str, Any], options: dict[str, Any]) -> ServerApi:
    api: type[ServerApi] = importlib.import_module(f"tokfuzz.backends.{options['api']}").Api
    return api(tokenizer)


def _listed_operations(api: ServerApi) -> list[str]:
    listed = []
    for op, operation in OPERATIONS.items():
        with suppress(NotImplementedError):
            listed += [op] if api.request_for(Call(op, operation.payload_type.trivial)).in_list else []
    return listed


class ServerAdapter:
    thread_safe = False
    is_server = True

    def __init__(self, tokenizer: dict[str, Any], options: dict[str, Any]) -> None:
        self._api = api = load_api(tokenizer, options)
        self._server = Server({"model": api.default_model} | options, api.probe.path, api.probe.body)
        self._unserved_paths: set[str] = set()
        self._takes_new_name = False
        self._sent_ahead: deque[tuple[Request, Any]] = deque()
        api.connect(self._server)
        self._server.probe = (api.probe.path, api.probe.body)
        self.version = api.version or (self._server.version(*api.version_at) if api.version_at else "")
        self.counts_only = api.counts_only
        concurrency = options.get("concurrency", api.concurrency)
        self.sends_ahead = concurrency > 1
        # Under a rate, further connections would only queue for their turns, and overrun a batch's time.
        self._connections = 1 if "rate" in options and "concurrency" not in options else concurrency
        for op in OPERATIONS:
            if describe := getattr(api, op, None):
                setattr(self, op, self._sender(describe))
        if not tokenizer["chat_template"] and tokenizer["family"] != "kimi_k3":
            self.chat = None
        self.listed = _listed_operations(api) if self.sends_ahead and "rate" not in options else []
        """The operations whose calls cost little in bulk, because they share requests."""

    def cpu_time_ns(self) -> int:
        raise NotImplementedError("a server's CPU time")

    def send_ahead(self, calls: Sequence[tuple[str, Any, Any]], deadline: float) -> int:
        """Sends calls that do not depend on each other, and keeps the answers for when the host makes those calls.

        Returns how many of the first calls the host must make, so that no crash is left unreported.
        """
        described: dict[int, Request] = {}
        for position, call in enumerate(calls):
            with suppress(NotImplementedError):
                described[position] = self._api.request_for(Call(*call))
        positions, requests = list(described), list(described.values())
        self._sent_ahead.clear()
        answers, dropped = self._send_together(requests, deadline)
        self._sent_ahead.extend((request, answers.get(i, _NOT_SENT)) for i, request in enumerate(requests))
        missing = next((i for i in range(len(requests)) if i not in answers), None)
        if dropped:
            return positions[dropped[-1]] + 1
        return len(calls) if missing is None else positions[missing]

    def _send_together(self, requests: Sequence[Request], deadline: float) -> tuple[Answers, list[int]]:
        answers, dropped = send_together(requests, self._server, self._ask, self._connections, deadline)
        if dropped and not self._server.answers():
            answers |= outcomes_of_a_death(dropped)
        return answers, dropped

    def drop_answers(self) -> None:
        """Forgets what was sent ahead, so that an answer never serves a later batch."""
        self._sent_ahead.clear()

    def _sender(self, describe: Callable[..., Request]) -> Callable[..., Any]:
        # `wraps` keeps the signature, from which the host learns which options the method takes.
        return wraps(describe)(lambda *arguments, **options: self._send(describe(*arguments, **options)))

    def _send(self, request: Request) -> Any:
        """Every call's answer or exception comes from here, whether or not its request was sent ahead."""
        answer = _NOT_SENT
        if self._sent_ahead and self._sent_ahead[0][0] == request:
            _, answer = self._sent_ahead.popleft()
        if isinstance(answer, Exception):
            raise answer
        return self._ask(request) if answer is _NOT_SENT else answer

    def _ask(self, request: Request) -> Any:
        if request.renamed and self._takes_new_name:
            request = request.with_new_name()
        if request.optional and request.path in self._unserved_paths:
            raise NotServed(f"{request.path} is not served")
        try:
            if request.stream is not None:
                return self._pieces(request)
            answer = self._server.post(request.path, request.body, request.answer, request.answer_type)
        except NotServed:
            self._unserved_paths.add(request.path)
            raise
        except ServerError as error:
            refused = isinstance(error, Refused)
            if refused and request.renamed and request.renamed[1] in str(error):
                self._takes_new_name = True
                self._server.probe = (self._api.probe.path, self._api.probe.with_new_name().body)
                return self._ask(request)
            if (refused and request.may_refuse) or (
                request.declines and re.search(request.declines, str(error))
            ):
                raise NotImplementedError(f"the server refused the request ({error})") from None
            raise
        if request.then is None:
            return answer
        name, second = request.then
        return self._ask(second._replace(body={name: answer, **second.body}))

    def _pieces(self, request: Request) -> list[Any]:
        assert request.stream is not None
        name, state, pieces = request.stream.state, None, []
        for chunk in request.stream.chunks:
            reply = self._server.reply(request.path, {name: state} | request.body | chunk)
            pieces.append(self._server.field(reply, request.answer, request.answer_type))
            state = self._server.field(reply, name, dict)
        return pieces


load = ServerAdapter
