"""Narrows those triggers of tokfuzz 0.1.0 that cover more ids than that release had tried."""

from dataclasses import replace
from typing import Any

from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.model.finding import Finding
from tokfuzz.model.payloads import IDS

_MARKER_CLASSES = {"special", "added", "reserved"}
_SAMPLE = 32


def narrowed(finding: Finding, bench: Bench) -> Finding:
    """tokfuzz 0.1.0 blamed a whole class of markers if one of them decoded wrongly. If the backend decodes
    another marker of that class rightly, the trigger is narrowed to the markers in the finding's own case.

    A trigger is never widened here, so a pin cannot come to accept a bug that is newer than the pin.
    """
    if finding.mutation or finding.backend not in bench.hosts():
        return finding
    judge, call, tokens = Judge(bench, finding.backend, finding.check), finding.case[-1], bench.tokens

    def narrow(trigger: dict[str, Any]) -> dict[str, Any]:
        classes = _MARKER_CLASSES.intersection(trigger.get("classes", ()))
        if trigger["type"] != "ids" or len(classes) != 1 or not call.holds(IDS):
            return trigger
        own = [token for token in call.ids if tokens.id_class(token) in classes]
        others = [token for token in tokens.markers if tokens.id_class(token) in classes][:_SAMPLE]
        swapped = [[other if token in own else token for token in call.ids] for other in others if own]
        verdicts = judge.verdicts([(call.with_payload(ids),) for ids in swapped])
        if all(verdict.result != "agreed" for verdict in verdicts):
            return trigger
        rest = sorted(set(trigger["classes"]) - classes)
        narrower = {"type": "ids", "sequence": [{"ids": own, "classes": rest}], "plain_id": trigger["filler"]}
        return narrower | {name: trigger[name] for name in ("ops", "not_ops", "options") if name in trigger}

    return replace(finding, cause=replace(finding.cause, triggers=tuple(map(narrow, finding.cause.triggers))))
