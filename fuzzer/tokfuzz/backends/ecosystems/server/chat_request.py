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


def chat_body(
    messages: list[Any], tools: list[Any] | None, *, any_text: bool = False, written_arguments: bool = False
) -> dict[str, Any]:
    """With `any_text`, content may also be null or a list of text parts. With `written_arguments`, the arguments of
    a tool call may also be a JSON object in a string, which suits a model whose own renderer parses them."""
    if not messages:
        raise NotImplementedError("no messages")
    for tool in tools or ():
        # A server fills in missing fields, drops unknown ones and puts the rest in the order of that list.
        if list(tool) != ["type", "function"] or list(tool["function"] or ()) != _FUNCTION_FIELDS:
            raise NotImplementedError("a tool that the server would rewrite")
    messages = [_message(message, any_text, written_arguments) for message in messages]
    return {"messages": messages, **({"tools": tools} if tools else {})}


def generation_prompt_body(
    messages: list[Any], tools: list[Any] | None, chat_template_kwargs: dict[str, Any], **ending: bool
) -> dict[str, Any]:
    """For a server that always opens the assistant's turn, and may continue a last assistant message unasked."""
    ends_with_assistant = messages and messages[-1]["role"] == "assistant"
    if not ending["add_generation_prompt"] or ending["continue_final_message"] or ends_with_assistant:
        raise NotImplementedError("a prompt that does not end by opening the assistant's turn")
    return chat_body(messages, tools) | {"chat_template_kwargs": chat_template_kwargs}


def _message(message: dict[str, Any], any_text: bool, written_arguments: bool) -> dict[str, Any]:
    if not message.keys() <= _FIELDS.get(message["role"], set()):
        raise NotImplementedError("a role or field outside the chat API")
    content = message.get("content")
    if not any_text and not isinstance(content, str):
        raise NotImplementedError("content that is not a string, which servers join or replace")
    if isinstance(content, list) and any(part.keys() != {"type", "text"} for part in content):
        raise NotImplementedError("a part of the content that is not text")
    if "tool_calls" not in message:
        return message
    if not message["tool_calls"]:
        raise NotImplementedError("an empty list of tool calls, which servers drop")
    return {**message, "tool_calls": [_tool_call(call, written_arguments) for call in message["tool_calls"]]}


def _tool_call(call: dict[str, Any], written_arguments: bool) -> dict[str, Any]:
    """The API carries arguments as a string, and the server parses it for the template."""
    arguments = call.get("function", {}).get("arguments")
    is_written = written_arguments and _holds_an_object(arguments)
    if call.keys() != {"id", "type", "function"} or not (is_written or isinstance(arguments, dict)):
        raise NotImplementedError("a tool call that the server would rewrite")
    written = arguments if is_written else json.dumps(arguments, ensure_ascii=False)
    return {**call, "function": {**call["function"], "arguments": written}}


def _holds_an_object(arguments: object) -> bool:
    try:
        return isinstance(arguments, str) and isinstance(json.loads(arguments), dict)
    except (ValueError, RecursionError):
        return False
