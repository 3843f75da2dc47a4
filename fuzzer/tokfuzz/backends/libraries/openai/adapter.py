"""The requests of an OpenAI-compatible server. Each generates one token, and reveals only the prompt's length."""

from functools import cached_property
from typing import Any

from tokfuzz.backends.ecosystems.server.api import Request, ServerApi
from tokfuzz.backends.ecosystems.server.chat_request import generation_prompt_body
from tokfuzz.backends.ecosystems.server.http import Server
from tokfuzz.backends.ecosystems.server.model_facts import adds_no_tokens, name_the_only_model, settings_in
from tokfuzz.tokenizer.tokens import TABLE_FILE

_WITHOUT_V1 = "(routes without /v1)"
"""Shown in place of a version, from which a repro learns where the routes are."""


class Api(ServerApi):
    counts_only = True

    def __init__(self, tokenizer: dict[str, Any]) -> None:
        super().__init__(tokenizer)
        self.recall("")

    def connect(self, server: Server) -> None:
        """Lists the models instead of sending the probe, which may cost money."""
        listed = server.get("/v1/models").get("data")
        if listed is None and (listed := server.get("/models").get("data")) is not None:
            self.recall(_WITHOUT_V1)
        name_the_only_model(server, listed)

    def recall(self, version: str) -> None:
        self.version, self._prefix = version, "" if version == _WITHOUT_V1 else "/v1"
        self.probe = self._chat_count({"messages": [{"role": "user", "content": "a"}]})

    def encode(self, text: str, add_special_tokens: bool = False) -> Request:
        if not (add_special_tokens or self._adds_no_tokens):
            raise NotImplementedError("a completion's prompt always gets the special tokens")
        if self._missing_bytes.issuperset(text.encode(errors="surrogatepass")):
            raise NotImplementedError("a prompt without ids, from which no model can generate")
        return self._count("/completions", {"prompt": text})._replace(optional=True)

    def chat(self, messages: list[Any], **options: Any) -> Request:
        body = generation_prompt_body(messages, **options)
        if body.pop("chat_template_kwargs"):
            raise NotImplementedError("chat_template_kwargs, which the server may ignore")
        for message in messages:
            if "name" in message or "reasoning_content" in message:
                raise NotImplementedError("a name or reasoning, which the server may drop")
            if "tool_calls" in message and message["content"]:
                raise NotImplementedError("content beside tool calls, which the server may drop")
        return self._chat_count(body)

    def _count(self, route: str, body: dict[str, Any]) -> Request:
        body = body | {"max_tokens": 1}
        return Request(self._prefix + route, body, "usage.prompt_tokens", int, may_refuse=True)

    def _chat_count(self, body: dict[str, Any]) -> Request:
        # The old name goes first: a server that does not know the new one would generate without a limit.
        return self._count("/chat/completions", body)._replace(
            renamed=("max_tokens", "max_completion_tokens")
        )

    @cached_property
    def _adds_no_tokens(self) -> bool:
        return adds_no_tokens(self.tokenizer)

    @cached_property
    def _missing_bytes(self) -> frozenset[int]:
        """The bytes for which the vocabulary has no token."""
        return frozenset(settings_in(self.tokenizer, TABLE_FILE).get("missing", ()))
