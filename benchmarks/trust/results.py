"""Keeps the records of trials as JSON Lines, and sums them up in Markdown."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from . import scoring
from .catalogue import PAIR_KINDS, STACK

# Each column counts the pairs that have one of these verdicts at one of these stages.
PAIR_COLUMNS = {
    "First not found": [("pin", scoring.FIRST_NOT_FOUND)],
    "False alarm, exit 1": [("green", scoring.FALSE_ALARM)],
    "False alarm, exit 2": [("green", scoring.FALSE_ALARM_EXIT_2)],
    "False pass, second bug hit": [("red", scoring.FALSE_PASS)],
    "False pass, never hit": [("red", scoring.FALSE_PASS_NEVER_HIT)],
    "Red on a wrong finding": [("red", scoring.WRONG_FINDING)],
    "Reference finding": [("green", scoring.REFERENCE_FINDING), ("red", scoring.REFERENCE_FINDING)],
    "Pin or red failed": [("pin", scoring.FAILED), ("red", scoring.FAILED)],
}


def read_records(path: Path) -> dict[str, dict]:
    """The latest record of each trial."""
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {record["name"]: record for record in map(json.loads, filter(None, lines))}


def append_record(path: Path, record: dict) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(record) + "\n")


def verdicts(record: dict) -> dict[str, str]:
    return {stage: record[stage]["verdict"] for stage in ("pin", "green", "red") if stage in record}


def progress_line(record: dict) -> str:
    if record["kind"] == STACK:
        return f"{record['name']}: {record['shown']} causes in {len(record['findings'])} findings"
    return f"{record['name']}: " + "; ".join(f"{stage} {word}" for stage, word in verdicts(record).items())


def _markdown(header: Sequence[str], rows: Iterable[Sequence]) -> str:
    return "\n".join(
        "| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows]
    )


def _pair_row(label: str, records: Sequence[dict]) -> list:
    each = [verdicts(record) for record in records]
    passed = sum(found.get("green") == found.get("red") == scoring.OK for found in each)
    counts = [
        sum(any(found.get(stage) == verdict for stage, verdict in counted) for found in each)
        for counted in PAIR_COLUMNS.values()
    ]
    return [label, len(records), passed, *counts]


def _stack_row(record: dict) -> list:
    times = [finding["reported_s"] for finding in record["findings"] if finding["counts_for"]]
    return [
        record["name"],
        f"{record['shown']} of {record['causes']}",
        record["shown_in_time"],
        len(record["findings"]),
        ", ".join(f"{seconds:g}" for seconds in times),
        "yes" if record["passed"] else "no",
    ]


def tables(records: Sequence[dict]) -> str:
    pairs = [record for record in records if record["kind"] != STACK]
    stacks = [record for record in records if record["kind"] == STACK]
    parts = []
    if pairs:
        groups = {kind: [record for record in pairs if record["kind"] == kind] for kind in PAIR_KINDS}
        rows = [_pair_row(label, group) for label, group in (groups | {"all": pairs}).items() if group]
        parts.append(_markdown(["Kind", "Pairs", "OK", *PAIR_COLUMNS], rows))
        if untested := [record["name"] for record in pairs if record.get("green", {}).get("hits") == 0]:
            parts.append(f"The green campaign never hit the pinned bug in: {', '.join(untested)}.")
    if stacks:
        header = ["Stack", "Causes shown", "In time", "Findings", "Causes reported at (s)", "Passed"]
        parts.append(_markdown(header, map(_stack_row, stacks)))
    return "\n\n".join(parts) or "No results."
