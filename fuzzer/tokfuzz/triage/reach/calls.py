"""Makes everyday calls of any operation from everyday texts: prompts, ids, batches, conversations and sessions."""

import json
from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from typing import Any, NamedTuple

from tokfuzz.backends.client import Host
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Call, Case
from tokfuzz.model.payloads import (
    ID_LISTS,
    IDS,
    MESSAGES,
    NOTHING,
    SEGMENTS,
    TEXT,
    TEXT_OR_PAIR,
    Message,
    Payload,
    Segment,
)
from tokfuzz.model.results import TEXT_LIST, unpack
from tokfuzz.triage.reach.long_texts import prose
from tokfuzz.triage.reach.short_texts import Labelled, short_texts

_ENCODED_AT_ONCE = 256
_QUESTIONS = ("What is 12 + 30?", "What is 45 + 17?", "Name three rivers in Spain.", "Why?")
_TOOL = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "Tells today's weather in a city.",
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string"}, "days": {"type": "integer", "minimum": 1}},
            "required": ["city"],
        },
    },
}


class Example(NamedTuple):
    case: Case
    source: str
    """A phrase that says what the input is."""


def calls_like(call: Call, texts: Iterable[Labelled], encoder: Host, tokens: TokenTable) -> Iterator[Example]:
    """Calls with the operation and options of `call` that carry the texts. `encoder` gives the ids to decode."""
    payloads: Iterator[tuple[Payload, str]]
    if call.holds(IDS):
        payloads = _ids(iter(texts), encoder)
    elif call.holds(ID_LISTS):
        payloads = (([ids, ids[:1]], f"a batch with {name}") for ids, name in _ids(iter(texts), encoder))
    elif call.holds(TEXT):
        payloads = _tokens(iter(texts), encoder) if call.operation.looks_up else iter(texts)
    elif call.holds(TEXT_OR_PAIR):
        query = [_QUESTIONS[2]] * (len(call.payload) - 1)
        payloads = (([*query, text], "a question and " * len(query) + name) for text, name in texts)
    elif call.holds(NOTHING):
        payloads = iter([(call.payload, "the call itself")])
    elif call.holds(MESSAGES):
        payloads = (([_turn("user", text)], f"a chat message with {name}") for text, name in texts)
    elif call.holds(SEGMENTS):
        marker = next((marker.text for marker in tokens.markers.values()), "\n")
        payloads = ((_segments(marker, text), f"a prompt in segments with {name}") for text, name in texts)
    else:
        payloads = (([_QUESTIONS[0], text, _QUESTIONS[2]], f"a batch with {name}") for text, name in texts)
    return (Example((call.with_payload(payload),), name) for payload, name in payloads)


def _ids(texts: Iterator[Labelled], encoder: Host) -> Iterator[tuple[list[int], str]]:
    """A server decodes whole answers, answers that were cut off or that continue a prompt, and single tokens."""
    singles: dict[int, str] = {}
    while chunk := list(islice(texts, _ENCODED_AT_ONCE)):
        outcomes = encoder.run([Call("encode", text) for text, _ in chunk])
        encoded = [
            (unpack(o), name) for o, (_, name) in zip(outcomes, chunk, strict=True) if isinstance(o, bytes)
        ]
        yield from ((ids, f"the ids of {name}") for ids, name in encoded)
        for ids, name in encoded:
            yield ids[: len(ids) // 2], f"the first ids of {name}"
            yield ids[len(ids) // 2 :], f"the last ids of {name}"
            singles |= {token: name for token in ids if token not in singles}
    yield from (([token], f"one id of {name}") for token, name in singles.items())


def _tokens(texts: Iterator[Labelled], encoder: Host) -> Iterator[tuple[Payload, str]]:
    """The tokens of the texts, as the vocabulary spells them."""
    for text, name in texts:
        (ids,) = encoder.run([Call("encode", text)])
        (spelled,) = encoder.run([Call("id_to_token", unpack(ids))]) if isinstance(ids, bytes) else [None]
        if isinstance(spelled, bytes):
            yield from ((token, f"a token of {name}") for token in dict.fromkeys(TEXT_LIST.unpack(spelled)))


def _segments(marker: str, text: str) -> list[Segment]:
    parts = ((marker, True), ("user\n", False), (text, False), (marker, True))
    return [Segment(text=part, allow_special=special) for part, special in parts]


def _turn(role: str, content: Any, **fields: Any) -> Message:
    return {"role": role, "content": content, **fields}


def conversations(call: Call) -> Iterator[Example]:
    """The usual shapes of a chat request, with the options of `call`."""
    system, question = _turn("system", "You are a helpful assistant.\n"), _turn("user", _QUESTIONS[0])
    answer, again = _turn("assistant", "It is 42."), _turn("user", _QUESTIONS[3])
    parts = [{"type": "text", "text": text} for text in _QUESTIONS[:2]]
    shapes = {
        "a question": [question],
        "a question with a system prompt": [system, question],
        "a conversation": [system, question, answer, again],
        "a conversation with reasoning": [question, answer | {"reasoning_content": "Add the tens."}, again],
        "a message in parts": [_turn("user", parts)],
        "a started answer": [question, _turn("assistant", "The sum is ")],
        "a long conversation": [system, *[question, answer] * 100, again],
    }
    for name, messages in shapes.items():
        yield Example((call.with_payload(messages),), name)
    with_tools = call._replace(options={**call.options, "tools": [_TOOL]})
    asked = _turn("user", "Will it rain in Zürich?")
    yield Example((with_tools.with_payload([asked]),), "a question with tools")
    arguments = {"city": "Zürich", "days": 2}
    for form, content in ((arguments, ""), (json.dumps(arguments), None)):
        request = {
            "id": "call00001",
            "type": "function",
            "function": {"name": "get_weather", "arguments": form},
        }
        result = _turn("tool", '{"rain": true, "mm": 3.5}', tool_call_id=request["id"])
        messages = [system, asked, _turn("assistant", content, tool_calls=[request]), result]
        yield Example((with_tools.with_payload(messages),), "a tool call and its result")


def sessions(size: int, calls: int) -> Iterator[tuple[list[str], str]]:
    """The texts that one server is sent in a row, of which the longer ones have about `size` bytes in common."""
    shared = prose(size)
    for first, second in (_QUESTIONS[:2], _QUESTIONS[1:3]):
        yield [f"{shared}\n\n{first}", f"{shared}\n\n{second}"], "two questions after one system prompt"
        yield [f"{first}\n\n{shared}", f"{second}\n\n{shared}"], "two questions before one document"
        yield (
            [f"{shared}\n{first}\n{shared}", f"{shared}\n{second}\n{shared}"],
            "one template, filled in twice",
        )
        yield [first, second], "two short questions"
    yield [shared, f"{shared} {_QUESTIONS[0]}"], "a conversation that grows"
    yield [f"{shared} {_QUESTIONS[0]}", shared], "a prompt that was shortened"
    yield [shared, shared], "a prompt that is sent again"
    for edited in (shared.lower(), f"{shared}\n", shared.replace(". ", ".  ")):
        yield [shared, edited], "a prompt that is sent again after an edit"
    if calls > 2:
        texts = islice(cycle(short_texts()), calls + calls // 8)
        yield [f"{number}. {text}" for number, text in enumerate(texts)], "many requests in a row"
