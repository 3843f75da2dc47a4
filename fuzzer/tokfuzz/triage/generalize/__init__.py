"""Widens a minimal case into triggers by experiment: which characters, sizes, operations and earlier calls."""

from tokfuzz.model.added_tokens import added_tokens_in
from tokfuzz.model.case import Call, Case, features_of
from tokfuzz.model.payloads import ID_LISTS, IDS, MESSAGES, TEXT
from tokfuzz.triage.experiment import Experiment
from tokfuzz.triage.generalize.added_tokens import generalize_added_tokens
from tokfuzz.triage.generalize.arguments import (
    by_dropping,
    generalize_arguments,
    generalize_id_lists,
    needs_of,
)
from tokfuzz.triage.generalize.generalization import Generalization
from tokfuzz.triage.generalize.history import generalize_history
from tokfuzz.triage.generalize.ids import generalize_ids
from tokfuzz.triage.generalize.lists import generalize_list
from tokfuzz.triage.generalize.text import generalize_text


def generalize(case: Case, experiment: Experiment) -> Generalization:
    call = case[-1]
    if len(case) > 1:
        return generalize_history(case, experiment)
    if added_tokens_in(call.options):
        return generalize_added_tokens(call, experiment)
    if call.holds(IDS) and needs_of(call) and call.ids == [experiment.plain_id]:
        found = by_dropping(call, experiment, "ordinary ids")
    elif call.holds(IDS):
        found = generalize_ids(call, experiment)
    elif call.holds(TEXT):
        found = generalize_text(call.text, lambda text: (call.with_payload(text),), experiment)
    elif call.operation.payload_type.spread:
        found = generalize_arguments(call, experiment)
    elif call.holds(ID_LISTS):
        found = generalize_id_lists(call, experiment)
    else:
        found = generalize_list(call, experiment)
    conditions = _conditions(found, call, experiment)
    found.triggers = [conditions | trigger for trigger in found.triggers]
    return found


def _conditions(found: Generalization, call: Call, experiment: Experiment) -> dict[str, object]:
    """The operations and options that the triggers are limited to; see `Trigger.applies_to`.

    A bug in `encode` also shows in the operations that are built on it, so its trigger is not limited to `encode`.
    """
    if call.holds(MESSAGES):
        return {"ops": [call.op], "features": sorted(features_of(call))}
    conditions: dict[str, object] = {}
    if needs := needs_of(call):
        conditions["needs"] = needs
    if options := {name: value for name, value in call.options.items() if name not in needs}:
        conditions["options"] = options
    if call.options:
        found.varies.append(f"It needs {', '.join(call.options)}.")
    twin = call.operation.twin
    if twin is None or found.type == "any":
        return conditions | {"ops": [call.op, *([twin] if twin else [])]}
    if experiment.verdict.kind == "slow" or call.options:
        return conditions
    with experiment.without_deadline():
        result = experiment.probe((Call(twin, call.payload),))
    if result:
        found.varies.append(f"Both {call.op} and {twin} differ.")
        return conditions
    if result is False:
        found.varies.append(f"Only {call.op} differs; {twin} agrees.")
        found.only_op = True
    return conditions | {"not_ops": [twin]}
