import json
import re

import pytest

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call
from tokfuzz.model.case_json import case_from_json, case_to_json

CASE = (
    Call("encode", " " * 500 + "\r\x00\ud800", {"add_special_tokens": True}),
    Call("decode", [64, 163585], {"skip_special_tokens": True}),
    Call("encode_batch", ["a" * 40, ""]),
    Call("encode_segments", [{"text": "b" * 40, "allow_special": False}]),
    Call(
        "chat",
        [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}],
        {"tools": [{"type": "function"}]},
    ),
)


@pytest.mark.parametrize("compact", [False, True])
def test_a_case_survives_json(compact):
    assert case_from_json(json.loads(json.dumps(case_to_json(CASE, compact=compact)))) == CASE


def test_options_at_their_defaults_make_no_other_case():
    data = {"calls": [{"op": "chat", "messages": [], "tools": None, "add_generation_prompt": True}]}
    assert case_from_json(data) == (Call("chat", []),)


def chat(message):
    return {"op": "chat", "messages": [message]}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"op": "encod", "text": ""}, 'calls[0].op is "encod"; did you mean encode?'),
        ({"op": "encode"}, "calls[0].text is missing"),
        ({"op": "encode", "txt": "a"}, "calls[0].txt is not a field of encode; did you mean text?"),
        ({"op": "encode", "text": [["a", -1]]}, "calls[0].text[0] must be a unit and a count"),
        ({"op": "encode", "text": [["a", 10**15]]}, "past the limit"),
        ({"op": "decode", "ids": [1, True]}, "calls[0].ids[1] must be an integer"),
        ({"op": "decode", "ids": [-1]}, "calls[0].ids[0] must be between 0 and"),
        ({"op": "encode_segments", "segments": [{"text": ""}]}, "segments[0].allow_special is missing"),
        (chat({"content": "Hi"}), "calls[0].messages[0].role is missing"),
        (chat({"role": "user", "content": 3}), "messages[0].content must be a string or a list or null"),
        (chat({"role": "user", "content": [{"type": "text"}]}), "messages[0].content[0].text is missing"),
        (
            chat({"role": "assistant", "tool_calls": [{"function": {}}]}),
            "tool_calls[0].function.name is missing",
        ),
        (chat({"role": "user", "x": json.loads("[" * 99 + "]" * 99)}), "nested more than 64"),
    ],
)
def test_a_malformed_case_names_the_field(call, message):
    with pytest.raises(TokfuzzError, match=re.escape(message)):
        case_from_json({"calls": [call]})
