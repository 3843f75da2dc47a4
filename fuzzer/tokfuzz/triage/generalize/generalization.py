"""The result of generalizing a minimal case: its triggers, and the words that describe them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tokfuzz.model.case import Case
from tokfuzz.model.verdict import Verdict
from tokfuzz.triage.experiment import Experiment
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.triggers import compile_trigger

Rebuild = Callable[[str], Case]
"""Puts another text in the place of the one under study."""
ORDINARY_TEXTS = ("a", "Two words")


@dataclass
class Generalization:
    triggers: list[dict[str, Any]]
    """The first matches the minimal case. Any others match further inputs that were seen to set off the same bug."""
    subject: str
    """Completes a title: "ids differ for ..."."""
    boundary: str = ""
    """A sentence on where the bug begins, such as the count from which the ids differ."""
    varies: list[str] = field(default_factory=list)
    """Sentences on what else does or does not set off the bug."""
    drift: bool = False
    """The bug needs a character that old Unicode tables lack, and other recent characters set it off too."""
    only_op: bool = False
    """The closest other operation agrees, so the title must name this operation."""
    strays: list[Case] = field(default_factory=list)
    """Variations that diverge too, but are too unlike the case to count as the same bug."""

    @property
    def type(self) -> str:
        return str(self.triggers[0]["type"]) if self.triggers else ""


def size_trigger(unit: str, amount: int) -> dict[str, Any]:
    return {"type": "size", "unit": unit, "amount": amount}


def place_in_title(trigger: dict[str, Any], whole: str) -> str:
    """The words for a trigger that must stand at an edge. `whole` names what it stands in, such as "text"."""
    if "start" in trigger:
        return f" as the whole {whole}" if "end" in trigger else " at the start"
    return " at the end" if "end" in trigger else ""


def cures(trigger: dict[str, Any], case: Case, experiment: Experiment) -> bool:
    """Whether the trigger is in the case, and the bug goes once it is taken out."""
    compiled = compile_trigger(trigger, experiment.tokens)
    seen = Observation(case, experiment.verdict)
    if not compiled.matches(seen):
        return False
    rests = compiled.without(seen)
    is_out = not any(compiled.matches(Observation(rest, Verdict("agreed"))) for rest in rests)
    return is_out and not any(map(experiment.observe, rests))
