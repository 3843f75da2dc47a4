"""The adapter for any program that speaks the JSON-lines protocol of docs/other-backends.md.

The programs that tokfuzz builds around crates and npm packages speak it too.
"""

import inspect
import json
import os
import signal
import subprocess
import sys
from binascii import a2b_base64
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from tokfuzz import processes
from tokfuzz.model.operations import OPERATIONS, Operation

PROTOCOL = 1
_QUOTE_LENGTH = 12
"""A message that shares this many characters in a row with the input is taken to quote it."""
_MOST_REASONS = 16
_REPLY_TYPES = {"text": str, "count": int}
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class BackendError(Exception):
    """An ordinary error that the program reported."""


_FAILURES = {"error": BackendError, "crash": ChildProcessError, "unsupported": NotImplementedError}


class Command:
    forkable = False
    thread_safe = False

    def __init__(self, tokenizer: dict[str, Any], options: dict[str, Any]) -> None:
        command, folder, pipe = options["command"], options.get("folder"), subprocess.PIPE
        try:
            self._program = subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe)
        except OSError as error:
            raise ConnectionError(f"cannot start {command[0]}: {error.strerror}") from None
        assert self._program.stdin and self._program.stdout
        self._requests, self._replies = self._program.stdin, self._program.stdout
        self._loaded = False
        self._reasons: set[str] = set()
        self._on_surrogate = "strict"
        hello = self._exchange({"protocol": PROTOCOL, "tokenizer": tokenizer})
        self._raise_failure(hello)
        if hello.get("protocol") != PROTOCOL:
            self._give_up(f"it must answer with protocol {PROTOCOL}, not {hello.get('protocol')!r:.40}")
        operations = hello.get("operations")
        if not isinstance(operations, list) or "encode" not in operations:
            self._give_up('its first reply must list "operations", with "encode" among them')
        if hello.get("lone_surrogates") is True:
            # A surrogate can only stand inside a string, where its backslash form is a JSON escape.
            self._on_surrogate = "backslashreplace"
        self.version = hello.get("version") or ""
        parameters = hello.get("parameters", options.get("parameters", {}))
        if not isinstance(parameters, dict) or not all(isinstance(p, list) for p in parameters.values()):
            self._give_up('its "parameters" must hold a list of names for each operation')
        for name, operation in OPERATIONS.items():
            if name in operations and not operation.for_each:
                setattr(self, name, self._method(operation, parameters.get(name, ())))
        # The host reads from the signature of `encode` whether it takes add_special_tokens.
        self.encode = self._encode if "add_special_tokens" in operations else self._encode_plain
        self._loaded = True

    def _encode_plain(self, text: str) -> Any:
        return self._ask("ids", {"op": "encode", "text": text})

    def _encode(self, text: str, add_special_tokens: bool = False) -> Any:
        return self._ask("ids", {"op": "encode", "text": text, "add_special_tokens": add_special_tokens})

    def _method(self, operation: Operation, parameters: Collection[str]) -> Callable[..., Any]:
        """The host reads from a method's signature which of the optional parameters it has."""
        method: Any = partial(self._call, operation)
        names = [name for name in operation.optional_parameters if name in parameters]
        method.__signature__ = inspect.Signature(
            [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]
        )
        return method  # type: ignore[no-any-return]

    def _call(self, operation: Operation, *values: Any, **options: Any) -> Any:
        fields = zip((*operation.payload_type.schema, *operation.defaults), values, strict=False)
        call = {"op": operation.name, **dict(fields), **options}
        result = self._ask(operation.result_type.name, call)
        return [result] if operation.streams else result

    def cpu_time_ns(self) -> int:
        return processes.cpu_time_ns(self._program.pid)

    def _ask(self, field: str, call: dict[str, Any]) -> Any:
        reply = self._exchange(call)
        if field == "ids" and "packed" in reply:
            with suppress(ValueError, TypeError):
                return memoryview(a2b_base64(reply["packed"])).cast("I").obj
        if type(reply.get(field)) is not _REPLY_TYPES.get(field, list):
            if "unsupported" in reply:
                reply["unsupported"] = self._reason(str(reply["unsupported"]), call)
            self._raise_failure(reply)
            self._give_up(f'its reply to {call["op"]} has no valid "{field}": {reply!r:.100}')
        return reply[field]

    def _exchange(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            line = _to_json(request).encode(errors=self._on_surrogate) + b"\n"
        except UnicodeEncodeError:
            raise NotImplementedError("a lone surrogate") from None
        with suppress(BrokenPipeError):  # the program died, and the read below finds that out
            self._requests.write(line)
            self._requests.flush()
        line = self._replies.readline()
        if not line.endswith(b"\n"):
            self._exit_like_the_program()
        try:
            reply = json.loads(line.decode())
        except ValueError:
            reply = None
        if not isinstance(reply, dict):
            self._give_up(
                f"it wrote {line[:100]!r}, which is not a JSON object; logs belong on standard error"
            )
        return reply

    def _reason(self, message: str, call: dict[str, Any]) -> str:
        """The reason under which an unsupported call is counted in the report.

        A message that quotes the input, which may be private, or one message too many gets a fixed reason.
        """
        values = _to_json([value for name, value in call.items() if name != "op"])
        quotes = any(
            message[i : i + _QUOTE_LENGTH] in values for i in range(len(message) - _QUOTE_LENGTH + 1)
        )
        if not quotes and message.isascii() and len(self._reasons) < _MOST_REASONS:
            self._reasons.add(message)
        return message if message in self._reasons else "an input that the program declines"

    @staticmethod
    def _raise_failure(reply: dict[str, Any]) -> None:
        for field, error in _FAILURES.items():
            if field in reply:
                raise error(reply[field])

    def _give_up(self, fault: str) -> NoReturn:
        """Ends the host, because after one stray line every later reply could belong to another call.

        The client reports a crash on this call, with the message printed here, and starts the program again.
        """
        message = f"the command broke the protocol: {fault}"
        if not self._loaded:
            raise ConnectionError(message)
        self._program.kill()
        self._program.wait()
        print(f"\n{message}", file=sys.stderr, flush=True)
        os._exit(1)

    def _exit_like_the_program(self) -> NoReturn:
        """Ends the host with the program's signal or exit status, so that the client reports the crash.

        The client restarts both. A restart from here would count as the next call's time, and look like a hang.
        """
        status = self._program.wait()
        if status < 0:
            with suppress(OSError):  # SIGKILL has no handler to reset
                signal.signal(-status, signal.SIG_DFL)
            os.kill(os.getpid(), -status)
        os._exit(status)


load = Command
