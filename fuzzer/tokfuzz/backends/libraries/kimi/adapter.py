"""Behaves like Kimi's own tokenizer without running its code: it cuts long text into chunks for tiktoken,
and renders K3's prompts. It is part of tokfuzz, so no repro is cut from it."""

import re
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from tokfuzz.backends.libraries.kimi import k3
from tokfuzz.backends.libraries.loader import Files
from tokfuzz.backends.libraries.segments import encode_each_segment
from tokfuzz.backends.libraries.tiktoken import adapter as tiktoken

SLICE = 400_000
LONGEST_RUN = 25_000
# The model splits text into runs with `str.isspace`, which matches the same characters as `\s`.
_RUN = re.compile(r"\s+|\S+")


def chunks(text: str) -> Iterator[str]:
    """Cuts every `SLICE` characters, and within any run of spaces or non-spaces that exceeds `LONGEST_RUN`."""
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
        self._tiktoken = tiktoken.load(tokenizer, {})
        self.decode = self._tiktoken.decode
        self.chat = self._k3_chat if tokenizer["family"] == "kimi_k3" else None
        files = Files(tokenizer, {})
        self._efforts = k3.EFFORTS_OF_K3_1 if files.model_type == "kimi_k31" else k3.EFFORTS
        named = sorted(
            (one["text"] for one in tokenizer["markers"] if not one["reserved"]), key=len, reverse=True
        )
        self._split_at_markers = re.compile(f"({'|'.join(map(re.escape, named)) or '(?!)'})").split

    def encode(self, text: str) -> list[int]:
        """As servers call it, with a keyword. transformers then splits off the named markers before the chunker."""
        pieces = self._split_at_markers(text) if len(text) > LONGEST_RUN else [text]
        return [token for piece in pieces for token in self._encode_with_markers(piece)]

    def _encode_with_markers(self, text: str) -> list[int]:
        return [token for chunk in chunks(text) for token in self._tiktoken.encode(chunk)]

    def encode_ordinary(self, text: str) -> list[int]:
        return [token for chunk in chunks(text) for token in self._tiktoken.encode_ordinary(chunk)]

    def encode_segments(self, segments: list[Any]) -> list[int]:
        return encode_each_segment(segments, self._encode_with_markers, self.encode_ordinary)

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
        options = {"add_generation_prompt": add_generation_prompt, **chat_template_kwargs}
        return self.encode_segments(k3.segments(messages, tools, efforts=self._efforts, **options))


def load(tokenizer: dict[str, Any], options: dict[str, Any]) -> Kimi:
    if not (tokenizer["family"] or "").startswith("kimi"):
        raise NotImplementedError("is only for Kimi's tokenizers")
    return Kimi(tokenizer)
