"""What generalizing a minimal case yields."""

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


@dataclass
class Generality:
    triggers: list[dict[str, Any]]
    """The first is the minimal case's own. Others are ways to the same bug that the experiments came upon."""
    subject: str
    """Completes a title: "ids differ for ..."."""
    boundary: str = ""
    varies: list[str] = field(default_factory=list)
    drift: bool = False
    """It needs a character that old Unicode tables lack, and others of that age do the same."""
    only_op: bool = False
    strays: list[Case] = field(default_factory=list)
    """Variations that diverge too, but are too unlike the case to count as the same bug."""

    @property
    def type(self) -> str:
        return str(self.triggers[0]["type"]) if self.triggers else ""


def cures(trigger: dict[str, Any], case: Case, experiment: Experiment) -> bool:
    """Whether the trigger is in the case, and the bug goes once it is taken out."""
    compiled = compile_trigger(trigger, experiment.tokens)
    seen = Observation(case, experiment.verdict)
    if not compiled.matches(seen):
        return False
    rests = compiled.without(seen)
    is_out = not any(compiled.matches(Observation(rest, Verdict("agreed"))) for rest in rests)
    return is_out and not any(map(experiment.observe, rests))
