"""The requests of an SGLang server."""

from typing import Any

from tokfuzz.backends.ecosystems.server.api import Request, ServerApi
from tokfuzz.backends.ecosystems.server.chat_request import generation_prompt_body


class Api(ServerApi):
    probe = Request("/tokenize", {"prompt": "a"})
    version_at = ("/get_server_info", "version")

    def encode(self, text: str, add_special_tokens: bool = False) -> Request:
        return Request("/tokenize", {"prompt": text, "add_special_tokens": add_special_tokens})

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Request:
        body = {"tokens": ids, "skip_special_tokens": skip_special_tokens}
        return Request("/detokenize", body, "text", str)

    def chat(self, messages: list[Any], **options: Any) -> Request:
        return Request("/tokenize", generation_prompt_body(messages, **options), may_refuse=True)
