"""Widens a finding's triggers to the relatives of their characters, such as from one rare mark to all marks.

Triage tries only a few members of each class, and so a trigger can miss the very members that people type.
"""

import re
from dataclasses import replace
from typing import Any

from tokfuzz.model.characters import coarse_class
from tokfuzz.model.finding import Finding
from tokfuzz.triage.reach.repertoire import representatives, sample_characters
from tokfuzz.triage.triggers.slots import character_class

_BLANKS = {"space", "LF", "CR", "whitespace"}
_TRIGGERS = 2
"""A finding's later triggers are mostly variations of its first ones, and hardly differ once they are widened."""


def with_relatives(finding: Finding, text: str) -> Finding | None:
    """The finding with wider triggers, in which each unusual character of its minimal `text` stands for its class.

    None if that widens nothing.
    """
    unusual = {char for char in text if not (char.isascii() and (char.isprintable() or char in "\t\r\n"))}
    if not unusual:
        return None
    pool = dict.fromkeys(sample_characters() + representatives())

    def wider(slot: dict[str, Any]) -> dict[str, Any]:
        if "markers" in slot:
            return slot
        own = re.findall(character_class(slot), "".join(unusual))
        # Invisible characters have little in common, so a control character has no relatives.
        classes = set(map(coarse_class, own)) - {"control"}
        classes |= _BLANKS if classes & _BLANKS else set()
        relatives = "".join(char for char in pool if coarse_class(char) in classes)
        return slot | {"chars": slot.get("chars", "") + relatives} if relatives else slot

    own = finding.cause.triggers
    triggers = [data | {"slots": list(map(wider, data["slots"]))} for data in own if "slots" in data]
    new = tuple(data for data in triggers if data not in own)[:_TRIGGERS]
    return replace(finding, cause=replace(finding.cause, triggers=new)) if new else None
