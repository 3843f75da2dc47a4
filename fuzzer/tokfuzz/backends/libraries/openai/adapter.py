"""An OpenAI-compatible server, which reveals only how many tokens a prompt has. Every call generates one."""

import json
from pathlib import Path
from typing import Any

from tokfuzz.backends.ecosystems.server.chat_request import (
    chat_request,
    has_chat,
    refusal_is_unsupported,
    refuse_open_ending,
)
from tokfuzz.backends.ecosystems.server.http import Remote, Server

_CHAT = "/v1/chat/completions"
_ONE_TOKEN = {"max_tokens": 1}


class OpenAi(Remote):
    counts_only = True

    def __init__(self, tokenizer: dict[str, Any], options: dict[str, Any]) -> None:
        control = {"messages": [{"role": "user", "content": "a"}], **_ONE_TOKEN}
        self._server = Server(options, (_CHAT, control))
        listed = self._server.get("/v1/models").get("data")
        if not self._server.model:
            if not isinstance(listed, list) or len(listed) != 1:
                raise ConnectionError(
                    f"{self._server.url} does not list exactly one model; name it with model="
                )
            self._server.model = listed[0]["id"]
        self._has_completions = True
        self._adds_nothing = _adds_nothing(tokenizer)
        self.chat = self._chat if has_chat(tokenizer) else None

    def encode(self, text: str, add_special_tokens: bool = False) -> int:
        if not self._has_completions:
            raise NotImplementedError("/v1/completions is not served")
        if not (add_special_tokens or self._adds_nothing):
            raise NotImplementedError("a completion's prompt always gets the special tokens")
        try:
            return self._count("/v1/completions", {"prompt": text})
        except NotImplementedError as error:
            self._has_completions = not str(error).startswith("/v1/completions is not served")
            raise

    def _chat(
        self,
        messages: list[Any],
        tools: list[Any] | None,
        chat_template_kwargs: dict[str, Any],
        **ending: bool,
    ) -> int:
        refuse_open_ending(messages, **ending)
        if chat_template_kwargs:
            raise NotImplementedError("chat_template_kwargs, which the server may ignore")
        return self._count(_CHAT, chat_request(messages, tools))

    def _count(self, path: str, body: dict[str, Any]) -> int:
        with refusal_is_unsupported():
            count = self._server.post(path, body | _ONE_TOKEN, "usage", dict).get("prompt_tokens")
        if type(count) is not int:
            raise ConnectionError(f"{self._server.url} does not report usage.prompt_tokens")
        return count


def _adds_nothing(tokenizer: dict[str, Any]) -> bool:
    """Whether the model is known to put no BOS or EOS around a plain prompt."""
    if tokenizer["format"] != "json":
        return (tokenizer["family"] or "").startswith("kimi")
    processor = json.loads(Path(tokenizer["json_file"]).read_bytes()).get("post_processor")
    config = Path(tokenizer["folder"]) / "tokenizer_config.json"
    settings = json.loads(config.read_bytes()) if config.exists() else {}
    adds_by_config = settings.get("add_bos_token") or settings.get("add_eos_token")
    return (not processor or processor["type"] == "ByteLevel") and not adds_by_config


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> OpenAi:
    return OpenAi(tokenizer, options)
