"""The behaviour of Kimi's own tokenizer, without its code: tiktoken behind a chunker, and K3's prompts."""

import re
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from tokfuzz.backends.libraries.kimi import k3 as _k3
from tokfuzz.backends.libraries.segments import encode_each_segment
from tokfuzz.backends.libraries.tiktoken.adapter import Tiktoken

SLICE = 400_000
LONGEST_RUN = 25_000
# `\s` is `str.isspace`, by which the model tells runs apart.
_RUN = re.compile(r"\s+|\S+")


def chunks(text: str) -> Iterator[str]:
    """The pieces that the model encodes one by one."""
    for offset in range(0, len(text), SLICE):
        piece, start = text[offset : offset + SLICE], 0
        for run in _RUN.finditer(piece) if len(piece) > LONGEST_RUN else ():
            for cut in range(run.start() + LONGEST_RUN, run.end(), LONGEST_RUN):
                yield piece[start:cut]
                start = cut
        yield piece[start:]


class Kimi:
    def __init__(self, tokenizer: dict[str, Any]) -> None:
        self.version = version("tokfuzz")
        self._tiktoken = Tiktoken(tokenizer)
        self.decode = self._tiktoken.decode
        self.chat = self._k3_chat if tokenizer["family"] == "kimi_k3" else None

    def encode(self, text: str) -> list[int]:
        return [token for chunk in chunks(text) for token in self._tiktoken.encode(chunk)]

    def encode_ordinary(self, text: str) -> list[int]:
        return [token for chunk in chunks(text) for token in self._tiktoken.encode_ordinary(chunk)]

    encode_segments = encode_each_segment

    def _k3_chat(
        self,
        messages: list[Any],
        tools: list[Any] | None,
        add_generation_prompt: bool,
        continue_final_message: bool,
        chat_template_kwargs: dict[str, Any],
    ) -> list[int]:
        if continue_final_message:
            raise NotImplementedError("continue_final_message")
        if unknown := chat_template_kwargs.keys() - {"thinking", "thinking_effort"}:
            raise NotImplementedError(f"another template argument ({min(unknown)})")
        if not messages:
            raise NotImplementedError("an empty conversation")
        return self.encode_segments(
            _k3.segments(messages, tools, add_generation_prompt=add_generation_prompt, **chat_template_kwargs)
        )


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Kimi:
    if not (tokenizer["family"] or "").startswith("kimi"):
        raise NotImplementedError("is only for Kimi's tokenizers")
    return Kimi(tokenizer)
