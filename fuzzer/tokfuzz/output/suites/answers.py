"""Adds to a reference's answer all that an exported suite needs to apply a policy without the reference."""

from typing import Any

from tokfuzz.backends.client import Host
from tokfuzz.compare.policy import excuse_for
from tokfuzz.compare.token_table import TokenTable
from tokfuzz.compare.verdict import baseline
from tokfuzz.model.case import Call
from tokfuzz.model.case_json import case_to_json
from tokfuzz.model.outcome import Failure, Outcome, outcome_to_json
from tokfuzz.output.suites.suite import Answer, public_name


def answer_with_leeway(call: Call, outcome: Outcome, reference: Host, tokens: TokenTable) -> Answer:
    name = public_name(reference.backend.implementation)
    excuse = excuse_for(call, outcome, None, tokens)
    if excuse is None:
        return Answer(outcome, name)

    def ask(trial: Call) -> Outcome:
        return reference.run([baseline(trial)])[0]

    if excuse.rest is None or excuse.leeway is None or isinstance(rest := ask(excuse.rest), Failure):
        return Answer(outcome, name, excuse.policy)
    leeway = excuse.leeway(ask)
    leeway["rest"] = {"call": _to_json(excuse.rest), "expected": outcome_to_json(rest, call.op)}
    if excuse.alone:
        leeway["alone"] = list(map(_to_json, excuse.alone))
    if excuse.whole:
        leeway["whole"] = _to_json(excuse.whole)
    return Answer(outcome, name, excuse.policy, leeway)


def _to_json(call: Call) -> Any:
    return case_to_json((call,), compact=True)["calls"][0]
