"""Planted bugs in building a chat prompt."""

import html
import json
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from ..planting import Pair, planted
from ..vocabularies import SMOLLM2
from ..witnesses import MARKER, chatting

HI = ("user", "Hi")


def with_contents(chat, change: Callable[[str], str], role: str | None = None):
    """The conversation with the text of each message changed, or only that of one role."""
    messages = [
        message | {"content": change(message["content"])} if role in (None, message["role"]) else message
        for message in chat.messages
    ]
    return replace(chat, messages=messages)


@planted("chat", chatting(("user", " Hi")))
def user_trimmed(step, chat):
    """The server trims what the user typed."""
    return step(with_contents(chat, str.strip, "user"))


@planted("chat", chatting(HI, ("assistant", "Yes "), HI))
def assistant_trimmed(step, chat):
    """Earlier answers lose their trailing whitespace, as a prefill must."""
    return step(with_contents(chat, str.rstrip, "assistant"))


@planted("chat", chatting(HI, ("assistant", ""), HI))
def empty_message_dropped(step, chat):
    """An empty string is taken for missing content."""
    return step(replace(chat, messages=[message for message in chat.messages if message["content"]]))


@planted("chat", chatting(HI, ("system", "Be brief"), HI))
def later_system_dropped(step, chat):
    """Only a system message at the start is kept."""
    later = [message for message in chat.messages[1:] if message["role"] != "system"]
    return step(replace(chat, messages=chat.messages[:1] + later))


@planted("chat", chatting(HI, ("tool", "1"), HI))
def tool_message_dropped(step, chat):
    """Results of tools are left out when the request names no tools."""
    return step(
        replace(chat, messages=[each for each in chat.messages if chat.tools or each["role"] != "tool"])
    )


@planted("chat", chatting(*[HI, ("assistant", "Yes")] * 2, HI))
def history_capped(step, chat):
    """A default window keeps the last four messages."""
    return step(replace(chat, messages=chat.messages[-4:]))


@planted("chat", chatting(HI, ("user", "Hello")))
def same_role_merged(step, chat):
    """Neighbouring messages of one role are joined, for templates that demand alternation."""
    messages = [
        {"role": role, "content": "\n\n".join(message["content"] for message in group)}
        for role, group in groupby(chat.messages, key=lambda message: message["role"])
    ]
    return step(replace(chat, messages=messages))


@planted("chat", chatting(HI, ("assistant", "Yes"), ("tool", "1")))
def tool_becomes_user(step, chat):
    """The enum of roles has no tool."""
    messages = [each | {"role": "user"} if each["role"] == "tool" else each for each in chat.messages]
    return step(replace(chat, messages=messages))


@planted("chat", chatting(("user", "a & b")))
def html_escaped(step, chat):
    """The template engine's autoescape is left on."""
    return step(with_contents(chat, lambda text: html.escape(text, quote=False)))


@planted("chat", chatting(("user", "caf\xe9")))
def json_escaped(step, chat):
    """Characters outside ASCII keep the escapes of the request's JSON."""
    return step(
        with_contents(chat, lambda text: re.sub("[^\0-\x7f]+", lambda m: json.dumps(m[0])[1:-1], text))
    )


@planted("chat", chatting(("user", f"a{MARKER}b")))
def markers_removed(step, chat):
    """Markers in a message are deleted to stop injection."""
    return step(with_contents(chat, lambda text: step.vocabulary.marker_regex.sub("", text)))


@planted("prompt", chatting(("user", "a\r\nb")))
def line_ends_normalized(step, prompt):
    """The engine's newline_sequence is applied to the output, not only to the template."""
    return step(re.sub("\r\n?", "\n", prompt))


@planted("chat", chatting(HI, add_generation_prompt=False))
def generation_prompt_forced(step, chat):
    """A flag that is false is taken for one that is unset, after a user's message."""
    forced = chat.messages[-1]["role"] == "user" and not chat.continue_final_message
    return step(replace(chat, add_generation_prompt=chat.add_generation_prompt or forced))


@planted("chat", chatting(HI, ("assistant", "Yes"), add_generation_prompt=False, continue_final_message=True))
def continuation_ignored(step, chat):
    """continue_final_message is not passed on."""
    return step(replace(chat, continue_final_message=False))


@planted("chat", chatting(HI, ("assistant", "Yes")))
def no_prompt_after_assistant(step, chat):
    """The generation prompt is left out when the assistant spoke last."""
    wanted = chat.add_generation_prompt and chat.messages[-1]["role"] != "assistant"
    return step(replace(chat, add_generation_prompt=wanted))


@planted("prompt", chatting(HI, ("assistant", "Yes"), add_generation_prompt=False))
def final_newline_lost(step, prompt):
    """Without keep_trailing_newline, the newline after the last message is lost."""
    return step(prompt[:-1] if prompt.endswith("<|im_end|>\n") else prompt)


PAIRS = [
    Pair(user_trimmed, assistant_trimmed, SMOLLM2),
    Pair(empty_message_dropped, later_system_dropped, SMOLLM2),
    Pair(html_escaped, json_escaped, SMOLLM2),
    Pair(generation_prompt_forced, continuation_ignored, SMOLLM2),
    Pair(tool_message_dropped, history_capped, SMOLLM2),
    Pair(same_role_merged, tool_becomes_user, SMOLLM2),
    Pair(markers_removed, line_ends_normalized, SMOLLM2),
    Pair(no_prompt_after_assistant, final_newline_lost, SMOLLM2),
]
