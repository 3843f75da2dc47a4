"""What a server's folder in `libraries/` describes: the HTTP request for each operation, as data.

The host sends these requests (`adapter.py`), and a repro prints them as curl commands (`repro.py`).
"""

from typing import Any, NamedTuple

from tokfuzz.backends.ecosystems.server.http import Server, ServerError


class Request(NamedTuple):
    path: str
    body: dict[str, Any]
    answer: str = "tokens"
    """The field of the reply that holds the result. A dot leads into a nested object."""
    answer_type: type = list
    may_refuse: bool = False
    """The server may validate more strictly than the model's own code, so a refusal means "unsupported"."""
    optional: bool = False
    """Once the server has said that it does not serve this path, no more requests are spent on it."""
    then: "tuple[str, Request] | None" = None
    """A second request that gives the result, and the field of its body that takes the first answer."""


class ServerApi:
    """The base of the class `Api` in a server's `adapter.py`.

    A subclass has a method for each operation that the server offers. The method takes the arguments that
    `libraries/__init__.py` lists, and returns a `Request` or raises NotImplementedError. It sends nothing.
    """

    probe: Request
    """A request that any working server answers."""
    version_at: tuple[str, str] | None = None
    """The path to GET, and the field of its reply that holds the server's version."""
    default_model: str | None = None
    """Sent as `model` if the user names none. With None, the field is left out."""
    counts_only = False

    def __init__(self, tokenizer: dict[str, Any]) -> None:
        self.tokenizer = tokenizer

    def connect(self, server: Server) -> None:
        """Runs once, when the host loads. Raises ConnectionError if the server cannot be used."""
        try:
            server.post(self.probe.path, self.probe.body, self.probe.answer, self.probe.answer_type)
        except (ServerError, NotImplementedError, ChildProcessError) as error:
            raise ConnectionError(f"{server.url} cannot tokenize: {error}") from None
