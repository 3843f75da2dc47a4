"""Tells the user which parts of a file's records were not read as prompts."""

from collections import Counter
from pathlib import Path

from tokfuzz.output.wording import counted
from tokfuzz.workflows.readers.names import listed


def left_out_note(path: Path | str, left_out: Counter[str]) -> str:
    """`left_out` counts the names in each `Record.left_out`."""
    parts = (f"{name} ({counted(count, 'record')})" for name, count in left_out.most_common())
    return f"Left out of {path}: {listed(parts)}."
