"""A running llama-server."""

from typing import Any

from tokfuzz.backends.ecosystems.server.chat_request import (
    chat_request,
    has_chat,
    refusal_is_unsupported,
    refuse_open_ending,
)
from tokfuzz.backends.ecosystems.server.http import Remote, Server


class LlamaCpp(Remote):
    def __init__(self, tokenizer: dict[str, Any], options: dict[str, Any]) -> None:
        self._server = Server(options, ("/tokenize", {"content": "a"}))
        self._server.check("tokens")
        self._size = tokenizer["size"]
        self._unflagged = [marker["text"] for marker in tokenizer["markers"] if not marker["special"]]
        self.version = self._server.version("/props", "build_info")
        self.chat = self._chat if has_chat(tokenizer) else None

    def encode(self, text: str, add_special_tokens: bool = False) -> Any:
        return self._tokenize(text, add_special=add_special_tokens, parse_special=True)

    def encode_ordinary(self, text: str) -> Any:
        if any(marker in text for marker in self._unflagged):
            raise NotImplementedError("a marker that is not flagged special, which the server always matches")
        return self._tokenize(text, add_special=False, parse_special=False)

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        if skip_special_tokens:
            raise NotImplementedError("skip_special_tokens")
        if ids and max(ids) >= self._size:
            raise NotImplementedError("an unknown id")
        return self._server.post("/detokenize", {"tokens": ids}, "content", str)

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
            prompt = self._server.post("/apply-template", body, "prompt", str)
        # As for a completion: the server takes the template's BOS off, and adds it again here.
        return self._tokenize(prompt, add_special=True, parse_special=True)

    def _tokenize(self, text: str, **flags: bool) -> Any:
        return self._server.post("/tokenize", {"content": text, **flags}, "tokens", list)


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> LlamaCpp:
    return LlamaCpp(tokenizer, options)
