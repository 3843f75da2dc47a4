"""Sends requests to one server, and tells the server's own errors from outages, which are no findings."""

import json
import mmap
import os
import re
import ssl
import threading
import time
from typing import Any, NamedTuple

import httpx

from tokfuzz.backends.ecosystems.server.allowance import Allowance

_TIMEOUT_SECONDS = 30.0
_RETRIES = 2
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 10.0
_TOO_LONG = re.compile(
    r"too (long|large)|longer than|maximum (context|model|allowed)|context (length|size)|length limit", re.I
)
_STOPPED = "the server stopped answering"
# These mean that the connection ended during a request, as happens when the server's process dies.
_DROPPED = (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError)
_NO_MODEL = re.compile(r"tokenizer_not_found|model_not_found|model .* does not exist", re.I)


class ServerError(Exception):
    """The server failed on this input, although it answers other requests."""


class Refused(ServerError):
    """The server called the request invalid."""


class NotServed(NotImplementedError):
    """The server has no such route."""


class Reply(NamedTuple):
    """A successful reply."""

    path: str
    document: Any
    response: httpx.Response

    def at(self, place: str) -> Any:
        """The value that a row of keys and indexes such as `choices.0.text` leads to, or None."""
        value = self.document
        for step in place.split("."):
            if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
                value = value[int(step)]
            else:
                value = value.get(step) if isinstance(value, dict) else None
        return value


