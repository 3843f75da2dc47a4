"""Generalizes the one text that a minimal case is about."""

from tokfuzz.model.text import byte_length, expression, to_parts
from tokfuzz.triage.experiment import Experiment
from tokfuzz.triage.generalize.generalization import Generalization, Rebuild, cures
from tokfuzz.triage.generalize.long_text import LongText
from tokfuzz.triage.generalize.short_text import generalize_short
from tokfuzz.triage.symptom import LONG
from tokfuzz.triage.triggers.forms import folded

_SEVERAL = 4
_MOTIF_BYTES = 1 << 14
"""Beyond this size, probing each character of a motif takes too long."""


def generalize_text(text: str, rebuild: Rebuild, experiment: Experiment) -> Generalization:
    markers = [marker.text for marker in experiment.tokens.markers.values()]
    disguised = {"type": "disguised marker"}
    if len(text) < 4 * LONG and cures(disguised, rebuild(text), experiment):
        marker = next(m for m in markers if folded(text).count(folded(m)) > text.count(m))
        subject = f"text that normalizes to the marker {expression(marker, ascii_only=True)}"
        return Generalization([disguised], subject)
    held = [marker for marker in markers for _ in range(text.count(marker))]
    if len(held) >= _SEVERAL and experiment.diverges(rebuild(row := held[0] * len(held))):
        counted = LongText(row, rebuild, experiment).by_count()
        if counted and counted.triggers[0]["unit"] == "markers":
            return counted
    plain = text
    for marker in markers:
        plain = plain.replace(marker, "a")
    is_long_row = len(text) > 8 * LONG and len(to_parts(text)) <= 2
    if byte_length(plain) < LONG and not is_long_row:
        counted = LongText(text, rebuild, experiment).by_count() if text else None
        return counted or generalize_short(text, rebuild, experiment)
    found = LongText(text, rebuild, experiment).generalize()
    if found.subject.startswith("some texts") and byte_length(text) < _MOTIF_BYTES:
        return _as_a_motif(text, rebuild, experiment, found.boundary) or found
    return found


def _as_a_motif(text: str, rebuild: Rebuild, experiment: Experiment, boundary: str) -> Generalization | None:
    """Handles a short piece of text (the motif) that sets off the bug only within enough filler. A trigger for the
    motif is more precise than one for the size alone."""
    parts = to_parts(text)
    rest = [i for i, (unit, count) in enumerate(parts) if count == 1 and len(unit) < LONG // 2]
    if len(rest) != 1:
        return None
    motif, size = parts[rest[0]][0], byte_length(text)
    before = "".join(unit * count for unit, count in parts[: rest[0]])
    after = text[len(before) + len(motif) :]
    found = generalize_short(motif, lambda new: rebuild(before + new + after), experiment)
    if found.type != "slots":
        return None
    kept = ("type", "slots", "filler", "anchor")
    found.triggers = [{k: v for k, v in t.items() if k in kept} | {"bytes": size} for t in found.triggers]
    found.subject += f" in text of {size:,} bytes or more"
    found.boundary = boundary
    return found
