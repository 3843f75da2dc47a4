"""The requests of an Ollama server, which has no route that tokenizes.

A reply from /api/generate has a `context`, the ids of the prompt and the response. A request's `context` is decoded
and put before its prompt, and `_debug_render_only` shows a prompt in place of running it.
"""

from functools import cached_property
from itertools import pairwise
from typing import Any

from tokfuzz.backends.ecosystems.server.api import Request, ServerApi
from tokfuzz.backends.ecosystems.server.chat_request import generation_prompt_body
from tokfuzz.backends.ecosystems.server.http import Server
from tokfuzz.backends.ecosystems.server.model_facts import adds_no_tokens, name_the_only_model

# Every text holds the empty stop string, so the one generated token is cut off and adds nothing to `context`.
_NO_RESPONSE = {"stream": False, "truncate": False, "options": {"num_predict": 1, "stop": [""]}}
# Raw mode gives no `context`, so a template passes the prompt through. The empty context keeps out the model's
# stored messages.
_AS_IT_IS = {"template": "{{ .Prompt }}", "context": []}
_TOKENIZE = Request("/api/generate", _AS_IT_IS | _NO_RESPONSE, "context", declines="no input provided")


def _rendered(path: str, body: dict[str, Any]) -> Request:
    body = body | _NO_RESPONSE | {"_debug_render_only": True}
    return Request(path, body, "_debug_info.rendered_template", str)


def _decoded(ids: list[int]) -> Request:
    # Without a prompt the server only loads the model, so one is sent that the template leaves out.
    return _rendered("/api/generate", {"context": ids, "prompt": "a", "template": '{{ "" }}'})


class Api(ServerApi):
    probe = _decoded([0])
    version_at = ("/api/version", "version")

    def connect(self, server: Server) -> None:
        """Sends no probe, which would count towards `max_requests`."""
        name_the_only_model(server, server.get("/v1/models").get("data"))
        if not server.get(f"/v1/models/{server.model}"):
            raise ConnectionError(f"{server.url} serves no model {server.model!r}; check model=")

    def encode(self, text: str) -> Request:
        if not text:
            raise NotImplementedError("an empty prompt, for which the server only loads the model")
        return _TOKENIZE._replace(body={"prompt": text, **_TOKENIZE.body})

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Request:
        if skip_special_tokens:
            raise NotImplementedError("skip_special_tokens")
        if ids and max(ids) >= self.tokenizer["size"]:
            raise NotImplementedError("an unknown id")
        return _decoded(ids)

    def chat(self, messages: list[Any], **options: Any) -> Request:
        if not self._adds_no_tokens:
            raise NotImplementedError("a model with a BOS or EOS, which Ollama adds where no reply shows it")
        body = generation_prompt_body(messages, **options)
        if body.pop("chat_template_kwargs"):
            raise NotImplementedError("chat_template_kwargs")
        if "tools" in body or any(m.keys() != {"role", "content"} or m["role"] == "tool" for m in messages):
            raise NotImplementedError("tools, names or reasoning, which Ollama's API has in forms of its own")
        if any(first["role"] == second["role"] for first, second in pairwise(messages)):
            raise NotImplementedError("two messages of one role in a row, which Ollama joins")
        return _rendered("/api/chat", body)._replace(may_refuse=True, then=("prompt", _TOKENIZE))

    @cached_property
    def _adds_no_tokens(self) -> bool:
        return adds_no_tokens(self.tokenizer)
