"""Puts a conversation into the form of the chat completions API.

Servers rewrite some conversations by design before they render them. Such conversations count as
unsupported, because a different prompt would be no bug.
"""

import json
from typing import Any

_FIELDS = {
    "system": {"role", "content", "name"},
    "user": {"role", "content", "name"},
    "assistant": {"role", "content", "name", "tool_calls", "reasoning_content"},
    "tool": {"role", "content", "tool_call_id"},
}
_FUNCTION_FIELDS = ["name", "description", "parameters"]


def chat_body(messages: list[Any], tools: list[Any] | None) -> dict[str, Any]:
    if not messages:
        raise NotImplementedError("no messages")
    for tool in tools or ():
        # A server fills in missing fields, drops unknown ones and puts the rest in the order of that list.
        if list(tool) != ["type", "function"] or list(tool["function"] or ()) != _FUNCTION_FIELDS:
            raise NotImplementedError("a tool that the server would rewrite")
    return {"messages": [_message(message) for message in messages], **({"tools": tools} if tools else {})}


def generation_prompt_body(
    messages: list[Any], tools: list[Any] | None, chat_template_kwargs: dict[str, Any], **ending: bool
) -> dict[str, Any]:
    """For a server that always opens the assistant's turn, and may continue a last assistant message unasked."""
    ends_with_assistant = messages and messages[-1]["role"] == "assistant"
    if not ending["add_generation_prompt"] or ending["continue_final_message"] or ends_with_assistant:
        raise NotImplementedError("a prompt that does not end by opening the assistant's turn")
    return chat_body(messages, tools) | {"chat_template_kwargs": chat_template_kwargs}


def _message(message: dict[str, Any]) -> dict[str, Any]:
    if not message.keys() <= _FIELDS.get(message["role"], set()):
        raise NotImplementedError("a role or field outside the chat API")
    if not isinstance(message.get("content"), str):
        raise NotImplementedError("content that is not a string, which servers join or replace")
    if "tool_calls" not in message:
        return message
    if not message["tool_calls"]:
        raise NotImplementedError("an empty list of tool calls, which servers drop")
    return {**message, "tool_calls": [_tool_call(call) for call in message["tool_calls"]]}


def _tool_call(call: dict[str, Any]) -> dict[str, Any]:
    """The API carries arguments as a string, and the server parses it for the template."""
    arguments = call.get("function", {}).get("arguments")
    if call.keys() != {"id", "type", "function"} or not isinstance(arguments, dict):
        raise NotImplementedError("a tool call that the server would rewrite")
    return {**call, "function": {**call["function"], "arguments": json.dumps(arguments, ensure_ascii=False)}}
