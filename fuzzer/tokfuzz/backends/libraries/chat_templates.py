"""What surrounds a template engine in `apply_chat_template`, so that two engines differ only as engines."""

import json
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from tokfuzz.backends.libraries.tokenizer_files import require

Render = Callable[[dict[str, Any]], str]

_COMPILE_SECONDS = 3
# Not a whole number of any unit, so that seconds and their fractions change too.
_CLOCK_SLACK = timedelta(seconds=100.001)
# Put after the text to be continued. Its last space shows whether the template trims that text.
_CUT = "TOKFUZZ_CONTINUES_HERE "


def strftime_now(format: str) -> str:
    """The real date, which a server has too, unless another backend may read another one."""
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
    """Neither engine's own filter is used for prompts: both escape HTML."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


FUNCTIONS: dict[str, Any] = {"strftime_now": strftime_now, "raise_exception": raise_exception}


def template_of(tokenizer: dict[str, Any]) -> str:
    if not tokenizer["chat_template"]:
        raise NotImplementedError("needs a chat template")
    return str(tokenizer["chat_template"])


class _OutOfTime(BaseException):
    """Not an `Exception`, which Jinja2 takes to mean that an expression is no constant."""


@contextmanager
def compiling() -> Iterator[None]:
    """Limits the CPU time of compiling a template, during which its constant expressions are computed."""

    def interrupt(*_: Any) -> None:
        raise _OutOfTime

    signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, _COMPILE_SECONDS)
    try:
        yield
    except _OutOfTime:
        raise NotImplementedError(f"the chat template does not compile within {_COMPILE_SECONDS} s") from None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _for_template(message: dict[str, Any]) -> dict[str, Any]:
    """As transformers 5.27 hands it over: without null fields, and with reasoning under each usual name."""
    message = {key: value for key, value in message.items() if value is not None}
    for name in ("reasoning_content", "thinking", "reasoning"):
        if name in message:
            return {"thinking": message[name]} | message | {"reasoning_content": message[name]}
    return message


def _marked(content: Any) -> tuple[Any, str]:
    """The content with the cut after its last text, and that text."""
    if isinstance(content, str):
        return content + _CUT, content
    for place, part in reversed(list(enumerate(content or []))):
        if "text" in part:
            return [*content[:place], part | {"text": part["text"] + _CUT}, *content[place + 1 :]], part[
                "text"
            ]
    raise ValueError("the final message has no text to continue")


def _cut(prompt: str, final_text: str) -> str:
    before, cut, after = prompt.rpartition(_CUT.strip())
    if not cut or final_text.strip() not in prompt:
        raise ValueError("the template leaves out the message to be continued")
    return before if after.startswith(" ") else before.rstrip()


class Templated:
    """Renders a conversation, and encodes the prompt whole, with no special tokens added."""

    def __init__(self, tokenizer: dict[str, Any], render: Render, version: str) -> None:
        from tokfuzz.backends.libraries.tokenizers.adapter import unbounded

        self.version = version
        self._render = render
        self._named_tokens = tokenizer["named_tokens"] or {}
        self._tokenizer = unbounded(require(tokenizer, "json_file"))

    def encode(self, text: str) -> Any:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def chat(
        self,
        messages: list[Any],
        tools: list[Any] | None,
        add_generation_prompt: bool,
        continue_final_message: bool,
        chat_template_kwargs: dict[str, Any],
    ) -> Any:
        if not messages:
            raise ValueError("the conversation is empty")
        messages = [_for_template(message) for message in messages]
        final_text = ""
        if continue_final_message:
            if add_generation_prompt:
                raise ValueError("continue_final_message excludes add_generation_prompt")
            messages[-1]["content"], final_text = _marked(messages[-1].get("content"))
        request = {"messages": messages, "tools": tools, "add_generation_prompt": add_generation_prompt}
        prompt = self._render({"documents": None} | self._named_tokens | chat_template_kwargs | request)
        return self.encode(_cut(prompt, final_text) if continue_final_message else prompt)
