"""The requests of an smg gateway. It has no route that tokenizes a chat; `crate:llm-tokenizer` tests that code."""

from tokfuzz.backends.ecosystems.server.api import Request, ServerApi


class Api(ServerApi):
    probe = Request("/v1/tokenize", {"prompt": "a"})
    # smg requires the field `model`, and takes an empty name to mean its first tokenizer.
    default_model = ""
    concurrency = 4

    def encode(self, text: str) -> Request:
        return Request("/v1/tokenize", {"prompt": text}, in_list=("prompt", "tokens.*"))

    def decode(self, ids: list[int], skip_special_tokens: bool) -> Request:
        body = {"tokens": ids, "skip_special_tokens": skip_special_tokens}
        return Request("/v1/detokenize", body, "text", str)
