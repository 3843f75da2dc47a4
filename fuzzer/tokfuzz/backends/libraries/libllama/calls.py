"""The calls on llama.cpp's tokenizer, in the shape from which a repro is cut.

llama.cpp's C API renders no Jinja. The file's chat template therefore runs on Jinja2, as it does in
llama-cpp-python, and llama.cpp encodes the prompt.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from tokfuzz.backends.libraries.chat_templates import context_of, prompt_of
from tokfuzz.backends.libraries.jinja2.adapter import compile_template
from tokfuzz.backends.libraries.libllama.binding import (
    detokenize,
    load_vocabulary,
    open_library,
    piece,
    tokenize,
)
from tokfuzz.backends.libraries.libllama.load_log import refuse_with_logged_reason
from tokfuzz.backends.libraries.loader import IN_HOST, Files, Operations
from tokfuzz.backends.libraries.refusals import refusal_of
from tokfuzz.backends.libraries.segments import encode_each_segment

BPE = 2
UNKNOWN_OR_CONTROL = 1 | 8
# llama.cpp's converter makes these control tokens even if the original does not flag them special.
_LOOKS_SPECIAL = re.compile(r"<[|｜].*[|｜]>|<unused.*>|<pad>|<mask>|<2mass>|\[@BOS@\]", re.DOTALL)


def _refusal_of_skipping(files: Files, is_control: Callable[[int], bool]) -> Callable[[list[int]], None]:
    """Refuses the ids on which llama.cpp or its converter overrules the original's flag `special` on purpose."""
    roles = set(files.named_tokens.values())
    overruled = {
        token
        for token, text, special in files.markers
        if is_control(token) != special or (special and text not in roles and _LOOKS_SPECIAL.fullmatch(text))
    }

    def refuse(ids: list[int]) -> None:
        if not overruled.isdisjoint(ids):
            raise NotImplementedError("skipping a marker that llama.cpp takes as special or not by its looks")

    return refuse


def load(files: Files) -> Operations:
    llama = open_library(files.options["library"])
    with refuse_with_logged_reason(llama):
        model = load_vocabulary(llama, files.options["file"])
    vocab = llama.llama_model_get_vocab(model)
    size = llama.llama_vocab_n_tokens(vocab)

    def is_control(token: int) -> bool:
        return bool(llama.llama_vocab_get_attr(vocab, token) & UNKNOWN_OR_CONTROL)

    refuse_skipping = _refusal_of_skipping(files, is_control)
    refuse_user_defined = refusal_of(
        [text for token, text, _ in files.markers if not is_control(token)],
        "user-defined tokens, which llama.cpp always matches",
    )

    def encode(text: str, add_special_tokens: bool = False) -> Any:
        return tokenize(llama, vocab, text, add_special=add_special_tokens, parse_special=True)

    def encode_ordinary(text: str) -> Any:
        refuse_user_defined(text)
        return tokenize(llama, vocab, text, add_special=False, parse_special=False)

    def encode_segments(segments: list[Any]) -> list[int]:
        return encode_each_segment(segments, encode, encode_ordinary)

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        """For BPE this joins pieces as llama-server does, since `llama_detokenize` tidies spaces on purpose."""
        if max(ids, default=0) >= size:
            raise IndexError("an id is beyond the vocabulary")
        if skip_special_tokens:
            refuse_skipping(ids)
            ids = [token for token in ids if not is_control(token)]
        if llama.llama_vocab_type(vocab) == BPE:
            return b"".join([piece(llama, vocab, token) for token in ids]).decode(errors="replace")
        return detokenize(llama, vocab, ids).decode(errors="replace")

    def render(context: dict[str, Any]) -> Any:
        for_tools = context["tools"] is not None and llama.llama_model_chat_template(model, b"tool_use")
        source = for_tools or llama.llama_model_chat_template(model, None)
        if source is None:
            raise ValueError("the GGUF holds no chat template")
        return compiled(source.decode()).render(context)

    compiled = cache(compile_template) if IN_HOST else compile_template
    roles = {"bos_token": llama.llama_vocab_bos(vocab), "eos_token": llama.llama_vocab_eos(vocab)}
    role_texts = {
        role: llama.llama_vocab_get_text(vocab, i).decode(errors="replace")
        for role, i in roles.items()
        if i >= 0
    }

    def chat(
        messages: list[Any],
        tools: list[Any] | None,
        add_generation_prompt: bool,
        continue_final_message: bool,
        chat_template_kwargs: dict[str, Any],
    ) -> Any:
        context = context_of(messages, tools, add_generation_prompt, role_texts | chat_template_kwargs)
        return encode(prompt_of(render, context, continue_final_message))

    return locals()
