"""Finds whether a bug in a conversation is about the arguments of its tool calls, and not about any tool call."""

from typing import Any

from tokfuzz.model.case import Call
from tokfuzz.triage.experiment import Experiment
from tokfuzz.triage.generalize.generalization import Generalization, cures
from tokfuzz.triage.json_arguments import SEPARATORS, VALUE_KINDS
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.triggers import compile_trigger


def by_tool_arguments(call: Call, experiment: Experiment) -> Generalization | None:
    """Tries their spelling in a JSON string, and then each kind of value."""
    subjects = [
        *(({"respell": style}, "the spelling of tool arguments in a JSON string") for style in SEPARATORS),
        *(({"argument": kind}, f"a tool call with {kind} among its arguments") for kind in VALUE_KINDS),
    ]
    for removal, subject in subjects:
        trigger = {"type": "conversation", **removal}
        if cures(trigger, (call,), experiment) and not leaves_a_refusal(trigger, call, experiment):
            return Generalization([trigger], subject)
    return None


def leaves_a_refusal(trigger: dict[str, Any], call: Call, experiment: Experiment) -> bool:
    """Whether taking the trigger out leaves a conversation that one side does not take."""
    rests = compile_trigger(trigger, experiment.tokens).without(Observation((call,), experiment.verdict))
    return any(map(experiment.is_refused, rests))
