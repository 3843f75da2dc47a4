"""Tries each backend on trivial input, to tell a fault in its set-up from a bug."""

from collections.abc import Sequence

from tokfuzz.backends.client import Host
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.growth import cpu_seconds
from tokfuzz.compare.judge import Judge
from tokfuzz.compare.lineup import main_operation
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call
from tokfuzz.model.operations import COMMON_NAMES, OPERATIONS, Operation
from tokfuzz.model.outcome import Failure, Outcome, outcome_to_json
from tokfuzz.model.payloads import ID_LISTS, IDS, NOTHING, TEXT, TEXT_OR_PAIR, Payload
from tokfuzz.model.report import SET_UP_FAULT
from tokfuzz.model.results import unpack

_TRIVIAL = ("a", "Hello world", "The answer is 42.", "one two three")
_SAMPLE = "A line of plain text, to learn how fast this backend is. " * 40
_USER_ADAPTERS = "ecosystems.user."
_PATIENCE = 8
"""A call may take this many times what plain text of its size takes."""


def preflight(bench: Bench) -> None:
    """Set aside each backend or operation that gets every trivial input wrong.

    Chat is not tried. Released renderers have got every conversation wrong, and that must become a finding.
    """
    trivial_ids: dict[Host, list[Outcome]] = {}
    for spec in list(bench.candidates):
        if reference := bench.oracle(spec, "encode"):
            if reference not in trivial_ids:
                trivial_ids[reference] = reference.run([Call("encode", text) for text in _TRIVIAL])
            _try_out(bench, spec, reference, trivial_ids[reference])
            if spec in bench.candidates and bench.host(spec).backend.adapter.startswith(_USER_ADAPTERS):
                _doubt_namesakes(bench, spec, trivial_ids[reference])
    broken = {host for host, outcomes in trivial_ids.items() if _all_failed(outcomes)}
    for host in set(bench.hosts().values()) - broken:
        if host.backend.has_cpu_time and cpu_seconds(host, Call("encode", _TRIVIAL[1])) is not None:
            seconds = cpu_seconds(host, Call("encode", _SAMPLE)) or 0.0
            host.seconds_per_byte = max(host.seconds_per_byte, _PATIENCE * seconds / len(_SAMPLE))


def _try_out(bench: Bench, spec: str, reference: Host, encoded: list[Outcome]) -> None:
    if _all_failed(encoded):
        call = Call("encode", _TRIVIAL[0])
        _set_aside(bench, spec, _fault_of_reference(call, encoded[0], reference), "encode", encoded[0])
        return
    trials = {
        "encode": [Call("encode", text) for text in _TRIVIAL],
        "encode_ordinary": [Call("encode_ordinary", text) for text in _TRIVIAL],
        "decode": [Call("decode", unpack(ids)) for ids in encoded if isinstance(ids, bytes)],
    }
    judge = Judge(bench, spec, "reference")
    for op, calls in trials.items():
        oracle = bench.oracle(spec, op)
        if not calls or oracle is None:
            continue
        first = judge.verdict((calls[0],))
        if first.result == "agreed" or any(judge.verdict((c,)).result == "agreed" for c in calls[1:]):
            continue
        if first.result == "unsupported" and op != main_operation(judge.host.backend):
            continue
        # Verdicts on calls that were not compared keep only a short reason, and the user needs all of it.
        (expected,) = oracle.run(calls[:1])
        actual = first.actual if first.diverged else judge.host.run(calls[:1])[0]
        if isinstance(expected, Failure):
            _set_aside(bench, spec, _fault_of_reference(calls[0], expected, oracle), op, expected)
        else:
            _set_aside(bench, spec, _fault(calls[0], expected, actual, oracle), op, actual)


def _doubt_namesakes(bench: Bench, spec: str, encoded: list[Outcome]) -> None:
    """Leave out each auxiliary method of a user's adapter that is wrong on all trivial input, such as a
    `count_tokens` that takes messages. It may have that name by chance.

    If a method with a name that only tokfuzz uses is right, the author knows the operations, and nothing is left out.
    """
    judge, faults = Judge(bench, spec, "reference"), {}
    id_lists = [unpack(ids) for ids in encoded if isinstance(ids, bytes)]
    for op, operation in OPERATIONS.items():
        if not operation.auxiliary or operation.changed_by or not bench.oracle(spec, op):
            continue
        calls = _trivial_calls(operation, id_lists)
        verdicts = judge.verdicts([(call,) for call in calls])
        if op not in COMMON_NAMES and any(verdict.result == "agreed" for verdict in verdicts):
            return
        if verdicts and all(verdict.diverged for verdict in verdicts):
            expected, actual = (
                _brief(o) if o is None or isinstance(o, Failure) else repr(outcome_to_json(o, op))[:80]
                for o in (verdicts[0].expected, verdicts[0].actual)
            )
            faults[op] = f"For {calls[0].payload!r} it gives {actual}, where {expected} is right"
    for op, fault in faults.items():
        bench.doubt(spec, op, fault)


