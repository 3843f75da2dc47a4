"""The requests of a vLLM server, with either of its frontends.

`vllm serve` has /tokenize, and the render routes only with --enable-scale-out. `vllm launch render` has both, and
`vllm-rs render` only the render routes. Those are preferred: they take lists, and build the prompt that the model gets.
"""

import re
from functools import cached_property
from typing import Any

from tokfuzz.backends.ecosystems.server.api import Request, ServerApi, Stream
from tokfuzz.backends.ecosystems.server.chat_request import chat_body
from tokfuzz.backends.ecosystems.server.http import NotServed, Server, ServerError
from tokfuzz.backends.ecosystems.server.model_facts import is_from_mistral, settings_in

_RENDER, _RENDER_CHAT = "/v1/completions/render", "/v1/chat/completions/render"
_DERENDER = "/v1/completions/derender"
_NO_ROOM_OR_NO_IDS = r"at least one token ID|No token_ids rendered|max_tokens must be at least 1"
_LONGEST_RENDERED = 1024
"""A longer text goes to /tokenize if that is served, because it accepts more than the model's context."""
_MOST_CHUNKS = 16
"""A longer stream has several ids in each chunk, since every chunk costs a request."""
_OWN_RENDERERS = re.compile(r"gpt_oss|deepseek_v(32|4|41)|inkling.*|glm5_next|hy_v4.*")
"""The values of `model_type` for which a frontend builds prompts with code of its own, and not with the template."""


def _tokenize(text: str, add_special_tokens: bool = False) -> Request:
    return Request("/tokenize", {"prompt": text, "add_special_tokens": add_special_tokens})


def _render(text: str, add_special_tokens: bool = False) -> Request:
    body = {"prompt": text, "add_special_tokens": add_special_tokens, "max_tokens": 1}
    return Request(
        _RENDER, body, "0.token_ids", declines=_NO_ROOM_OR_NO_IDS, in_list=("prompt", "*.token_ids")
    )


def _serves(server: Server, request: Request) -> bool:
    chunk = request.stream.chunks[0] if request.stream else {}
    try:
        server.post(request.path, request.body | chunk, request.answer, request.answer_type)
    except NotServed:
        return False
    except (ServerError, NotImplementedError, ChildProcessError) as error:
        raise ConnectionError(f"{server.url} fails on a trivial request to {request.path}: {error}") from None
    return True


