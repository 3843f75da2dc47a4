"""Writes the readable folder that each finding gets under `crashes/`."""

import json
from collections.abc import Callable
from pathlib import Path

from tokfuzz.errors import TokfuzzError
from tokfuzz.events import Stored
from tokfuzz.model.case_json import FORMAT_VERSION, case_to_json
from tokfuzz.model.finding import Finding
from tokfuzz.output.finding_text import finding_rows, heading, plain_lines


def folder_writer(root: Path) -> Callable[[Stored], None]:
    """The handler of `Stored` events for the campaign folder `root`."""
    return lambda event: _write_folder(root, event.finding)


def _write_folder(root: Path, finding: Finding) -> None:
    folder = root / "crashes" / finding.id
    files = {
        "finding.txt": "\n".join([f"{finding.id}  {heading(finding)}", *plain_lines(finding_rows(finding))])
    }
    for name, case in (("case.json", finding.case), ("original.json", finding.original or finding.case)):
        files[name] = json.dumps({"version": FORMAT_VERSION, **case_to_json(case, compact=True)})
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise TokfuzzError(
            f"cannot write {folder}: {error.strerror}. The finding is in the database."
        ) from error
