"""The requests of llama.cpp's llama-server."""

from typing import Any

from tokfuzz.backends.ecosystems.server.api import Request, ServerApi
from tokfuzz.backends.ecosystems.server.chat_request import generation_prompt_body


class Api(ServerApi):
    probe = Request("/tokenize", {"content": "a"})
    version_at = ("/props", "build_info")

    def encode(self, text: str, add_special_tokens: bool = False) -> Request:
        body = {"content": text, "add_special": add_special_tokens, "parse_special": True}
        return Request("/tokenize", body)

    def encode_ordinary(self, text: str) -> Request:
        if any(not marker["special"] and marker["text"] in text for marker in self.tokenizer["markers"]):
            raise NotImplementedError("a marker that is not flagged special, which the server always matches")
        return Request("/tokenize", {"content": text, "add_special": False, "parse_special": False})

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Request:
        if skip_special_tokens:
            raise NotImplementedError("skip_special_tokens")
        if ids and max(ids) >= self.tokenizer["size"]:
            raise NotImplementedError("an unknown id")
        return Request("/detokenize", {"tokens": ids}, "content", str)

    def chat(self, messages: list[Any], **options: Any) -> Request:
        body = generation_prompt_body(messages, **options)
        # The server strips the template's BOS from the rendered prompt, and `add_special` puts it back.
        tokenize = Request("/tokenize", {"add_special": True, "parse_special": True})
        return Request("/apply-template", body, "prompt", str, may_refuse=True, then=("content", tokenize))