class Api(ServerApi):
    probe = _render("a")
    concurrency = 4
    _tokenizes, _renders = False, True

    def connect(self, server: Server) -> None:
        self._tokenizes, self._renders = _serves(server, _tokenize("a")), _serves(server, _render("a"))
        if not (self._tokenizes or self._renders):
            raise ConnectionError(
                f"{server.url} serves neither /tokenize nor {_RENDER}; is it another server?"
            )
        self.probe = self.encode("a")
        absent = [] if self._tokenizes else ["decode"]
        try:
            absent += (
                [] if self._renders and _serves(server, self.decode_stream([0], False)) else ["decode_stream"]
            )
        except ConnectionError:
            absent.append("decode_stream")  # Some releases derender only whole outputs.
        vars(self).update(dict.fromkeys(absent))
        routes = " and ".join(["/tokenize"] * self._tokenizes + ["render routes"] * self._renders)
        # Only the Rust frontend's render server tells no version.
        release = server.version("/version", "version") or ("vLLM" if self._tokenizes else "Rust frontend")
        self.version = f"{release} ({routes})"

    def recall(self, version: str) -> None:
        self._tokenizes = "/tokenize" in version
        self._renders = "render" in version or not self._tokenizes

    def encode(self, text: str, add_special_tokens: bool = False) -> Request:
        if self._tokenizes and not (self._renders and 0 < len(text) <= _LONGEST_RENDERED):
            return _tokenize(text, add_special_tokens)
        if not text:
            raise NotImplementedError("an empty prompt, which the render routes refuse")
        return _render(text, add_special_tokens)

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Request:
        if skip_special_tokens:
            raise NotImplementedError("skip_special_tokens")
        return Request("/detokenize", {"tokens": ids}, "prompt", str)

    def decode_stream(
        self, ids: list[int], skip_special_tokens: bool, prompt_ids: list[int] | None = None
    ) -> Request:
        step = max(1, -(-len(ids) // _MOST_CHUNKS))
        chunks: list[dict[str, Any]] = [
            {"generate_chunk": {"choices": [{"index": 0, "token_ids": ids[start : start + step]}]}}
            for start in range(0, len(ids) or 1, step)
        ]
        chunks[0]["prompt_token_ids"] = prompt_ids or []
        # The server reads only the flags of this request, but wants a prompt in it.
        flags = {"skip_special_tokens": skip_special_tokens, "spaces_between_special_tokens": False}
        body = {"stream": True, "completion_request": {"prompt": "a", **flags}}
        return Request(_DERENDER, body, "chunk.choices.0.text", str, stream=Stream(chunks, "stream_state"))

    def chat(self, messages: list[Any], tools: list[Any] | None, **options: Any) -> Request:
        if self._own_renderer:
            raise NotImplementedError(f"vLLM renders {self._own_renderer} chats without the model's template")
        if tools == [] and self.tokenizer["chat_template"]:
            raise NotImplementedError("an empty list of tools, which a template may tell from none")
        is_k3 = self.tokenizer["family"] == "kimi_k3"
        body = chat_body(
            list(map(self._for_chat_body, messages)), tools, any_text=True, written_arguments=is_k3
        )
        # /tokenize reads only `reasoning`. The render routes take either name.
        body["messages"] = [_renamed(m, "reasoning_content", "reasoning") for m in body["messages"]]
        body |= (_with_effort(options) if is_k3 else options) | {"add_special_tokens": False}
        # The render route refuses tools unless the server has a parser for the model's tool calls.
        if self._tokenizes and (tools or not self._renders):
            return Request("/tokenize", body, may_refuse=True)
        if tools and not is_k3:
            body["tool_choice"] = "none"  # This needs no parser. It would change the prompt of Kimi K3 alone.
        return Request(_RENDER_CHAT, body | {"max_tokens": 1}, "token_ids", may_refuse=True)

    def _for_chat_body(self, message: dict[str, Any]) -> dict[str, Any]:
        """vLLM gives a template the reasoning under both names. The reference adds only `reasoning_content`."""
        if "reasoning_content" in message and ("reasoning" in message or self._template_reads_reasoning):
            raise NotImplementedError("reasoning_content, which the server copies to reasoning")
        return _renamed(message, "reasoning", "reasoning_content")

    @cached_property
    def _template_reads_reasoning(self) -> bool:
        return bool(re.search(r"""[.'"]reasoning\b""", self.tokenizer["chat_template"] or ""))

    @cached_property
    def _own_renderer(self) -> str | None:
        """The kind of model, if vLLM does not use its template."""
        # The Rust frontend's render server, which lacks /tokenize, has no renderer for Mistral.
        if self._tokenizes and is_from_mistral(self.tokenizer):
            return "Mistral"
        model_type = str(settings_in(self.tokenizer, "config.json").get("model_type"))
        return model_type if _OWN_RENDERERS.fullmatch(model_type) else None


def _with_effort(options: dict[str, Any]) -> dict[str, Any]:
    """The API calls Kimi K3's effort `reasoning_effort`. The Rust frontend ignores the model's own name for it."""
    arguments = dict(options["chat_template_kwargs"])
    if "thinking_effort" not in arguments:
        return options
    if (effort := arguments.pop("thinking_effort")) is None:
        raise NotImplementedError("a prompt that states no effort")
    return options | {"chat_template_kwargs": arguments, "reasoning_effort": effort}


def _renamed(message: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    return {new if key == old else key: value for key, value in message.items()}
