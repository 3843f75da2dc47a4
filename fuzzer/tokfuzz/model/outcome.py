"""What a backend answered to one call.

Outcomes are compared by the million, so the two common ones are bare built-ins: packed ids are `bytes`
and decoded text is `str`.
"""

import hashlib
import json
from array import array
from collections.abc import Iterable
from typing import Any, NamedTuple

from tokfuzz.model.operations import OPERATIONS


class Failure(NamedTuple):
    kind: str
    """`error` (an ordinary exception), `crash` (a panic, abort or runaway allocation), `timeout`,
    `unsupported`, `unavailable` (a server that did not answer), `slow`, or `digest` (see `behaviour_of`)."""
    message: str


Outcome = bytes | str | int | Failure
"""An `int` is a count: of tokens, from a backend that reveals nothing more."""

NOT_COMPARED = frozenset({"unsupported", "unavailable"})
END_OF_TEXT = 0xFFFFFFFF
"""Ends each text's ids within the packed result of a batch."""


def pack(ids: Iterable[int]) -> bytes:
    return array("I", ids).tobytes()


def unpack(packed: bytes) -> list[int]:
    return array("I", packed).tolist()


def outcome_to_json(outcome: Outcome, op: str = "encode") -> dict[str, Any]:
    if isinstance(outcome, Failure):
        return {outcome.kind: outcome.message}
    if isinstance(outcome, str):
        return {"text": outcome}
    if isinstance(outcome, int):
        return {"count": outcome}
    values = unpack(outcome)
    match OPERATIONS[op].result:
        case "offsets":
            return {"offsets": [values[i : i + 2] for i in range(0, len(values), 2)]}
        case "batch":
            ends = [i for i, value in enumerate(values) if value == END_OF_TEXT]
            return {"batch": [values[start + 1 : end] for start, end in zip([-1, *ends], ends, strict=False)]}
    return {"ids": values}


def outcome_from_json(data: dict[str, Any]) -> Outcome:
    ((field, value),) = data.items()
    match field:
        case "ids":
            return pack(value)
        case "offsets":
            return pack(edge for span in value for edge in span)
        case "batch":
            return pack(token for ids in value for token in (*ids, END_OF_TEXT))
        case "text":
            return str(value)
        case "count":
            return int(value)
    return Failure(field, value)


def behaviour_of(outcome: Outcome) -> str:
    """A short digest, without what varies from run to run in a failure's message.

    A pin keeps only this, as a failure of kind `digest`.
    """
    if isinstance(outcome, Failure):
        if outcome.kind == "digest":
            return outcome.message
        name = outcome.message.partition(":")[0] if outcome.kind == "error" else ""
        outcome = Failure(outcome.kind, name)
    return hashlib.sha256(json.dumps(outcome_to_json(outcome)).encode()).hexdigest()[:12]
