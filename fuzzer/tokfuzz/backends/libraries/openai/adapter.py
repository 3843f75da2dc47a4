"""The requests of an OpenAI-compatible server. Each generates one token, and reveals only the prompt's length."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

from tokfuzz.backends.ecosystems.server.api import Request, ServerApi
from tokfuzz.backends.ecosystems.server.chat_request import generation_prompt_body
from tokfuzz.backends.ecosystems.server.http import Server


def _token_count(path: str, body: dict[str, Any]) -> Request:
    return Request(path, body | {"max_tokens": 1}, "usage.prompt_tokens", int, may_refuse=True)


class Api(ServerApi):
    probe = _token_count("/v1/chat/completions", {"messages": [{"role": "user", "content": "a"}]})
    counts_only = True

    def connect(self, server: Server) -> None:
        """Lists the models instead of sending the probe, which may cost money."""
        listed = server.get("/v1/models").get("data")
        if not server.model:
            if not isinstance(listed, list) or len(listed) != 1:
                raise ConnectionError(f"{server.url} does not list exactly one model; name it with model=")
            server.model = listed[0]["id"]

    def encode(self, text: str, add_special_tokens: bool = False) -> Request:
        if not (add_special_tokens or self._adds_no_tokens):
            raise NotImplementedError("a completion's prompt always gets the special tokens")
        return _token_count("/v1/completions", {"prompt": text})._replace(optional=True)

    def chat(self, messages: list[Any], **options: Any) -> Request:
        body = generation_prompt_body(messages, **options)
        if body.pop("chat_template_kwargs"):
            raise NotImplementedError("chat_template_kwargs, which the server may ignore")
        return _token_count("/v1/chat/completions", body)

    @cached_property
    def _adds_no_tokens(self) -> bool:
        """Whether the model is known to put no BOS or EOS around a plain prompt."""
        if self.tokenizer["format"] != "json":
            return (self.tokenizer["family"] or "").startswith("kimi")
        processor = json.loads(Path(self.tokenizer["json_file"]).read_bytes()).get("post_processor")
        config = Path(self.tokenizer["folder"]) / "tokenizer_config.json"
        settings = json.loads(config.read_bytes()) if config.exists() else {}
        adds_by_config = settings.get("add_bos_token") or settings.get("add_eos_token")
        return (not processor or processor["type"] == "ByteLevel") and not adds_by_config
