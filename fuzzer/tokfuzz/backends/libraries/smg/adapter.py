"""A running smg gateway. It renders chat only on the way to a worker; `crate:llm-tokenizer` covers that."""

from typing import Any

from tokfuzz.backends.ecosystems.server.http import Remote, Server


class Smg(Remote):
    def __init__(self, options: dict[str, Any]) -> None:
        # The field is required, and an empty one means the first tokenizer.
        self._server = Server({"model": ""} | options, ("/v1/tokenize", {"prompt": "a"}))
        self._server.check("tokens")

    def encode(self, text: str) -> Any:
        return self._server.post("/v1/tokenize", {"prompt": text}, "tokens", list)

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        body = {"tokens": ids, "skip_special_tokens": skip_special_tokens}
        return self._server.post("/v1/detokenize", body, "text", str)


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Smg:
    return Smg(options)
