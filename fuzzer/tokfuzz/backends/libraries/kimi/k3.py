"""Renders a conversation as Kimi K3's prompt: segments that are each encoded alone.

A conversation that the model refuses raises ValueError. One for which the model's documentation gives no
answer raises NotImplementedError.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

Segment = dict[str, Any]
Message = dict[str, Any]

DEFAULT_EFFORT = "max"
MAX_IMAGE_PADS = 1 << 20
_PADS_PER_SEGMENT = 1000
EFFORTS = ("low", "high", "max")
EFFORTS_OF_K3_1 = ("low", "medium", "high", "max")
_EFFORT_DIRECTIVE = (
    "`thinking_effort` guides on how much to think in your thinking channel (not including the response "
    "channel), supported values include `low`, `medium`, `high`, and `max`.\n"
    "Now the system is invoked with `thinking_effort={}`."
)
_TOOL_DECLARATION = "# Tools\nHere are the available tools, described in JSONSchema.\n\n```json\n{}\n```"
_BEFORE_A_VALUE = re.compile(r"[ \t\r\n]*[{:,]?[ \t\r\n]*")
_JSON_TYPES = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    type(None): "null",
    list: "array",
    dict: "object",
}


def segments(
    messages: list[Message],
    tools: list[Any] | None = None,
    *,
    add_generation_prompt: bool = True,
    thinking: bool = True,
    thinking_effort: str | None = DEFAULT_EFFORT,
    efforts: tuple[str, ...] = EFFORTS,
) -> list[Segment]:
    """The prompt's segments. `thinking_effort=None` leaves out the system message about the effort."""
    prompt: list[Segment] = []
    if tools:
        declared = json.dumps(tools, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
        prompt += _message([_text(_TOOL_DECLARATION.format(declared))], role="system", type="tool-declare")
    if thinking and thinking_effort is not None:
        if thinking_effort not in efforts:
            raise ValueError(f"thinking_effort must be one of {', '.join(efforts)}, not {thinking_effort!r}")
        directive = _text(_EFFORT_DIRECTIVE.format(thinking_effort))
        prompt += _message([directive], role="system", type="thinking-effort")
    prompt += _conversation(messages, thinking)
    if add_generation_prompt:
        prompt += [*_open("message", role="assistant"), *_open("think" if thinking else "response")]
    return [segment for segment in prompt if segment["text"]]


def _text(text: str) -> Segment:
    if not isinstance(text, str):
        raise NotImplementedError(f"{type(text).__name__} in place of text")
    return {"text": text, "allow_special": False}


def _control(text: str) -> Segment:
    return {"text": text, "allow_special": True}


def _open(tag: str, **attributes: object) -> list[Segment]:
    words = [tag]
    for key, value in attributes.items():
        words += [f" {key}", '="', str(value).replace("&", "&amp;").replace('"', "&quot;"), '"']
    return [_control("<|open|>"), *map(_text, words), _control("<|sep|>")]


def _element(tag: str, body: Iterable[Segment], **attributes: object) -> list[Segment]:
    return [*_open(tag, **attributes), *body, _control("<|close|>"), _text(tag), _control("<|sep|>")]


def _message(body: Iterable[Segment], **attributes: object) -> list[Segment]:
    return [*_element("message", body, **attributes), _control("<|end_of_msg|>")]


def _conversation(messages: list[Message], thinking: bool) -> Iterator[Segment]:
    calls: list[Any] = []
    answered = 0
    for role, run in groupby(messages, lambda message: message["role"]):
        if role == "tool":
            for result in _in_call_order(list(run), calls):
                tool = _tool_name(result, calls[answered:])
                answered += 1
                yield from _message(_content(result), role="tool", tool=tool, index=answered)
            continue
        for message in run:
            if role not in ("system", "user", "assistant"):
                raise NotImplementedError(f"another role ({role!r})")
            if message.get("tools"):
                raise NotImplementedError("tools declared within a message")
            body = _assistant_body(message, thinking) if role == "assistant" else _content(message)
            yield from _message(body, role=role, **({"name": message["name"]} if message.get("name") else {}))
            if role == "assistant":
                calls, answered = message.get("tool_calls") or [], 0


def _content(message: Message) -> Iterator[Segment]:
    content = message.get("content")
    if not isinstance(content, list):
        yield _text("" if content is None else content)
        return
    for part in content:
        if part.get("type") == "text":
            yield _text(part["text"])
        elif part.get("type") == "image" and {"width", "height", "pads"} <= part.keys():
            yield from _image(part["width"], part["height"], part["pads"])
        else:
            raise NotImplementedError("a content part that is neither text nor an image of known size")


def _image(width: int, height: int, pads: int) -> Iterator[Segment]:
    if pads > MAX_IMAGE_PADS:
        raise NotImplementedError(f"an image of more than {MAX_IMAGE_PADS} pads")
    yield _control(f"<|media_begin|>image {width}x{height}<|media_content|>")
    # The model encodes one pad and repeats its id. Here the pads are text, so they go into segments that
    # are too short for the chunker to cut in the middle of a pad.
    for done in range(0, pads, _PADS_PER_SEGMENT):
        yield _control("<|media_pad|>" * min(_PADS_PER_SEGMENT, pads - done))
    yield _control("<|media_end|>")


def _assistant_body(message: Message, thinking: bool) -> Iterator[Segment]:
    if thinking:
        reasoning = _text(message.get("reasoning_content") or message.get("reasoning") or "")
        yield from _element("think", [reasoning] if reasoning["text"].strip() else [])
    yield from _element("response", _content(message))
    calls: list[Segment] = []
    for index, call in enumerate(message.get("tool_calls") or [], start=1):
        function = _function(call)
        calls += _element("call", _arguments(function.get("arguments")), tool=function["name"], index=index)
    if calls:
        yield from _element("tools", calls)


def _function(call: Any) -> Any:
    return call.get("function", call)


def _arguments(arguments: Any) -> Iterator[Segment]:
    if arguments is None or arguments == "":
        return
    if isinstance(arguments, str):
        try:
            values = _values_as_written(arguments)
        except ValueError:
            yield from _element("json", [_text(arguments)], type="object")
            return
    elif isinstance(arguments, dict):
        values = {key: (value, json.dumps(value, ensure_ascii=False)) for key, value in arguments.items()}
    else:
        raise ValueError("a tool call's arguments must be a JSON object")
    for key, (value, literal) in values.items():
        written = value if isinstance(value, str) else literal
        yield from _element("argument", [_text(written)], key=key, type=_JSON_TYPES[type(value)])


def _values_as_written(source: str) -> dict[str, tuple[Any, str]]:
    """Each value of a JSON object, with its literal: the model keeps `1e2` and `[1,2]` as the caller wrote them."""
    if not isinstance(json.loads(source), dict):
        raise ValueError("not a JSON object")
    items: list[tuple[Any, str]] = []
    end = 0
    while (gap := _BEFORE_A_VALUE.match(source, end)) and source[gap.end()] != "}":
        value, end = json.JSONDecoder().raw_decode(source, gap.end())
        items.append((value, source[gap.end() : end]))
    return {key: value for (key, _), value in zip(items[::2], items[1::2], strict=True)}


def _in_call_order(results: list[Message], calls: list[Any]) -> list[Message]:
    """Sorts and names tool results by the calls that they answer, if every result's id matches a call."""
    ids = [call.get("id") for call in calls]
    wanted = [result.get("tool_call_id") for result in results]
    if any(call_id is None or call_id not in ids for call_id in wanted):
        return results
    placed = sorted(zip(map(ids.index, wanted), results, strict=True), key=lambda pair: pair[0])
    return [result | {"tool": _function(calls[place])["name"]} for place, result in placed]


def _tool_name(result: Message, unanswered: list[Any]) -> Any:
    name = result.get("tool", result.get("name"))
    if name is not None:
        return name
    if not unanswered:
        raise ValueError("a tool message needs a name, or a call that it answers")
    return _function(unanswered[0])["name"]