def _trivial_calls(operation: Operation, id_lists: list[list[int]]) -> list[Call]:
    """A lookup gets a single letter, since longer texts are no tokens."""
    texts = _TRIVIAL[:1] if operation.looks_up else _TRIVIAL
    payloads: dict[object, Sequence[Payload]] = {
        TEXT: texts,
        TEXT_OR_PAIR: [[text] for text in texts],
        IDS: id_lists,
        ID_LISTS: [[ids] for ids in id_lists],
        NOTHING: [NOTHING.trivial],
    }
    return [Call(operation.name, payload) for payload in payloads[operation.payload_type]]


def _set_aside(bench: Bench, spec: str, problem: str, op: str, outcome: Outcome) -> None:
    """A failing `encode` sets the whole backend aside, unless the backend declines `encode` and offers chat."""
    declined = isinstance(outcome, Failure) and outcome.kind == "unsupported"
    if op != main_operation(bench.host(spec).backend):
        bench.set_aside(spec, problem, op)
    elif not (declined and bench.oracle(spec, "chat")):
        bench.set_aside(spec, problem)


def _all_failed(outcomes: list[Outcome]) -> bool:
    return all(isinstance(outcome, Failure) for outcome in outcomes)


def _fault(call: Call, expected: Outcome, actual: Outcome, reference: Host) -> str:
    return (
        f"{SET_UP_FAULT}: {call.op} fails on trivial input. For {call.payload!r} it gives "
        f"{_brief(actual)}, and {reference.backend.spec} gives {_brief(expected)}"
    )


def _fault_of_reference(call: Call, outcome: Outcome, reference: Host) -> str:
    return (
        f"not compared, because the reference {reference.backend.spec} fails on trivial input. "
        f"For {call.op} of {call.payload!r} the reference gives {_brief(outcome)}"
    )


def _brief(outcome: Outcome | None) -> str:
    if isinstance(outcome, Failure):
        return f"{outcome.kind} ({outcome.message})"
    return repr(unpack(outcome) if isinstance(outcome, bytes) else outcome)[:80]


def require_comparison(bench: Bench) -> None:
    """Raises if no candidate can be compared, because a run that compares nothing must not pass.

    A reference that the user chose must load, though the default one could still serve for chat.
    """
    chosen = bench.lineup.reference
    lacks_chosen = chosen is not None and chosen.spec not in bench.references
    if not lacks_chosen and any(bench.oracle(s, op) for s in bench.candidates for op in ("encode", "chat")):
        return
    reasons = [f"{spec}: {problem}" for spec, problem in bench.problems.items()]
    raise TokfuzzError("nothing could be compared. " + (". ".join(reasons) or "No backend has a reference."))


def notices(bench: Bench) -> list[str]:
    """Warnings about what a pass on this bench would not prove. Call it after the preflight."""
    found = compared_with_itself(bench)
    for spec, host in bench.candidates.items():
        if host.backend.counts_only:
            found.append(f"{spec} reveals only counts of tokens, so wrong ids of the right number pass.")
        if reason := bench.not_compared(spec).get("add_special_tokens"):
            found.append(f"{spec}: encode with add_special_tokens is not compared, since {reason}.")
    for (spec, op), fault in bench.doubted.items():
        found.append(
            f"{spec}: {op} is not compared, since it fails on trivial input. {fault}. "
            "If the method is meant as tokfuzz's operation of that name, this is a bug."
        )
    return found


def compared_with_itself(bench: Bench) -> list[str]:
    """A notice for each candidate that is the same program as its reference."""
    return [
        f"{spec} is compared with itself, since it is also the reference. That shows crashes, hangs and broken "
        "invariants, but no other wrong ids. Name another library with -b or --reference."
        for spec in bench.alone
    ]
