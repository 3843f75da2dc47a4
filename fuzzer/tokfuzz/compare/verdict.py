"""Says what one pair of outcomes means."""

from collections.abc import Sequence
from typing import NamedTuple

from tokfuzz.backends.client import Host
from tokfuzz.case import Call
from tokfuzz.compare.policy import policy_of
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.operations import OPERATIONS
from tokfuzz.outcome import NOT_COMPARED, Failure, Outcome

DEADLY = ("crash", "timeout")


class Verdict(NamedTuple):
    result: str
    """A field of `Tally`: agreed, diverged, policy, unsupported or not_tested."""
    kind: str = ""
    """Of the divergence; for `policy`, the policy's name."""
    expected: Outcome | None = None
    actual: Outcome = b""

    @property
    def diverged(self) -> bool:
        return self.result == "diverged"


def baseline(call: Call) -> Call:
    """The call that gives the expected outcome."""
    op = OPERATIONS[call.op].baseline
    return call if op is None else Call(op, call.payload, call.options)


def verdicts_of(
    calls: Sequence[Call],
    expected: Sequence[Outcome],
    actual: Sequence[Outcome],
    *,
    backend: Host,
    oracle: Host,
    tokens: TokenTable,
    strict: bool,
) -> list[Verdict]:
    """One verdict for each call. `backend` gave the actual outcomes, and `oracle` the expected ones.

    Either host may be sent further calls. A batch that is outstanding there keeps its answer.
    """
    return [verdict_of(*each, tokens, strict) for each in zip(calls, expected, actual, strict=True)]


def verdict_of(call: Call, expected: Outcome, actual: Outcome, tokens: TokenTable, strict: bool) -> Verdict:
    def verdict(result: str, kind: str = "") -> Verdict:
        return Verdict(result, kind, expected, actual)

    failed = actual.kind if isinstance(actual, Failure) else None
    reference_failed = expected.kind if isinstance(expected, Failure) else None
    if failed in NOT_COMPARED:
        return verdict("unsupported" if failed == "unsupported" else "not_tested")
    if reference_failed not in (None, "error"):
        return verdict("not_tested")
    if failed == reference_failed == "error" or expected == actual:
        return verdict("agreed")
    if isinstance(actual, int) != isinstance(expected, int) and _count(actual) == _count(expected):
        return verdict("agreed")
    policy = policy_of(call, expected, actual, tokens)
    if policy and not strict:
        return verdict("policy", policy)
    if reference_failed and not policy and not policy_of(call, expected, b"", tokens):
        return verdict("not_tested")  # the reference gave up, which `reference_failure` holds against it
    if failed or reference_failed:
        return verdict("diverged", failed or "error")
    if isinstance(actual, int) or isinstance(expected, int):
        return verdict("diverged", "count")
    result = OPERATIONS[call.op].result
    return verdict("diverged", "ids" if result == "batch" else result)


def _count(outcome: Outcome) -> int | None:
    return len(outcome) // 4 if isinstance(outcome, bytes) else outcome if isinstance(outcome, int) else None


def reference_failure(call: Call, outcome: Outcome, tokens: TokenTable) -> str | None:
    """The kind of finding against a reference that crashed, hung or gave up on valid input."""
    if not isinstance(outcome, Failure) or outcome.kind in NOT_COMPARED:
        return None
    return None if policy_of(call, outcome, b"", tokens) else outcome.kind
