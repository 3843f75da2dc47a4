"""A running vLLM server."""

from typing import Any

from tokfuzz.backends.ecosystems.server.chat_request import chat_request, has_chat, refusal_is_unsupported
from tokfuzz.backends.ecosystems.server.http import Remote, Server


class Vllm(Remote):
    def __init__(self, tokenizer: dict[str, Any], options: dict[str, Any]) -> None:
        self._server = Server(options, ("/tokenize", {"prompt": "a"}))
        self._server.check("tokens")
        self.version = self._server.version("/version", "version")
        self.chat = self._chat if has_chat(tokenizer) else None

    def encode(self, text: str, add_special_tokens: bool = False) -> Any:
        body = {"prompt": text, "add_special_tokens": add_special_tokens}
        return self._server.post("/tokenize", body, "tokens", list)

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        if skip_special_tokens:
            raise NotImplementedError("skip_special_tokens")
        return self._server.post("/detokenize", {"tokens": ids}, "prompt", str)

    def _chat(self, messages: list[Any], tools: list[Any] | None, **options: Any) -> Any:
        body = chat_request(messages, tools) | options | {"add_special_tokens": False}
        with refusal_is_unsupported():
            return self._server.post("/tokenize", body, "tokens", list)


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Vllm:
    return Vllm(tokenizer, options)
