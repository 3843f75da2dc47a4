"""The policy on the form in which a server hands the content of messages to a chat template.

By design, a server gives a template that loops over content a list of parts, and any other template one string,
whichever form the request had. Its prompt must then be exactly the reference's prompt for that form.
"""

from collections.abc import Callable, Sequence
from typing import Any

from tokfuzz.model.case import Call
from tokfuzz.model.difference import common_prefix
from tokfuzz.model.outcome import Failure, Outcome
from tokfuzz.model.payloads import Message

CONTENT_FORM = "content as a string or as parts"


def expected_of_servers(
    compared: Sequence[tuple[Call, Outcome, Outcome]], ask_oracle: Callable[[Sequence[Call]], list[Outcome]]
) -> list[Outcome]:
    """The expected outcome of each call. For a conversation, it is that of the form nearest to the server's answer."""
    nearest = [expected for _, expected, _ in compared]
    doubted = [i for i, each in enumerate(compared) if _is_doubted(*each)]
    forms = [form for i in doubted for form in _forms(compared[i][0])]
    outcomes = iter(ask_oracle(forms) if forms else ())
    for i, joined, parts, reordered in zip(doubted, outcomes, outcomes, outcomes, strict=False):
        _, expected, actual = compared[i]
        # A template that prints a list of parts, and does not read it, shows the order of their keys.
        reads_parts = isinstance(parts, bytes) and parts == reordered
        choices = [o for o in (expected, parts if reads_parts else joined) if isinstance(o, bytes)]
        nearest[i] = max(choices, key=lambda ids: _likeness(ids, actual), default=expected)
    return nearest


def _is_doubted(call: Call, expected: Outcome, actual: Outcome) -> bool:
    if not call.operation.uses_template or isinstance(actual, Failure) or expected == actual:
        return False
    parts = (part for m in call.messages if isinstance(m.get("content"), list) for part in m["content"])
    return all(part["type"] == "text" for part in parts)


def _likeness(ids: bytes, actual: Outcome) -> tuple[bool, int]:
    if isinstance(actual, bytes):
        return ids == actual, common_prefix(ids, actual)
    return len(ids) // 4 == actual, 0


def _forms(call: Call) -> list[Call]:
    """The conversation with its content joined, in parts, and in parts whose keys are in another order."""

    def rewritten(part: Callable[[str], dict[str, Any]] | None) -> Call:
        # A tool's result is joined in either form.
        return call.with_payload(
            [
                m | {"content": list(map(part, _texts(m))) if part and m["role"] != "tool" else _joined(m)}
                for m in call.messages
            ]
        )

    return [
        rewritten(None),
        rewritten(lambda text: {"type": "text", "text": text}),
        rewritten(lambda text: {"text": text, "type": "text"}),
    ]


def _texts(message: Message) -> list[str]:
    content = message.get("content")
    return [content] if isinstance(content, str) else [part["text"] for part in content or ()]


def _joined(message: Message) -> str:
    return "\n".join(_texts(message))
