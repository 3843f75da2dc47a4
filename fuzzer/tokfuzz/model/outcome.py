"""What a backend answered to one call.

Outcomes are compared by the million, so the two common ones are bare built-ins: packed ids are `bytes`
and decoded text is `str`.
"""

import hashlib
import json
from typing import Any, NamedTuple

from tokfuzz.model.operations import HOST_OPERATIONS
from tokfuzz.model.results import COUNT, DECODED_TEXT, RESULT_TYPES, TOKEN_IDS, ResultType


class Failure(NamedTuple):
    kind: str
    """`error` (an ordinary exception), `crash` (a panic, abort or runaway allocation), `timeout`,
    `unsupported`, `unavailable` (a server that did not answer), `slow`, or `digest` (see `outcome_digest`)."""
    message: str


Outcome = bytes | str | int | Failure
"""An `int` is a number of tokens, from a call that counts or a backend that does not reveal the ids."""

NOT_COMPARED = frozenset({"unsupported", "unavailable"})

UNDER_WAY = "the server died while this call and others were under way"
"""The reason why such calls are unavailable. The last of them has the crash, although any may have caused it."""


def result_type_of(result: bytes | str, op: str) -> ResultType:
    """Usually the operation's own result type, but a failed round trip shows decoded text for an encode call,
    and the expected outcome of a count is ids."""
    if isinstance(result, str):
        return DECODED_TEXT
    result_type = HOST_OPERATIONS[op].result_type
    return TOKEN_IDS if result_type in (DECODED_TEXT, COUNT) else result_type


def outcome_to_json(outcome: Outcome, op: str = "encode") -> dict[str, Any]:
    if isinstance(outcome, Failure):
        return {outcome.kind: outcome.message}
    if isinstance(outcome, int):
        return {"count": outcome}
    result_type = result_type_of(outcome, op)
    return {result_type.name: result_type.unpack(outcome)}


def outcome_from_json(data: dict[str, Any]) -> Outcome:
    ((field, value),) = data.items()
    if field in RESULT_TYPES:
        return RESULT_TYPES[field].pack(value)
    return int(value) if field == "count" else Failure(field, value)


def outcome_digest(outcome: Outcome) -> str:
    """A short digest of the outcome. Of a failure it covers only the kind and the exception's type, as messages vary.

    A pin stores only this digest, which is read back as a `Failure` of the kind `digest`.
    """
    if isinstance(outcome, Failure):
        if outcome.kind == "digest":
            return outcome.message
        name = outcome.message.partition(":")[0] if outcome.kind == "error" else ""
        outcome = Failure(outcome.kind, name)
    return hashlib.sha256(json.dumps(outcome_to_json(outcome)).encode()).hexdigest()[:12]
