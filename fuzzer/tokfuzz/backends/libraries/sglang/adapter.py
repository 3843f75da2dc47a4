"""A running SGLang server."""

from typing import Any

from tokfuzz.backends.ecosystems.server.chat_request import (
    chat_request,
    has_chat,
    refusal_is_unsupported,
    refuse_open_ending,
)
from tokfuzz.backends.ecosystems.server.http import Remote, Server


class Sglang(Remote):
    def __init__(self, tokenizer: dict[str, Any], options: dict[str, Any]) -> None:
        self._server = Server(options, ("/tokenize", {"prompt": "a"}))
        self._server.check("tokens")
        self.version = self._server.version("/get_server_info", "version")
        self.chat = self._chat if has_chat(tokenizer) else None

    def encode(self, text: str, add_special_tokens: bool = False) -> Any:
        body = {"prompt": text, "add_special_tokens": add_special_tokens}
        return self._server.post("/tokenize", body, "tokens", list)

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        body = {"tokens": ids, "skip_special_tokens": skip_special_tokens}
        return self._server.post("/detokenize", body, "text", str)

    def _chat(
        self,
        messages: list[Any],
        tools: list[Any] | None,
        chat_template_kwargs: dict[str, Any],
        **ending: bool,
    ) -> Any:
        refuse_open_ending(messages, **ending)
        body = chat_request(messages, tools) | {"chat_template_kwargs": chat_template_kwargs}
        with refusal_is_unsupported():
            return self._server.post("/tokenize", body, "tokens", list)


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Sglang:
    return Sglang(tokenizer, options)
