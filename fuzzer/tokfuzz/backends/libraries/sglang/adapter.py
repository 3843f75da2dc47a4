"""The requests of an SGLang server."""

import re
from functools import cached_property
from typing import Any

from tokfuzz.backends.ecosystems.server.api import Request, ServerApi
from tokfuzz.backends.ecosystems.server.chat_request import generation_prompt_body
from tokfuzz.backends.ecosystems.server.http import Server
from tokfuzz.backends.ecosystems.server.model_facts import is_from_mistral, settings_in

_OWN_RENDERERS = re.compile(r"DeepseekV4|ErgoForCausalLM|Inkling|Ernie5_5|^deepseekv(32|4|41)$")
"""The architectures and tool-call parsers for which SGLang builds prompts with code of its own."""


class Api(ServerApi):
    probe = Request("/tokenize", {"prompt": "a"})
    concurrency = 4
    _parser = ""

    def connect(self, server: Server) -> None:
        super().connect(server)
        # Early releases have only the second name.
        for path in ("/server_info", "/get_server_info"):
            if version := server.version(path, "version"):
                self.version, self._parser = version, server.version(path, "tool_call_parser")
                return

    def encode(self, text: str, add_special_tokens: bool = False) -> Request:
        body = {"prompt": text, "add_special_tokens": add_special_tokens}
        return Request("/tokenize", body, in_list=("prompt", "tokens.*"))

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Request:
        body = {"tokens": ids, "skip_special_tokens": skip_special_tokens}
        has_unknown_id = bool(ids) and max(ids) >= self.tokenizer["size"]
        declines = "out of vocabulary" if has_unknown_id else None
        return Request("/detokenize", body, "text", str, declines=declines)

    def chat(self, messages: list[Any], **options: Any) -> Request:
        if self._own_renderer:
            raise NotImplementedError(
                f"SGLang renders {self._own_renderer} chats without the model's template"
            )
        if any(message["role"] == "user" and "name" in message for message in messages):
            raise NotImplementedError("a user's name, which the server drops")
        return Request("/tokenize", generation_prompt_body(messages, **options), may_refuse=True)

    @cached_property
    def _own_renderer(self) -> str | None:
        """The kind of model, if SGLang does not use its template."""
        if is_from_mistral(self.tokenizer):
            return "Mistral"
        architectures = settings_in(self.tokenizer, "config.json").get("architectures") or []
        return next(filter(_OWN_RENDERERS.search, map(str, [self._parser, *architectures[:1]])), None)
