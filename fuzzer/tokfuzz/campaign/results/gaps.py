"""Finds a campaign's gaps: the reasons why it does not pass even if it has no new finding."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from tokfuzz.backends.registry import is_chat_only
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.report import BackendReport, Tally

LEAST_CALLS = 100
"""A backend that was compared on fewer calls has not been tested."""
_MAIN_OPERATIONS = ("encode", "encode_ordinary")
_MAIN_SHARE, _OTHER_SHARE = 0.5, 0.1
"""The share of an operation's calls that must be compared, if the backend offers the operation. It is lower outside
the main operations, where a sound backend may decline many calls for an option such as `skip_special_tokens`."""


def gaps_of(
    backends: Sequence[BackendReport],
    named: Collection[str],
    away: Mapping[str, str],
    *,
    encode_is_due: bool = True,
) -> list[str]:
    """`named` are the backends that the user asked for, and `away` those that did not answer their last call.

    Unless `encode_is_due`, the user has chosen inputs that may leave `encode` out.
    """
    gaps = [
        f"{b.spec}: {gap}"
        for b in backends
        for gap in _gaps(b, b.spec in named, away.get(b.spec, ""), encode_is_due)
    ]
    return list(dict.fromkeys(gaps))


def _gaps(backend: BackendReport, is_named: bool, away: str, encode_is_due: bool) -> Iterator[str]:
    if count := backend.account.open:
        are = "divergences are" if count > 1 else "divergence is"
        yield f"{count:,} {are} open: no finding explains {'them' if count > 1 else 'it'} yet"
    if backend.lacks_reference:
        yield (
            f"it was only checked alone, since {backend.lacks_reference}; name another library with -b or "
            f"--reference, or accept this with -b {backend.spec} --reference {backend.spec}"
        )
    if away:
        yield f"lost: {away}"
    elif backend.is_reference:
        return
    elif backend.has_set_up_fault or (is_named and backend.problem):
        yield backend.problem
    elif not (is_named or backend.tallies):
        return
    elif not (compared := sum(map(_compared, backend.tallies.values()))):
        yield "no call was compared"
    elif compared < LEAST_CALLS:
        yield f"too little was compared: {compared} calls, where a pass takes {LEAST_CALLS}"
    else:
        for op, tally in backend.tallies.items():
            if _is_mostly_declined(op, tally):
                yield f"too little was compared: {_compared(tally):,} of {_tried(tally):,} calls of {op}"
        if encode_is_due and (op := _main_operation_not_reached(backend)):
            calls = _tried(backend.tallies.get(op, Tally()))
            yield f"too little was compared: {calls} calls of {op}, where a pass takes {LEAST_CALLS}; give it more time"


def _main_operation_not_reached(backend: BackendReport) -> str:
    """The operation that the backend is there for, if the search ended before it had tried that one enough."""
    op = "chat" if is_chat_only(backend.spec) else "encode"
    return op if op in backend.operations and _tried(backend.tallies.get(op, Tally())) < LEAST_CALLS else ""


def _compared(tally: Tally) -> int:
    return tally.agreed + tally.diverged + tally.policy


def _tried(tally: Tally) -> int:
    return _compared(tally) + tally.unsupported + tally.not_tested


def _is_mostly_declined(op: str, tally: Tally) -> bool:
    tried = _tried(tally)
    # A library that offers only some of an operation's many parameters, or ways to copy, is compared on those alone.
    if tally.unsupported == tried or OPERATIONS[op].may_refuse or OPERATIONS[op].changed_by:
        tried -= tally.unsupported
    share = _MAIN_SHARE if op in _MAIN_OPERATIONS else _OTHER_SHARE
    return tried >= LEAST_CALLS and _compared(tally) < share * tried
