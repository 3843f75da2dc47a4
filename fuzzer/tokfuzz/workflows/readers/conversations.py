"""Rewrites the conversations of Anthropic's Messages, OpenAI's Responses and ShareGPT as OpenAI chat messages.

Chat templates are written for that form. What is in it already stays as it is, and so does what is malformed, so
that the check of the whole call names the field at fault.
"""

from collections.abc import Iterator
from typing import Any

from tokfuzz.workflows.readers import names

_SHAREGPT_ROLES = {
    **dict.fromkeys(("human", "user"), "user"),
    **dict.fromkeys(("gpt", "chatgpt", "bing", "bard", "model", "bot", "function_call"), "assistant"),
    **dict.fromkeys(("observation", "function_response"), "tool"),
}
_TEXT_PARTS = ("input_text", "output_text")
_ABOUT_A_MESSAGE = ("role", "name", "id", "type", "status", "tool", "tool_call_id", "refusal")
_LIKE_CONTENT = ("parts", "text", "value", "message")
_IN_PLACE_OF_CONTENT = ("tool_calls", "function_call", "tools", "reasoning", "reasoning_content", "thinking")


def is_message(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    return (
        "role" in item or ("from" in item and "value" in item) or _type_of(item).startswith("function_call")
    )


def misplaced_text(item: Any) -> str | None:
    """The key of a message's text if it is not `content`, as in Gemini's `parts`. A template would see no text."""
    if not isinstance(item, dict) or "role" not in item:
        return None
    if item.get("content") is not None:
        return None if item["content"] else next(filter(item.get, _LIKE_CONTENT), None)
    if any(map(item.get, _IN_PLACE_OF_CONTENT)):
        return None
    return next(_fields_with_text(item), None)


def _fields_with_text(message: dict[str, Any]) -> Iterator[str]:
    filled = (key for key, value in message.items() if value and isinstance(value, str | list | dict))
    return (key for key in filled if key not in _ABOUT_A_MESSAGE)


def _type_of(item: Any) -> str:
    kind = item.get("type") if isinstance(item, dict) else None
    return kind if isinstance(kind, str) else ""


def chat_messages(items: list[Any], left_out: list[str]) -> list[Any]:
    """Adds the kinds of part that no template can read, such as images, to `left_out`."""
    messages: list[Any] = []
    for item in items:
        kind = _type_of(item)
        if not isinstance(item, dict):
            messages.append(item)
        elif "role" in item:
            message = {k: v for k, v in item.items() if k != "type"} if kind == "message" else item
            messages += _with_parts(message, left_out) if isinstance(item.get("content"), list) else [message]
        elif isinstance(item.get("from"), str) and "value" in item:
            speaker = item["from"].lower()
            messages.append({"role": _SHAREGPT_ROLES.get(speaker, speaker), "content": item["value"]})
            others = (key for key in _fields_with_text(item) if key not in ("from", "value"))
            left_out += (f"{names.shown(key)} of messages" for key in others)
        elif kind == "function_call":
            call = _tool_call(item.get("call_id"), item.get("name"), item.get("arguments"))
            earlier = messages[-1] if messages and isinstance(messages[-1], dict) else {}
            if earlier.get("role") == "assistant" and isinstance(earlier.get("tool_calls", []), list):
                messages[-1] = {**earlier, "tool_calls": [*earlier.get("tool_calls", []), call]}
            else:
                messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        elif kind == "function_call_output":
            messages.append(_tool_result(item.get("call_id"), item.get("output"), left_out))
        elif kind:
            left_out.append(f"{names.shown(kind)} items")
        else:
            messages.append(item)
    return messages


def _with_parts(message: dict[str, Any], left_out: list[str]) -> list[Any]:
    """Anthropic puts a tool's results among a user's parts. They become messages of their own, before the user's."""
    parts: list[Any] = []
    calls, results, thoughts = [], [], []
    for part in message["content"]:
        kind = _type_of(part)
        if kind == "tool_use":
            calls.append(_tool_call(part.get("id"), part.get("name"), part.get("input")))
        elif kind == "tool_result":
            results.append(_tool_result(part.get("tool_use_id"), part.get("content"), left_out))
        elif kind == "thinking" and isinstance(part.get("thinking"), str):
            thoughts.append(part["thinking"])
        else:
            parts += _readable(part, left_out)
    if results and not (parts or calls or thoughts):
        return results
    rewritten = {**message, "content": parts if parts or not message["content"] else ""}
    if thoughts:
        rewritten["reasoning_content"] = "\n".join(thoughts)
    if calls:
        rewritten["tool_calls"] = calls
    return [*results, rewritten]


def _readable(part: Any, left_out: list[str]) -> list[Any]:
    kind = _type_of(part)
    if isinstance(part, str):
        return [{"type": "text", "text": part}]
    if kind in _TEXT_PARTS:
        return [{"type": "text", "text": part.get("text")}]
    # An image with a size and no data is a placeholder, which the backends expand to tokens.
    if kind in ("", "text") or part.keys() <= {"type", "width", "height", "pads"}:
        return [part]
    left_out.append(f"{names.shown(kind)} parts")
    return []


def _tool_call(call_id: Any, name: Any, arguments: Any) -> dict[str, Any]:
    call = {
        "type": "function",
        "function": {"name": name, "arguments": {} if arguments is None else arguments},
    }
    return call if call_id is None else {"id": call_id, **call}


def _tool_result(call_id: Any, content: Any, left_out: list[str]) -> dict[str, Any]:
    if isinstance(content, list):
        content = [kept for part in content for kept in _readable(part, left_out)]
    result = {"role": "tool", "content": content or ""}
    return result if call_id is None else {**result, "tool_call_id": call_id}


def chat_tool(tool: Any, from_responses: bool) -> Any:
    if isinstance(tool, dict) and "input_schema" in tool:
        function = {key: tool[key] for key in ("name", "description") if key in tool}
        return {"type": "function", "function": {**function, "parameters": tool["input_schema"]}}
    if from_responses and _type_of(tool) == "function" and "function" not in tool:
        return {"type": "function", "function": {key: value for key, value in tool.items() if key != "type"}}
    return tool


def with_text_parts_joined(message: dict[str, Any]) -> dict[str, Any]:
    """Many templates take only strings, and for them servers join a message's text parts with line feeds."""
    parts = message.get("content")
    if isinstance(parts, list) and all(part["type"] == "text" for part in parts):
        return {**message, "content": "\n".join(part["text"] for part in parts)}
    return message
