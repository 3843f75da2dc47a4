"""Pins: findings that a team has accepted, in a small text file meant for version control.

A pin holds the finding's case and triggers, so it works without the database.
"""

import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cattrs import BaseValidationError, transform_error

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.finding import Finding, same_cause
from tokfuzz.model.outcome import Failure, outcome_digest
from tokfuzz.model.serialize import from_data, to_data
from tokfuzz.user_files import parse_json, read_text

FILE_NAME = "tokfuzz.pins"
FORMAT_VERSION = 1
_FIELDS = (
    "id", "note", "title", "backend", "library", "reference", "check", "kind", "case", "mutation",
    "versions", "tokenizer", "cause", "explanation", "rate", "private", "strict",
)  # fmt: skip


def _records(path: Path) -> Iterable[tuple[str, dict[str, Any] | None, str]]:
    """Each line with its pin (None for a comment, a blank line or the header), and its place for error messages."""
    lines = re.split(r"\r\n?|\n", read_text(path)) if path.exists() else []
    for number, line in enumerate(lines, 1):
        where = f"{path}, line {number}"
        if not line.strip() or line.lstrip().startswith("#"):
            yield line, None, where
            continue
        data = parse_json(line, where)
        if not isinstance(data, dict):
            raise TokfuzzError(f"{where}: a pin must be a JSON object")
        if "version" in data and data["version"] != FORMAT_VERSION:
            raise TokfuzzError(f"{where}: format {data['version']!r:.20} is not one that this tokfuzz reads")
        yield line, None if "version" in data else data, where


def read_pins(path: Path) -> list[Finding]:
    """The pins as findings. A pin's `actual` is only a digest of the outcome that was accepted."""
    return [_from_record(data, where, path) for _, data, where in _records(path) if data is not None]


def _from_record(data: dict[str, Any], where: str, path: Path) -> Finding:
    if not isinstance(data.get("behaviour"), str):
        raise TokfuzzError(f"{where}: the pin has no behaviour; make pins with `tokfuzz pin ID`")
    fields = {name: data[name] for name in _FIELDS if name in data}
    fields |= {"original": {"calls": []}, "expected": None, "actual": {"digest": data["behaviour"]}}
    try:
        pin = from_data(fields, Finding)
    except BaseValidationError as error:
        raise TokfuzzError(f"{where}: {transform_error(error, 'pin')[0]}") from None
    if not 0 <= pin.rate <= 1:
        raise TokfuzzError(f"{where}: pin.rate must be between 0 and 1")
    for name in ("id", "note", "title", "backend", "library", "reference", "kind"):
        if not isinstance(data.get(name, ""), str):
            raise TokfuzzError(f"{where}: pin.{name} must be a string")
    if not pin.case:
        raise TokfuzzError(f"{where}: pin.case has no calls")
    if pin.tokenizer.source.startswith("."):
        source = os.path.normpath(path.absolute().parent / pin.tokenizer.source)
        pin = replace(pin, tokenizer=replace(pin.tokenizer, source=source))
    return replace(pin, status="pinned")


def _to_record(finding: Finding, path: Path) -> dict[str, Any]:
    source = finding.tokenizer.source
    if Path(source).is_absolute():
        source = "./" + os.path.relpath(source, path.absolute().parent)
    versions = {
        spec: v for spec, v in finding.versions.items() if spec in (finding.backend, finding.reference)
    }
    slim = replace(finding, tokenizer=replace(finding.tokenizer, source=source), versions=versions)
    data = to_data(replace(slim, original=(), outcomes={}, expected=None, actual=Failure("digest", "")))
    return {name: data[name] for name in _FIELDS} | {"behaviour": outcome_digest(finding.actual)}


def change_pins(path: Path, add: Sequence[Finding] = (), remove: Iterable[str] = ()) -> None:
    """Adds and removes pins. Comments and all other pins stay as they are."""
    dropped = {*remove, *(finding.id for finding in add)}
    lines = [
        line for line, data, _ in _records(path) if line.strip() and not (data and data.get("id") in dropped)
    ]
    lines = lines or [json.dumps({"version": FORMAT_VERSION})]
    lines += [json.dumps(_to_record(finding, path)) for finding in add]
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise TokfuzzError(f"cannot write {path}: {error.strerror}") from error


def pin_of(finding: Finding, pins: Sequence[Finding]) -> Finding | None:
    return next((pin for pin in pins if pin.id == finding.id or same_cause(pin, finding)), None)


def with_pin(finding: Finding, pins: Sequence[Finding]) -> Finding:
    """The finding with its pin's status and note. A pin also covers the findings merged into its finding."""
    pin = pin_of(finding, pins) or next((pin for pin in pins if pin.id == finding.merged_into), None)
    if pin is None:
        return finding
    return replace(finding, note=pin.note, status="fixed" if finding.status == "fixed" else "pinned")
