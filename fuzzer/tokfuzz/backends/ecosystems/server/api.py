"""What a server's folder in `libraries/` describes: the HTTP request for each operation, as data.

The host sends these requests (`adapter.py`), and a repro prints them as curl commands (`repro.py`).
"""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from tokfuzz.backends.ecosystems.server.http import Server, ServerError
from tokfuzz.model.case import Call


class Stream(NamedTuple):
    """Turns a request into one request for each chunk. Their answers are the pieces of the result."""

    chunks: Sequence[dict[str, Any]]
    """The fields that each request adds to the body."""
    state: str
    """The last field of each reply, which the next request sends back. The first request sends null."""


class Request(NamedTuple):
    path: str
    body: dict[str, Any]
    answer: str = "tokens"
    """The field of the reply that holds the result. A dot leads into a nested object or list: `0.token_ids`."""
    answer_type: type = list
    may_refuse: bool = False
    """The server may validate more strictly than the model's own code, so a refusal means "unsupported"."""
    optional: bool = False
    """Once the server has said that it does not serve this path, no more requests are spent on it."""
    then: "tuple[str, Request] | None" = None
    """A second request that gives the result, and the field of its body that takes the first answer."""
    declines: str | None = None
    """A pattern for the refusals that the server makes by design, even with status 500. They mean "unsupported"."""
    in_list: tuple[str, str] | None = None
    """The body's field that may hold a list of prompts, and each one's answer, with `*` for its index."""
    stream: Stream | None = None
    renamed: tuple[str, str] | None = None
    """A field of the body, and the name that it gets once the server has asked for that name in a refusal."""

    def with_new_name(self) -> "Request":
        old, new = self.renamed or ("", "")
        return self._replace(body={new if k == old else k: v for k, v in self.body.items()}, renamed=None)


class ServerApi:
    """The base of the class `Api` in a server's `adapter.py`.

    A subclass has a method for each operation that the server offers. The method takes the arguments that
    `libraries/__init__.py` lists, and returns a `Request` or raises NotImplementedError. It sends nothing.
    """

    probe: Request
    """A request that any working server answers."""
    version_at: tuple[str, str] | None = None
    """The path to GET, and the field of its reply that holds the server's version."""
    version = ""
    """If `connect` sets this, it takes the place of `version_at`."""
    concurrency = 1
    """How many requests a host has under way at most. With 1, it sends no lists either."""
    default_model: str | None = None
    """Sent as `model` if the user names none. With None, the field is left out."""
    counts_only = False

    def __init__(self, tokenizer: dict[str, Any]) -> None:
        self.tokenizer = tokenizer

    def connect(self, server: Server) -> None:
        """Runs once, when the host loads. Raises ConnectionError if the server cannot be used.

        A subclass may find out here what the server offers, and change `probe` or set an operation to None.
        """
        try:
            server.post(self.probe.path, self.probe.body, self.probe.answer, self.probe.answer_type)
        except (ServerError, NotImplementedError, ChildProcessError) as error:
            raise ConnectionError(f"{server.url} cannot tokenize: {error}") from None

    def recall(self, version: str) -> None:
        """A repro is written without a connection. This restores what `connect` found, from the `version` it set."""

    def request_for(self, call: Call) -> Request:
        """The request that a host sends for the call. Raises NotImplementedError if it sends none."""
        describe = getattr(self, call.op, None)
        if describe is None:
            raise NotImplementedError(call.op)
        options, taken = {**call.operation.defaults, **call.options}, _parameters(describe)
        for name in ("add_special_tokens", *call.operation.rare_options):
            if name not in taken and options.pop(name, None):
                raise NotImplementedError(name)
        request: Request = describe(call.payload, **options)
        return request


@cache
def _parameters(method: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(method).parameters)
