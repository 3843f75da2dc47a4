"""Widens a finding's triggers to their relatives: from one rare mark to all marks, or from a run to any long text.

Triage tries only a few members of each class, and so a trigger can miss the very input that people send.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tokfuzz.model.characters import coarse_class
from tokfuzz.model.finding import Finding, Harm
from tokfuzz.triage.order import unusual_characters
from tokfuzz.triage.reach.repertoire import representatives, sample_characters
from tokfuzz.triage.symptom import main_text
from tokfuzz.triage.triggers.slots import character_class

_BLANKS = {"space", "LF", "CR", "whitespace"}
_NEARLY_BLANK = "\ufeff\u200b"
"""Some regular expression engines take these for whitespace, and Unicode does not."""
_CONDITIONS = ("ops", "not_ops", "options", "features")


def with_relatives(finding: Finding) -> Finding | None:
    """The finding with wider triggers in place of its own, or None if none can be widened.

    Its later triggers are mostly variations of the first, so only the first of each type is widened.
    A difference of Unicode tables needs recent characters, so their older relatives could only show other bugs.
    """
    if finding.explanation.harm == Harm.UNICODE_TABLE_DRIFT:
        return None
    wider: dict[str, dict[str, Any]] = {}
    for data in _widened(finding):
        wider.setdefault(data["type"], data)
    return replace(finding, cause=replace(finding.cause, triggers=tuple(wider.values()))) if wider else None


def _widened(finding: Finding) -> Iterator[dict[str, Any]]:
    text = main_text(finding.case[-1])
    unusual = unusual_characters("".join(set(text)))
    for data in finding.cause.triggers:
        conditions = {name: data[name] for name in _CONDITIONS if name in data}
        if data["type"] == "run" and "plain_id" not in data:
            yield {"type": "size", "unit": "bytes", "amount": data["bytes"]} | conditions
        elif data["type"] == "size" and data.get("unit") == "occurrences":
            yield {"type": "size", "unit": "bytes", "amount": data["amount"]} | conditions
        elif data["type"] == "ids" and all(slot.get("ids") for slot in data.get("sequence", [{}])):
            yield data | {
                "sequence": [slot | {"classes": ["ordinary", "partial"]} for slot in data["sequence"]]
            }
        elif data["type"] == "slots":
            slots = [_with_its_classes(slot, unusual) for slot in data["slots"]]
            if slots != data["slots"]:
                yield data | {"slots": slots}


def _with_its_classes(slot: dict[str, Any], unusual: str) -> dict[str, Any]:
    """The slot with everyday characters of the same coarse class as the `unusual` ones that it holds."""
    if "markers" in slot:
        return slot
    # Control, format and unassigned characters have little in common, so they have no relatives.
    classes = set(map(coarse_class, re.findall(character_class(slot), unusual))) - {"control"}
    if not classes:
        return slot
    classes |= _BLANKS if classes & _BLANKS else set()
    pool = dict.fromkeys(sample_characters() + representatives())
    relatives = "".join(char for char in pool if coarse_class(char) in classes)
    return slot | {"chars": slot.get("chars", "") + relatives + _NEARLY_BLANK * (classes >= _BLANKS)}
