"""Does what `apply_chat_template` does around a template engine, so that only the engines can differ."""

import json
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Any

import tokenizers

from tokfuzz.backends.libraries.loader import IN_HOST, Files, Operations
from tokfuzz.backends.libraries.tokenizers.adapter import remove_blocks
from tokfuzz.model.payloads import texts_in

# How far apart two backends may read the clock. The odd value makes seconds and their fractions differ too.
_CLOCK_SLACK = timedelta(seconds=100.001)
# This marks the end of the text to be continued. Its last space shows whether the template trims that text.
_CUT = "TOKFUZZ_CONTINUES_HERE "
# When transformers sanitizes a request, it wraps markers in these two characters, and deletes any that it finds.
_SANITIZER_SIGNS = ("\U000f0000", "\U000f0001")


def strftime_now(format: str) -> str:
    """The current date or time, as a server would print it."""
    now = datetime.now()
    if (now - _CLOCK_SLACK).strftime(format) != (now + _CLOCK_SLACK).strftime(format):
        raise NotImplementedError("the template prints a time or date that is about to change")
    return now.strftime(format)


def raise_exception(message: str) -> None:
    raise ValueError(message)


def tojson(
    value: Any,
    ensure_ascii: bool = False,
    indent: Any = None,
    separators: Any = None,
    sort_keys: bool = False,
) -> str:
    """Replaces the engine's own filter, which escapes HTML."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


FUNCTIONS: dict[str, Any] = {"strftime_now": strftime_now, "raise_exception": raise_exception}


def _for_template(message: dict[str, Any]) -> dict[str, Any]:
    """As transformers 5.27 does, drops null fields and copies the reasoning to each of its usual names."""
    message = {key: value for key, value in message.items() if value is not None}
    for name in ("reasoning_content", "thinking", "reasoning"):
        if name in message:
            return {"thinking": message[name]} | message | {"reasoning_content": message[name]}
    return message


def _mark_end(message: dict[str, Any]) -> str:
    """Appends the cut to the message's last text, and returns that text."""
    content = message.get("content")
    if isinstance(content, str):
        message["content"] = content + _CUT
        return content
    parts = message["content"] = [dict(part) for part in content or []]
    for part in reversed(parts):
        if "text" in part:
            final_text: str = part["text"]
            part["text"] += _CUT
            return final_text
    raise ValueError("the final message has no text to continue")


def _continued(render: Callable[[dict[str, Any]], str], context: dict[str, Any]) -> str:
    """The prompt up to the end of the final message's text."""
    if context["add_generation_prompt"]:
        raise ValueError("continue_final_message excludes add_generation_prompt")
    final_text = _mark_end(context["messages"][-1])
    prompt = render(context)
    before, cut, after = prompt.rpartition(_CUT.strip())
    if not cut or final_text.strip() not in prompt:
        raise ValueError("the template leaves out the message to be continued")
    return before if after.startswith(" ") else before.rstrip()


def context_of(messages: list[Any], tools: Any, add_generation_prompt: bool, extra: dict[str, Any]) -> Any:
    if IN_HOST and not messages:
        raise ValueError("the conversation is empty")
    messages = [_for_template(message) for message in messages]
    request = {"messages": messages, "tools": tools, "add_generation_prompt": add_generation_prompt}
    return {"documents": None} | extra | request


def prompt_of(render: Callable[[dict[str, Any]], str], context: Any, continue_final_message: bool) -> str:
    return _continued(render, context) if continue_final_message else render(context)


def by_tools(
    render: Callable[[dict[str, Any]], str], render_with_tools: Callable[[dict[str, Any]], str]
) -> Callable[[dict[str, Any]], str]:
    """As transformers does, takes the model's `tool_use` template whenever tools are given, even an empty list."""
    return lambda context: (render if context["tools"] is None else render_with_tools)(context)


def refuse_markers_if(sanitizes: bool, markers: Iterable[str], request: Any) -> None:
    """With `sanitize_control_tokens`, transformers encodes a marker in a request as text. That is not modelled."""
    if sanitizes and any(marker in text for text in texts_in(request) for marker in markers):
        raise NotImplementedError(
            "a marker in a conversation, which sanitize_control_tokens makes plain text"
        )


def chat_operations(files: Files, render: Callable[[dict[str, Any]], str]) -> Operations:
    """`chat` renders a conversation, and encodes the whole prompt with no special tokens added."""
    tokenizer = tokenizers.Tokenizer.from_file(files.json_file)
    if files.may_have_blocks:
        remove_blocks(tokenizer)
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    sanitizes = bool(files.config.get("sanitize_control_tokens"))
    markers = [*files.specials, *_SANITIZER_SIGNS]

    def encode(text: str) -> Any:
        if files.options.get("code_points"):
            return list(map(ord, text))
        return tokenizer.encode(text, add_special_tokens=False).ids

    def chat(
        messages: list[Any],
        tools: list[Any] | None,
        add_generation_prompt: bool,
        continue_final_message: bool,
        chat_template_kwargs: dict[str, Any],
    ) -> Any:
        refuse_markers_if(sanitizes, markers, [messages, tools, chat_template_kwargs])
        context = context_of(
            messages, tools, add_generation_prompt, files.named_tokens | chat_template_kwargs
        )
        return encode(prompt_of(render, context, continue_final_message))

    return locals()
