"""Any program that speaks the JSON-lines protocol of docs/other-backends.md, our Rust and Node hosts included."""

import json
import os
import signal
import subprocess
import sys
import time
from binascii import a2b_base64
from contextlib import suppress
from typing import Any, NoReturn

PROTOCOL = 1
_OPERATIONS = (
    "encode_ordinary",
    "encode_offsets",
    "encode_segments",
    "encode_batch",
    "decode",
    "decode_stream",
    "chat",
)
_QUOTE = 12
"""A message that shares this many characters in a row with the input is taken to quote it."""
_MOST_REASONS = 16
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class BackendError(Exception):
    """An ordinary error that the program reported."""


_FAILURES = {"error": BackendError, "crash": ChildProcessError, "unsupported": NotImplementedError}


class Command:
    forkable = False
    thread_safe = False

    def __init__(self, tokenizer: dict[str, Any], command: list[str], folder: str | None) -> None:
        try:
            self._program = subprocess.Popen(
                command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
        except OSError as error:
            raise ConnectionError(f"cannot start {command[0]}: {error.strerror}") from None
        assert self._program.stdin and self._program.stdout
        self._requests, self._replies = self._program.stdin, self._program.stdout
        self._loaded = False
        self._reasons: set[str] = set()
        hello = self._exchange({"protocol": PROTOCOL, "tokenizer": tokenizer})
        self._raise_failure(hello)
        if hello.get("protocol") != PROTOCOL:
            self._give_up(f"it must answer with protocol {PROTOCOL}, not {hello.get('protocol')!r:.40}")
        operations = hello.get("operations")
        if not isinstance(operations, list) or "encode" not in operations:
            self._give_up('its first reply must list "operations", with "encode" among them')
        self.version = hello.get("version") or ""
        self.encode = self._encode if "add_special_tokens" in operations else self._encode_plain
        for name in set(_OPERATIONS) - set(map(str, operations)):
            setattr(self, name, None)
        self._loaded = True

    def _encode_plain(self, text: str) -> Any:
        return self._ask("ids", {"op": "encode", "text": text})

    def _encode(self, text: str, add_special_tokens: bool = False) -> Any:
        return self._ask("ids", {"op": "encode", "text": text, "add_special_tokens": add_special_tokens})

    def encode_ordinary(self, text: str) -> Any:
        return self._ask("ids", {"op": "encode_ordinary", "text": text})

    def encode_offsets(self, text: str) -> Any:
        return self._ask("offsets", {"op": "encode_offsets", "text": text})

    def encode_segments(self, segments: list[dict[str, Any]]) -> Any:
        return self._ask("ids", {"op": "encode_segments", "segments": segments})

    def encode_batch(self, texts: list[str]) -> Any:
        return self._ask("batch", {"op": "encode_batch", "texts": texts})

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        return self._ask("text", {"op": "decode", "ids": ids, "skip_special_tokens": skip_special_tokens})

    def decode_stream(self, ids: list[int], skip_special_tokens: bool) -> Any:
        call = {"op": "decode_stream", "ids": ids, "skip_special_tokens": skip_special_tokens}
        return [self._ask("text", call)]

    def chat(self, messages: list[Any], **options: Any) -> Any:
        return self._ask("ids", {"op": "chat", "messages": messages, **options})

    def cpu_time_ns(self) -> int:
        if sys.platform != "linux":
            raise NotImplementedError("another process's CPU clock")
        # The clock of a process that is still running lags by up to a tick, so let it go back to waiting.
        time.sleep(0.002)
        # What clock_getcpuclockid(3) computes; Python does not offer that function.
        return time.clock_gettime_ns(~self._program.pid << 3 | 2)

    def _ask(self, field: str, call: dict[str, Any]) -> Any:
        reply = self._exchange(call)
        if field == "ids" and "packed" in reply:
            with suppress(ValueError, TypeError):
                return memoryview(a2b_base64(reply["packed"])).cast("I").obj
        if type(reply.get(field)) is not (str if field == "text" else list):
            if "unsupported" in reply:
                reply["unsupported"] = self._reason(str(reply["unsupported"]), call)
            self._raise_failure(reply)
            self._give_up(f'its reply to {call["op"]} has no valid "{field}": {reply!r:.100}')
        return reply[field]

    def _exchange(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            line = _to_json(request).encode() + b"\n"
        except UnicodeEncodeError:
            raise NotImplementedError("a lone surrogate") from None
        with suppress(BrokenPipeError):  # what it wrote before it died is still to be read
            self._requests.write(line)
            self._requests.flush()
        line = self._replies.readline()
        if not line.endswith(b"\n"):
            self._die_alike()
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
        """Calls are counted by their reason, which therefore must not quote the input or vary without end."""
        values = _to_json([value for name, value in call.items() if name != "op"])
        quotes = any(message[i : i + _QUOTE] in values for i in range(len(message) - _QUOTE + 1))
        if not quotes and message.isascii() and len(self._reasons) < _MOST_REASONS:
            self._reasons.add(message)
        return message if message in self._reasons else "an input that the program declines"

    @staticmethod
    def _raise_failure(reply: dict[str, Any]) -> None:
        for field, error in _FAILURES.items():
            if field in reply:
                raise error(reply[field])

    def _give_up(self, fault: str) -> NoReturn:
        """After one stray line, every reply could belong to another call, so the host ends.

        The client reports a crash on this call, with these last words, and starts the program again.
        """
        message = f"the command broke the protocol: {fault}"
        if not self._loaded:
            raise ConnectionError(message)
        self._program.kill()
        self._program.wait()
        print(f"\n{message}", file=sys.stderr, flush=True)
        os._exit(1)

    def _die_alike(self) -> NoReturn:
        """End the host as the program ended. The client then reports the crash with its last words, and
        restarts both; a restart from here would count against the next call's time, and look like a hang."""
        status = self._program.wait()
        if status < 0:
            with suppress(OSError):  # SIGKILL has no handler to reset
                signal.signal(-status, signal.SIG_DFL)
            os.kill(os.getpid(), -status)
        os._exit(status)


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Command:
    return Command(tokenizer, options["command"], options.get("folder"))
