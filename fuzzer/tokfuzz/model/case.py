"""Calls and cases: the inputs that every stage passes along."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, cast

from tokfuzz.model import payloads
from tokfuzz.model.added_tokens import ADDED_TOKENS
from tokfuzz.model.difference import common_prefix
from tokfuzz.model.operations import HOST_OPERATIONS, OPERATIONS, OUTPUT, PROMPT_IDS, Operation
from tokfuzz.model.payloads import (
    ID_LISTS,
    IDS,
    MESSAGES,
    SEGMENTS,
    TEXT,
    Item,
    Message,
    Payload,
    PayloadType,
    Segment,
)
from tokfuzz.model.text import byte_length

Options = Mapping[str, Any]
"""A plain dict of a call's options, as JSON values."""
NO_OPTIONS: Options = {}


class Call(NamedTuple):
    """One operation with its arguments. Neither the payload nor the options are ever changed in place.

    `text`, `ids`, `segments`, `messages` and `items` give the payload under its exact type. They raise TypeError
    on a call that holds another type.
    """

    op: str
    payload: Payload
    options: Options = NO_OPTIONS
    """Only the options that differ from their defaults."""

    @property
    def operation(self) -> Operation:
        return HOST_OPERATIONS[self.op]

    def holds(self, *types: PayloadType[Any]) -> bool:
        return HOST_OPERATIONS[self.op].payload_type in types

    def option(self, name: str) -> Any:
        return self.options.get(name, self.operation.options.get(name))

    @property
    def gives_ids(self) -> bool:
        """Whether the numbers in its result are token ids."""
        return self.operation.result_type.holds_ids and OUTPUT not in self.options

    def with_payload(self, payload: Payload) -> "Call":
        return Call(self.op, payload, self.options)

    @property
    def text(self) -> str:
        return _payload_as(self, TEXT)

    @property
    def ids(self) -> list[int]:
        return _payload_as(self, IDS)

    @property
    def segments(self) -> list[Segment]:
        return _payload_as(self, SEGMENTS)

    @property
    def messages(self) -> list[Message]:
        return _payload_as(self, MESSAGES)

    @property
    def items(self) -> list[Item]:
        """The payload of any type that is a list."""
        if not isinstance(self.payload, list):
            raise TypeError(f"{self.op} takes no list")
        return self.payload


def _payload_as(call: Call, wanted: PayloadType[payloads.P]) -> payloads.P:
    if HOST_OPERATIONS[call.op].payload_type is not wanted:
        raise TypeError(f"{call.op} takes no {wanted.name}")
    return cast(payloads.P, call.payload)


Case = tuple[Call, ...]
"""Calls that run one after another, on one thread of one backend instance."""


def make_call(op: str, payload: Payload, **options: Any) -> Call:
    """A call without the options that are at their defaults, so that equal calls compare equal."""
    defaults = OPERATIONS[op].options
    return Call(op, payload, {name: value for name, value in options.items() if value != defaults[name]})


def texts_of(call: Call) -> list[str]:
    """Every free text in the call, in the order in which `map_texts` visits them."""
    texts = HOST_OPERATIONS[call.op].payload_type.texts(call.payload)
    return [*texts, *payloads.texts_in(_free_options(call))] if call.options else texts


def ids_of(call: Call) -> list[int]:
    """Every id that the call is given to decode or look up, those of a prompt included."""
    if call.holds(ID_LISTS):
        return [token for ids in _payload_as(call, ID_LISTS) for token in ids]
    return [*call.options.get(PROMPT_IDS, ()), *call.ids] if call.holds(IDS) else []


def _free_options(call: Call) -> Options:
    """The options that may hold text."""
    choices = HOST_OPERATIONS[call.op].choices
    return {k: v for k, v in call.options.items() if k not in choices and k != ADDED_TOKENS}


def map_texts(call: Call, change: Callable[[str], str]) -> Call:
    payload = call.operation.payload_type.map_texts(call.payload, change)
    return Call(call.op, payload, {**call.options, **payloads.map_texts_in(_free_options(call), change)})


def call_size(call: Call) -> int:
    """Bytes of text, or the number of ids."""
    size = HOST_OPERATIONS[call.op].payload_type.size(call.payload)
    return size + sum(map(byte_length, payloads.texts_in(_free_options(call)))) if call.options else size


def case_size(case: Case) -> int:
    return sum(map(call_size, case))


def shared_prefix(case: Case) -> int:
    """How many characters the last two calls' texts have in common at the start."""
    if len(case) < 2 or not all(call.holds(TEXT) for call in case[-2:]):
        return 0
    return common_prefix(case[-2].text, case[-1].text)


def features_of(call: Call) -> set[str]:
    """The structure of a conversation, such as `role=tool`, `name` or `content.type=image`."""
    features: set[str] = set()
    for message in call.messages:
        features |= message_features(message)
    for name, value in call.options.items():
        if name == "chat_template_kwargs":
            features |= {f"{name}.{key}={item!r:.20}" for key, item in value.items()}
        else:
            features.add(name)
    return features


def message_features(message: Message) -> set[str]:
    features = {f"role={message['role']}", *message} - {"role", "role=user", "content"}
    content = message.get("content")
    if isinstance(content, list):
        features |= {"content.parts", *(f"content.type={part['type']}" for part in content)}
    elif content is None:
        features.add("content=null")
    return features - {"content.type=text"}
