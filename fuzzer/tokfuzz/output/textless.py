"""Takes the text and the ids out of the JSON that commands print, for `--no-text`."""

from typing import Any

_KEPT = frozenset(
    {
        "id", "backend", "kind", "first_seen_s", "status", "note", "reference", "check", "tokenizer", "mutation",
        "versions", "hits", "rate", "confirmed_cold", "private", "seed", "cpus", "found_by", "fails",
    }
)  # fmt: skip
"""The fields of a finding that hold no input. Any other is emptied, so that a new field is private by default."""
_KEPT_WITHIN = {"explanation": ("harm", "stage", "votes"), "reach": ("level", "source", "reason")}


def without_text(document: Any) -> Any:
    """A copy in which each finding, at any depth, has null in place of whatever could give its input away."""
    if isinstance(document, list | tuple):
        return [without_text(item) for item in document]
    if not isinstance(document, dict):
        return document
    if not document.keys() >= {"id", "kind", "case"}:
        return {key: without_text(value) for key, value in document.items()}
    finding = {key: value if key in _KEPT else None for key, value in document.items()}
    for name, kept in _KEPT_WITHIN.items():
        if isinstance(document.get(name), dict):
            finding[name] = {key: value if key in kept else None for key, value in document[name].items()}
    return finding | {"title": f"{document['backend']}: {document['kind']} divergence"}
