"""Turns an expected and an actual outcome into a verdict, and runs the experiments that a policy asks for."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from tokfuzz.backends.client import Host
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.content_forms import CONTENT_FORM, expected_of_servers
from tokfuzz.compare.leeway import fits
from tokfuzz.compare.policy import (
    PLAIN_CONVERSATION,
    REFUSED_ARGUMENTS,
    Excuse,
    OutcomeLookup,
    excuse_for,
    policy_of,
)
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Call
from tokfuzz.model.outcome import NOT_COMPARED, Failure, Outcome, outcome_to_json
from tokfuzz.model.verdict import DEADLY, Verdict

Ask = Callable[[Sequence[Call]], list[Outcome]]
"""Runs calls on a backend. It may answer only the first ones."""

_DEATHS_IN_EXPERIMENTS = 3
_UNANSWERED = Failure("unavailable", "the experiment on a policy got no answer")
_DETAILS = re.compile(r" \(|: |\n")
_LONGEST_REASON = 100


def not_compared(failure: Failure, expected: Outcome | None = None) -> Verdict:
    """The verdict on a call that a backend declined or was unavailable for. Such calls are counted by reason."""
    result = "unsupported" if failure.kind == "unsupported" else "not_tested"
    return Verdict(result, "", expected, Failure(failure.kind, _without_details(failure)))


NO_REFERENCE = Verdict("unsupported", "", None, Failure("unsupported", "no reference has this operation"))


def _without_details(failure: Failure) -> str:
    """Adapters put what varies, such as a server's reply, in parentheses or after a colon."""
    return _DETAILS.split(failure.message, maxsplit=1)[0][:_LONGEST_REASON] or failure.kind


def _reference_gave_no_answer(expected: Failure) -> Verdict:
    reason = {
        "unsupported": f"the reference does not support {_without_details(expected)}",
        "unavailable": f"the reference is unavailable, {_without_details(expected)}",
        "error": "the reference raised an error",
        "crash": "the reference crashed",
    }.get(expected.kind, "the reference gave no answer in time")
    return Verdict("not_tested", "", Failure(expected.kind, reason), Failure("unavailable", reason))


def baseline(call: Call) -> Call:
    """The call that gives the expected outcome."""
    op = call.operation.baseline
    return call if op is None else Call(op, call.payload, call.options)


def verdicts_of(
    bench: Bench, backend: Host, oracle: Host, compared: Sequence[tuple[Call, Outcome, Outcome]]
) -> list[Verdict]:
    """A verdict for each call, with the expected outcome that `oracle` gave and the actual one that `backend` gave.

    Either host may be sent further calls. That does not disturb a batch whose answer has yet to be received.
    """
    if bench.lineup.strict or not compared:
        verdicts = [verdict_of(*each, bench.tokens, strict=True) for each in compared]
    else:
        verdicts = verdicts_with_policies(bench, backend, oracle, compared)
    both_refuse = [
        i
        for i, (call, expected, _) in enumerate(compared)
        if call.operation.uses_template and isinstance(expected, Failure) and verdicts[i].result == "agreed"
    ]
    # Two errors agree, but not if the template renders nothing at all.
    if both_refuse and isinstance(control := oracle.run_aside([PLAIN_CONVERSATION])[0], Failure):
        for i in both_refuse:
            verdicts[i] = _reference_gave_no_answer(control)
    return verdicts


def verdicts_with_policies(
    bench: Bench, backend: Host, oracle: Host, compared: Sequence[tuple[Call, Outcome, Outcome]]
) -> list[Verdict]:
    """Policies excuse what they may, even on a strict bench."""
    calls, expected, actual = zip(*compared, strict=True)
    ask_backend, ask_oracle = (
        partial(host.run_aside, max_deaths=_DEATHS_IN_EXPERIMENTS) for host in (backend, oracle)
    )
    if not backend.backend.slow_calls:
        return verdicts_by_experiment(calls, expected, actual, ask_backend, ask_oracle, bench.tokens)
    nearest = expected_of_servers(compared, ask_oracle)
    verdicts = verdicts_by_experiment(calls, nearest, actual, ask_backend, ask_oracle, bench.tokens)
    return [
        verdict._replace(result="policy", kind=CONTENT_FORM, expected=given)
        if verdict.result == "agreed" and given != taken
        else verdict
        for verdict, given, taken in zip(verdicts, expected, nearest, strict=True)
    ]


def verdicts_by_experiment(
    calls: Sequence[Call],
    expected: Sequence[Outcome],
    actual: Sequence[Outcome],
    ask_backend: Ask,
    ask_oracle: Ask,
    tokens: TokenTable,
) -> list[Verdict]:
    """A difference counts as policy only if the policy's experiments confirm it. Each host gets them in one batch."""
    verdicts: list[Verdict] = []
    excuses: dict[int, Excuse] = {}
    for i, (call, want, got) in enumerate(zip(calls, expected, actual, strict=True)):
        verdict = _without_policies(call, want, got, tokens)
        if verdict.result != "agreed" and (excuse := excuse_for(call, want, got, tokens)):
            verdict = Verdict("policy", excuse.policy, want, got)
            if not excuse.proven:
                excuses[i] = excuse
        verdicts.append(verdict)
    if not excuses:
        return verdicts
    backend = _answers(ask_backend, (c for e in excuses.values() for c in (e.rest, e.whole, *e.alone)))
    oracle = _answers(
        lambda trials: ask_oracle(list(map(baseline, trials))),
        (c for e in excuses.values() for c in (e.rest, e.sanity_call, *e.asks)),
    )
    for i, excuse in excuses.items():
        refuted = _refutation(excuse, calls[i], expected[i], actual[i], backend, oracle, tokens)
        verdicts[i] = refuted or verdicts[i]
    return verdicts


