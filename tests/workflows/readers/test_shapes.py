"""The prompt is found in each shape of request and data set, and whatever else the record holds is named."""

import json

import pytest

from tokfuzz.model.case import Call, make_call
from tokfuzz.workflows.readers.records import PromptFile

USER, SYSTEM = {"role": "user", "content": "Hi"}, {"role": "system", "content": "Be brief"}
A, B = Call("encode", "a"), Call("encode", "b")
FUNCTION = {"name": "f", "parameters": {"type": "object"}}
TOOLS = [{"type": "function", "function": FUNCTION}]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def chat(*messages, **options):
    return make_call("chat", list(messages), **options)


def text_part(text):
    return {"type": "text", "text": text}


def tool_turns(arguments, **fields):
    call = {"id": "t", "type": "function", "function": {"name": "f", "arguments": arguments}}
    return [
        {"role": "assistant", "content": "", **fields, "tool_calls": [call]},
        {"role": "tool", "content": "3", "tool_call_id": "t"},
    ]


ANTHROPIC = {
    "model": "m",
    "system": [text_part("Be brief")],
    "messages": [
        {"role": "user", "content": [text_part("Hi"), {"type": "image", "source": {"data": "AAAA"}}]},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm", "signature": "x"},
                {"type": "tool_use", "id": "t", "name": "f", "input": {"a": 1}},
            ],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "3"}]},
    ],
    "tools": [{"name": "f", "input_schema": {"type": "object"}}],
}
FROM_ANTHROPIC = chat(SYSTEM, USER, *tool_turns({"a": 1}, reasoning_content="Hm"), tools=TOOLS)
RESPONSES = {
    "instructions": "Be brief",
    "input": [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "t", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "t", "output": "3"},
    ],
    "tools": [{"type": "function", **FUNCTION}],
}
SHAREGPT = [{"from": "system", "value": "Be brief"}, {"from": "human", "value": "Hi"}]

SHAPES = {
    "chat": ({"messages": [USER], "tools": TOOLS, "top_p": 1}, [chat(USER, tools=TOOLS)], ()),
    "image": (
        {"messages": [{**USER, "content": [IMAGE, text_part("Hi")]}]},
        [chat(USER)],
        ("image_url parts",),
    ),
    "completions": ({"prompt": ["a", "b"], "suffix": "c"}, [A, B], ("suffix",)),
    "fine-tuning": ({"prompt": "a", "completion": "b"}, [A], ("completion",)),
    "embeddings": ({"url": "/v1/embeddings", "body": {"input": ["a", "b"]}}, [A, B], ()),
    "one embedding": ({"model": "m", "input": "a"}, [A], ()),
    "responses": (RESPONSES, [chat(SYSTEM, USER, *tool_turns("{}"), tools=TOOLS)], ("reasoning items",)),
    "responses with a format": (
        {"text": {"format": {"type": "text"}}, "input": [USER]},
        [chat(USER)],
        ("text",),
    ),
    "responses batch": ({"url": "/v1/responses", "body": {"input": "Hi"}}, [chat(USER)], ()),
    "anthropic": (ANTHROPIC, [FROM_ANTHROPIC], ("image parts",)),
    "anthropic batch": ({"custom_id": "c", "params": ANTHROPIC}, [FROM_ANTHROPIC], ("image parts",)),
    "sharegpt": ({"conversations": SHAREGPT}, [chat(SYSTEM, USER)], ()),
    "alpaca": ({"instruction": "a", "input": "b", "output": "c"}, [Call("encode", "a\n\nb")], ("output",)),
    "alpaca without input": ({"instruction": "a", "input": ""}, [A], ()),
    "log": ({"http": {"request": {"prompt": "a"}}, "response": {"text": "b"}}, [A], ("response",)),
    "log with a body as text": ({"op": "POST", "requestBody": '{"prompt": "a"}'}, [A], ("op",)),
    "the only text": ({"question": "a", "score": 1}, [A], ()),
    "bare messages": ([SYSTEM, USER], [chat(SYSTEM, USER)], ()),
    "prompt before text": ({"text": "b", "prompt": "a"}, [A], ("text",)),
}


def read(folder, record, *args, **options):
    (folder / "p.json").write_text(json.dumps(record))
    (found,) = PromptFile(folder / "p.json", *args, **options).records()
    return found


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(tmp_path, shape):
    record, calls, left_out = SHAPES[shape]
    found = read(tmp_path, record)
    assert (list(found.calls), found.left_out) == (calls, left_out)


@pytest.mark.parametrize(
    ("record", "field", "call"),
    [
        ({"prompt": "a", "text": "b"}, "text", B),
        ({"x": {"Query Text": "a"}}, "x.query_text", A),
        ({"x.y": "a", "x": {"y": "b"}}, "x.y", A),
        ({"turns": ["a", "b"]}, "turns.-1", B),
        ({"chat": json.dumps([USER])}, "chat", chat(USER)),
        ({"prompt": json.dumps([USER])}, "prompt", Call("encode", json.dumps([USER]))),
        ({"chosen": [USER], "rejected": [SYSTEM], "system": "Be brief"}, "chosen", chat(SYSTEM, USER)),
        ({"old": {"prompt": "a"}, "new": {"prompt": "b"}}, "new", B),
    ],
)
def test_a_field_is_a_name_or_a_path(tmp_path, record, field, call):
    assert read(tmp_path, record, field).calls == (call,)


def test_text_parts_are_joined_unless_they_are_to_be_kept(tmp_path):
    message = {"role": "user", "content": [text_part("a"), text_part("b")]}
    assert read(tmp_path, {"messages": [message]}).calls == (chat({**USER, "content": "a\nb"}),)
    assert read(tmp_path, {"messages": [message]}, keep_parts=True).calls == (chat(message),)


def test_what_else_a_sharegpt_message_holds_is_named(tmp_path):
    record = {"conversations": [{"from": "gpt", "value": "a", "tool_calls": [{"name": "f"}], "weight": 1}]}
    assert read(tmp_path, record).left_out == ("tool_calls of messages",)


def test_a_batch_files_own_id_comes_first(tmp_path):
    assert read(tmp_path, {"id": "batch_req_1", "custom_id": "mine", "body": {"prompt": "a"}}).id == "mine"
    assert read(tmp_path, {"requestId": 0, "prompt": "a"}).id == 0
