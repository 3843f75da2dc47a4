"""The policy on the form in which a server hands the content of messages to a chat template.

By design, a server gives a template that loops over content a list of parts, and any other template one string,
whichever form the request had. Its prompt must then be exactly the reference's prompt for that form.
"""

from collections import Counter
from collections.abc import Callable, Sequence

from tokfuzz.model.case import Call
from tokfuzz.model.outcome import Failure, Outcome
from tokfuzz.model.payloads import Message
from tokfuzz.model.results import unpack

CONTENT_FORM = "content as a string or as parts"
_JOINS: tuple[Callable[[list[str]], str], ...] = ("\n".join, lambda texts: "\n".join(filter(None, texts)))
"""Servers join parts with newlines. Some leave out the empty ones."""


def expected_of_servers(
    compared: Sequence[tuple[Call, Outcome, Outcome]], ask_oracle: Callable[[Sequence[Call]], list[Outcome]]
) -> list[Outcome]:
    """The expected outcome of each call. For a conversation, it is that of the form nearest to the server's answer."""
    nearest = [expected for _, expected, _ in compared]
    doubted = [i for i, each in enumerate(compared) if _is_doubted(*each)]
    forms = [form for i in doubted for form in _forms(compared[i][0])]
    outcomes = iter(ask_oracle(forms) if forms else ())
    for i, parts, reordered, *joined in zip(doubted, *[outcomes] * (2 + len(_JOINS)), strict=False):
        _, expected, actual = compared[i]
        # A template that prints a list of parts, and does not read it, shows the order of their keys.
        reads_parts = isinstance(parts, bytes) and parts == reordered
        choices = [o for o in (expected, *([parts] if reads_parts else joined)) if isinstance(o, bytes)]
        nearest[i] = min(choices, key=lambda ids: _distance(ids, actual), default=expected)
    return nearest


def _is_doubted(call: Call, expected: Outcome, actual: Outcome) -> bool:
    if not call.operation.uses_template or isinstance(actual, Failure) or expected == actual:
        return False
    parts = (part for m in call.messages if isinstance(m.get("content"), list) for part in m["content"])
    return all(part["type"] == "text" for part in parts)


def _distance(ids: bytes, actual: Outcome) -> int:
    """How many tokens one has and the other lacks. It is 0 only for an equal outcome."""
    if not isinstance(actual, bytes):
        return int(len(ids) // 4 != actual)
    ours, theirs = Counter(unpack(ids)), Counter(unpack(actual))
    return (ids != actual) + (ours - theirs).total() + (theirs - ours).total()


def _forms(call: Call) -> list[Call]:
    """The conversation with its content in parts, in parts whose keys are in another order, and joined in each way."""

    def rewritten(content: Callable[[list[str]], object], of_tools: Callable[[list[str]], str]) -> Call:
        return call.with_payload(
            [
                m | {"content": (of_tools if m["role"] == "tool" else content)(_texts(m))}
                for m in call.messages
            ]
        )

    # A tool's result is joined in either form.
    return [
        rewritten(lambda texts: [{"type": "text", "text": text} for text in texts], _JOINS[0]),
        rewritten(lambda texts: [{"text": text, "type": "text"} for text in texts], _JOINS[0]),
        *(rewritten(join, join) for join in _JOINS),
    ]


def _texts(message: Message) -> list[str]:
    content = message.get("content")
    return [content] if isinstance(content, str) else [part["text"] for part in content or ()]
