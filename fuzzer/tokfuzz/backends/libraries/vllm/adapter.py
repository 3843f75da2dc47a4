"""The requests of a vLLM server."""

from typing import Any

from tokfuzz.backends.ecosystems.server.api import Request, ServerApi
from tokfuzz.backends.ecosystems.server.chat_request import chat_body


class Api(ServerApi):
    probe = Request("/tokenize", {"prompt": "a"})
    version_at = ("/version", "version")

    def encode(self, text: str, add_special_tokens: bool = False) -> Request:
        return Request("/tokenize", {"prompt": text, "add_special_tokens": add_special_tokens})

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Request:
        if skip_special_tokens:
            raise NotImplementedError("skip_special_tokens")
        return Request("/detokenize", {"tokens": ids}, "prompt", str)

    def chat(self, messages: list[Any], tools: list[Any] | None, **options: Any) -> Request:
        body = chat_body(messages, tools) | options | {"add_special_tokens": False}
        return Request("/tokenize", body, may_refuse=True)