def _answers(ask: Ask, calls: Iterable[Call | None]) -> OutcomeLookup:
    distinct = {repr(call): call for call in calls if call is not None}
    outcomes = dict(zip(distinct, ask(list(distinct.values())) if distinct else (), strict=False))
    return lambda call: outcomes.get(repr(call), _UNANSWERED)


def _refutation(
    excuse: Excuse,
    call: Call,
    expected: Outcome,
    actual: Outcome,
    backend: OutcomeLookup,
    oracle: OutcomeLookup,
    tokens: TokenTable,
) -> Verdict | None:
    """The verdict that takes the place of `policy`, if an experiment fails or gets no answer."""
    if excuse.sanity_call and isinstance(control := oracle(excuse.sanity_call), Failure):
        return _reference_gave_no_answer(control)
    if excuse.rest:
        rest = _without_policies(excuse.rest, oracle(excuse.rest), backend(excuse.rest), tokens)
        refused = isinstance(oracle(excuse.rest), Failure) and not rest.diverged
        if refused and excuse_for(excuse.rest, oracle(excuse.rest), None, tokens):
            return None  # The reference also refuses the conversation without the excused part.
        if rest.result != "agreed":
            # The outcomes shown are those without the excused part, which is where shrinking will lead.
            return rest
    if excuse.leeway is None:
        return None
    leeway = excuse.leeway(oracle)
    alone = list(map(backend, excuse.alone))
    whole = outcome_to_json(backend(excuse.whole)) if excuse.whole else None
    if fits(leeway, outcome_to_json(actual, call.op), list(map(outcome_to_json, alone)), whole):
        return None
    for outcome in (*alone, *map(oracle, excuse.asks)):
        if isinstance(outcome, Failure) and outcome.kind == "unavailable":
            return not_compared(outcome, expected)
    # If the reference raised, its answer to the call without the excused part is shown as the expected outcome.
    nearest = (expected, *map(oracle, excuse.asks))
    return _divergence(call, next((o for o in nearest if not isinstance(o, Failure)), expected), actual)


def verdict_of(call: Call, expected: Outcome, actual: Outcome, tokens: TokenTable, strict: bool) -> Verdict:
    """The verdict from the two outcomes alone. It may say `policy` where `verdicts_of` would refute that."""
    verdict = _without_policies(call, expected, actual, tokens)
    if verdict.result == "agreed" or not (policy := policy_of(call, expected, actual, tokens)):
        return verdict
    is_finding = strict and policy != REFUSED_ARGUMENTS
    return _divergence(call, expected, actual) if is_finding else Verdict("policy", policy, expected, actual)


def _without_policies(call: Call, expected: Outcome, actual: Outcome, tokens: TokenTable) -> Verdict:
    if isinstance(actual, Failure) and actual.kind in NOT_COMPARED:
        return not_compared(actual, expected)
    failed = actual.kind if isinstance(actual, Failure) else None
    if isinstance(expected, Failure):
        if failed == expected.kind == "error":
            return Verdict("agreed", "", expected, actual)
        if failed in DEADLY and not reference_failure(call, expected, tokens):
            return _divergence(call, expected, actual)  # A crash or hang is wrong whatever was expected.
        return _reference_gave_no_answer(expected)  # `reference_failure` reports the reference itself.
    same_count = isinstance(actual, int) != isinstance(expected, int) and _count(actual) == _count(expected)
    if expected == actual or same_count:
        return Verdict("agreed", "", expected, actual)
    return _divergence(call, expected, actual)


def _divergence(call: Call, expected: Outcome, actual: Outcome) -> Verdict:
    if isinstance(actual, Failure):
        kind = actual.kind
    elif isinstance(expected, Failure):
        kind = "error"
    elif isinstance(actual, int) or isinstance(expected, int):
        kind = "count"
    else:
        kind = call.operation.result_type.divergence_kind
    return Verdict("diverged", kind, expected, actual)


def _count(outcome: Outcome) -> int | None:
    return len(outcome) // 4 if isinstance(outcome, bytes) else outcome if isinstance(outcome, int) else None


def reference_failure(call: Call, outcome: Outcome, tokens: TokenTable) -> str | None:
    """The kind of finding against a reference that crashed, hung or gave up on valid input."""
    if not isinstance(outcome, Failure) or outcome.kind in NOT_COMPARED:
        return None
    return None if excuse_for(call, outcome, None, tokens) else outcome.kind
