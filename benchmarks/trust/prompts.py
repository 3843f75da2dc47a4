"""Renders a conversation with the model's chat template, as tokfuzz's reference does."""

from dataclasses import dataclass
from functools import cache

# Stands after the text that is to be continued, to show where the prompt is cut.
CUT = "TRUST_CONTINUES_HERE"


@dataclass(frozen=True)
class Conversation:
    messages: list[dict]
    tools: list | None
    add_generation_prompt: bool
    continue_final_message: bool
    chat_template_kwargs: dict


@cache
def compiled(template: str):
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    return ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True).from_string(template)


def render(template: str, conversation: Conversation) -> str:
    """Enough for SmolLM2's template, which neither trims a message nor calls a function."""
    messages = [
        {key: value for key, value in message.items() if value is not None}
        for message in conversation.messages
    ]
    continues = conversation.continue_final_message and bool(messages)
    if continues:
        messages[-1]["content"] += CUT
    request = {
        "messages": messages,
        "tools": conversation.tools,
        "add_generation_prompt": conversation.add_generation_prompt,
    }
    prompt = compiled(template).render(conversation.chat_template_kwargs | request)
    return prompt.rpartition(CUT)[0] if continues else prompt


def is_supported(conversation: Conversation) -> bool:
    """The reference refuses the other conversations, so they have no right ids."""
    if conversation.continue_final_message and conversation.add_generation_prompt:
        return False
    return bool(conversation.messages) and all(
        isinstance(message.get("role"), str) and isinstance(message.get("content"), str)
        for message in conversation.messages
    )