class Server:
    """The probe is a request that any working server answers. It shows whether the server is still up."""

    def __init__(self, options: dict[str, Any], probe_path: str, probe_body: dict[str, Any]) -> None:
        self.url: str = options["url"]
        self.model: str | None = options.get("model")
        self.probe = (probe_path, probe_body)
        self._timeout = options.get("timeout", _TIMEOUT_SECONDS)
        self._retries = options.get("retries", _RETRIES)
        self._allowance = Allowance(self.url, options.get("rate"), options.get("max_requests"))
        self._key = os.environ.get("TOKFUZZ_API_KEY", "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise ConnectionError("TOKFUZZ_API_KEY holds characters that an HTTP header cannot")
        self._verify = ssl.create_default_context() if self.url.lower().startswith("https") else False
        self._client: httpx.Client | None = None
        self._client_pid = 0
        self._connecting = threading.Lock()
        self.replies = 0
        # Forks share this flag, so that a new instance does not blame its first request for an earlier crash.
        self._stopped = mmap.mmap(-1, 1)
        self._fields_seen: set[tuple[str, str]] = set()

    def get(self, path: str) -> dict[str, Any]:
        """The JSON object at that path, or an empty one if the server does not show it."""
        try:
            response = self._send("GET", path)
        except httpx.HTTPError as error:
            raise ConnectionError(self._no_answer(error)) from None
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise ConnectionError(self._unauthorized(response))
        document = _document(response)
        return document if response.is_success and isinstance(document, dict) else {}

    def version(self, path: str, field: str) -> str:
        try:
            return self._without_key(str(self.get(path).get(field) or ""))[:60]
        except ConnectionError:
            return ""

    def post(self, path: str, body: dict[str, Any], field: str, kind: type) -> Any:
        """Sends the body, and returns the reply's `field`, which must be of type `kind`."""
        return self.field(self.reply(path, body), field, kind)

    def field(self, reply: Reply, field: str, kind: type) -> Any:
        value = reply.at(field)
        if isinstance(value, kind):
            self._fields_seen.add((reply.path, field))
            return value
        if (reply.path, field) in self._fields_seen:
            raise ServerError(f'the reply has no "{field}": {self._without_key(reply.response.text)[:300]}')
        raise ConnectionError(
            f'the reply from {self.url}{reply.path} has no "{field}"; is it another server?'
        )

    def reply(self, path: str, body: dict[str, Any]) -> Reply:
        """Sends the body. Unless the server accepts it, this raises the exception that says who is to blame."""
        response = self._post_with_retries(path, self._encoded(body))
        status = response.status_code
        if response.is_success:
            return Reply(path, _document(response), response)
        said = f"HTTP {status}: {self._without_key(response.text)[:300]}"
        if status in (401, 403):
            raise ConnectionError(self._unauthorized(response))
        if response.is_redirect:
            raise ConnectionError(
                f"{self.url} redirects (HTTP {status}); tokfuzz sends only to the URL given"
            )
        if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(response.text)):
            raise NotImplementedError(f"over the server's size limit ({said})")
        if status == 404 and self.model and _NO_MODEL.search(response.text):
            raise ConnectionError(f"{self.url} serves no model {self.model!r}; check model= ({said})")
        if status in (404, 405, 501):
            raise NotServed(f"{path} is not served ({said})")
        if status in (400, 422) and not _NO_MODEL.search(response.text):
            raise Refused(said)
        # A server that fails on the probe too is down, and the input is not to blame.
        if status == 500 and self._post_with_retries(self.probe[0], self._encoded(self.probe[1])).is_success:
            raise ServerError(said)
        raise ConnectionError(f"{self.url} is unavailable ({said})")

    def _encoded(self, body: dict[str, Any]) -> bytes:
        if self.model is not None:
            body = {"model": self.model, **body}
        try:
            return json.dumps(body, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise NotImplementedError("a lone surrogate") from None

    def _post_with_retries(self, path: str, content: bytes) -> httpx.Response:
        """A reply with status 500 is returned only if two attempts in a row got it, whatever `retries` is.

        Raises ChildProcessError if the server dropped this request, and then stopped or dropped it again.
        """
        if self._stopped[0] and not self.answers():
            raise ConnectionError(_STOPPED)
        attempt, had_500, dropped = 0, False, 0
        while True:
            self._allowance.take()
            pause = _FIRST_PAUSE_SECONDS * 2**attempt
            try:
                response = self._send("POST", path, content)
            except httpx.HTTPError as error:
                problem, had_500 = self._no_answer(error), False
                gone = self.replies > 0 and isinstance(error, (*_DROPPED, httpx.ConnectError))
                dropped += isinstance(error, _DROPPED)
            else:
                gone = False
                status = response.status_code
                if status not in (408, 429, 500, 502, 503, 504) or (status == 500 and had_500):
                    return response
                if had_500 := status == 500:
                    continue
                problem = (
                    f"{self.url} is unavailable (HTTP {status}: {self._without_key(response.text)[:200]})"
                )
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause = min(float(asked), _LONGEST_PAUSE_SECONDS)
            if attempt == self._retries:
                raise self._crash_or_outage(problem, dropped) if gone else ConnectionError(problem)
            attempt += 1
            time.sleep(pause)

    def _crash_or_outage(self, problem: str, dropped: int) -> OSError:
        """A request counts as a crash only if the server dropped the connection while working on it."""
        if not self.answers():
            if dropped:
                return ChildProcessError(f"{_STOPPED} while it worked on this request")
            return ConnectionError(f"{_STOPPED} ({problem})")
        if dropped > 1:
            return ChildProcessError("the server drops the connection on this request, and answers others")
        return ConnectionError(problem)

    def answers(self) -> bool:
        """Whether the probe gets any reply."""
        self._allowance.take()
        try:
            self._send("POST", self.probe[0], self._encoded(self.probe[1]))
        except httpx.HTTPError:
            self._stopped[0] = True
        else:
            self._stopped[0] = False
        return not self._stopped[0]

    def _send(self, method: str, path: str, content: bytes | None = None) -> httpx.Response:
        with self._connecting:
            client = self._connected()
        response = client.request(method, self.url + path, content=content)
        self.replies += 1
        return response

    def _connected(self) -> httpx.Client:
        if self._client is None or self._client_pid != os.getpid():  # a fork must not share connections
            headers = {"Content-Type": "application/json", "User-Agent": "tokfuzz"}
            if self._key:
                headers["Authorization"] = f"Bearer {self._key}"
            self._client_pid = os.getpid()
            self._client = httpx.Client(
                headers=headers,
                timeout=self._timeout,
                verify=self._verify,
                trust_env=False,
                follow_redirects=False,
            )
        return self._client

    def _no_answer(self, error: httpx.HTTPError) -> str:
        return f"no answer from {self.url}: {self._without_key(str(error)) or type(error).__name__}"

    def _unauthorized(self, response: httpx.Response) -> str:
        """The message leaves out the reply's body, in which some servers repeat a part of the key."""
        advice = (
            "refused the key in TOKFUZZ_API_KEY" if self._key else "needs an API key; set TOKFUZZ_API_KEY"
        )
        return f"{self.url} {advice} (HTTP {response.status_code})"

    def _without_key(self, text: str) -> str:
        for spelling in (json.dumps(self._key)[1:-1], self._key) if self._key else ():
            text = text.replace(spelling, "[key]")
        return text


def _document(response: httpx.Response) -> Any:
    try:
        return json.loads(response.content.decode(errors="replace"))
    except ValueError:
        return None
