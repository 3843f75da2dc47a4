"""The adapter that a host loads for any server. It sends the requests that the server's `Api` describes."""

import importlib
from collections.abc import Callable
from functools import wraps
from typing import Any

from tokfuzz.backends.ecosystems.server.api import Request, ServerApi
from tokfuzz.backends.ecosystems.server.http import NotServed, Refused, Server
from tokfuzz.model.operations import OPERATIONS


def load_api(tokenizer: dict[str, Any], options: dict[str, Any]) -> ServerApi:
    api: type[ServerApi] = importlib.import_module(f"tokfuzz.backends.{options['api']}").Api
    return api(tokenizer)


class ServerAdapter:
    thread_safe = False
    is_server = True

    def __init__(self, tokenizer: dict[str, Any], options: dict[str, Any]) -> None:
        api = load_api(tokenizer, options)
        self._server = Server({"model": api.default_model} | options, api.probe.path, api.probe.body)
        self._unserved_paths: set[str] = set()
        api.connect(self._server)
        self.version = self._server.version(*api.version_at) if api.version_at else ""
        self.counts_only = api.counts_only
        for op in OPERATIONS:
            if describe := getattr(api, op, None):
                setattr(self, op, self._sender(describe))
        if not tokenizer["chat_template"] and tokenizer["family"] != "kimi_k3":
            self.chat = None

    def cpu_time_ns(self) -> int:
        raise NotImplementedError("a server's CPU time")

    def _sender(self, describe: Callable[..., Request]) -> Callable[..., Any]:
        # `wraps` keeps the signature, from which the host learns whether `encode` takes add_special_tokens.
        return wraps(describe)(lambda *arguments, **options: self._send(describe(*arguments, **options)))

    def _send(self, request: Request) -> Any:
        if request.optional and request.path in self._unserved_paths:
            raise NotServed(f"{request.path} is not served")
        field, _, inner_field = request.answer.partition(".")
        field_type = dict if inner_field else request.answer_type
        try:
            answer = self._server.post(request.path, request.body, field, field_type)
        except NotServed:
            self._unserved_paths.add(request.path)
            raise
        except Refused as error:
            if request.may_refuse:
                raise NotImplementedError(f"the server refused the request ({error})") from None
            raise
        if inner_field and type(answer := answer.get(inner_field)) is not request.answer_type:
            raise ConnectionError(f"{self._server.url} does not report {request.answer}")
        if request.then is None:
            return answer
        name, second = request.then
        return self._send(second._replace(body={name: answer, **second.body}))


load = ServerAdapter
