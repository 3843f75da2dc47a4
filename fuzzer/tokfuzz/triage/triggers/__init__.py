"""Triggers: what it is about a case that sets off a finding, and how to take that out again.

A trigger is stored as plain data. Its `type` names one of the classes here, which describes the other fields.
"""

from collections.abc import Callable
from typing import Any

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case_json import case_key
from tokfuzz.model.finding import Finding
from tokfuzz.triage.triggers.added_tokens import AddedTokens
from tokfuzz.triage.triggers.amounts import Items, Size
from tokfuzz.triage.triggers.base import Trigger
from tokfuzz.triage.triggers.forms import DisguisedMarker, Form
from tokfuzz.triage.triggers.ids import Ids, IdsInBatch, RepeatedIds
from tokfuzz.triage.triggers.legacy import current_form
from tokfuzz.triage.triggers.runs import Run
from tokfuzz.triage.triggers.slots import Slots
from tokfuzz.triage.triggers.state import Chance, History
from tokfuzz.triage.triggers.whole_call import Always, Conversation, OwnCase

_TYPES: dict[str, Callable[[dict[str, Any], TokenTable], Trigger]] = {
    "slots": Slots,
    "form": Form,
    "disguised marker": DisguisedMarker,
    "run": Run,
    "size": Size,
    "items": Items,
    "ids": Ids,
    "ids in a batch": IdsInBatch,
    "repeated ids": RepeatedIds,
    "history": History,
    "chance": Chance,
    "conversation": Conversation,
    "added token": AddedTokens,
    "any": Always,
}


def compile_trigger(data: dict[str, Any], tokens: TokenTable) -> Trigger:
    if data.get("type") not in _TYPES:
        raise TokfuzzError(
            f"a stored trigger has the type {data.get('type')!r:.40}, which needs a newer tokfuzz"
        )
    return _TYPES[data["type"]](data, tokens)


def triggers_of(finding: Finding, tokens: TokenTable) -> list[Trigger]:
    stored = (current_form(data, finding, tokens) for data in finding.cause.triggers)
    own = OwnCase({"length": len(finding.case[-1].payload), "key": case_key(finding.case)}, tokens)
    return [*(compile_trigger(data, tokens) for data in stored), own]
