"""Turns a stored finding into the files of a bug report: load, confirm, shrink, write, run and report."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tokfuzz.backends.repro_programs import write_programs
from tokfuzz.backends.uv import run_script
from tokfuzz.cache import Progress, silent
from tokfuzz.errors import TokfuzzError
from tokfuzz.output.repro.fixture import fixture
from tokfuzz.output.repro.markdown import report
from tokfuzz.output.repro.script import frame_script, problem_with, repro_request
from tokfuzz.store.findings import FindingStore
from tokfuzz.workflows.bisect import release_results
from tokfuzz.workflows.repro_confirm import confirm
from tokfuzz.workflows.repro_shrink import shrink
from tokfuzz.workflows.stored import Consent, with_files_found


class Repro(NamedTuple):
    files: list[str]
    """The names of the files that were written, apart from `report.md`."""
    arguments: list[str]
    """Placeholders for the arguments that the script requires, such as `URL`."""
    failure: str | None
    """If the script did not show the bug: why not, and the last lines that it printed."""


def write_repro(
    store: FindingStore,
    finding_id: str,
    out: Path,
    consent: Consent,
    progress: Progress = silent,
    *,
    allow_private: bool = True,
    shrink_seconds: float = 20,
) -> Repro:
    finding = with_files_found(store.get(finding_id), store)
    releases = release_results(store, finding)
    if any(path.is_file() for path in (out, *out.parents)):
        raise TokfuzzError(f"--out must name a folder, and {out} cannot be one")
    if finding.private and not allow_private:
        raise TokfuzzError(
            f"{finding.id} may derive from your own prompts, and a repro must hold its input, so nothing was "
            "written. `tokfuzz run` with an empty --dir looks for the same bug with generated input."
        )
    if finding.private:
        progress(
            f"warning: {finding.id} may derive from your own prompts. "
            "Its text goes into these files: read them before you share them."
        )
    confirmed = confirm(finding, consent, progress)
    with tempfile.TemporaryDirectory(prefix="tokfuzz-shrink-") as scratch:
        evidence = shrink(confirmed, Path(scratch), progress, shrink_seconds)

        request = repro_request(evidence)
        programs = write_programs(request, evidence.reference)
        script = frame_script(evidence, request, programs)
        files = {"repro.py": script.source, **script.beside}
        files["fixture.json"] = fixture(evidence, script.example)
        _save(files, out)

        # A copy of the script is run, so that what it builds or installs stays out of the user's folder.
        _save(files, Path(scratch))
        progress("Running repro.py" + ("" if script.python else " in an empty environment"))
        with programs[0].running() as values:
            arguments = {**script.arguments, **values}
            done = run_script(Path(scratch, "repro.py"), list(arguments.values()), script.python)
        problem = problem_with(script, evidence, done.returncode, done.stdout)

        _save({"report.md": report(evidence, script, problem, releases)}, out)
    printed = "\n".join(line[:300] for line in (done.stdout + done.stderr).splitlines()[-8:])
    failure = problem and f"repro.py did NOT reproduce {finding.id}: {problem}. It printed:\n{printed}"
    return Repro(list(files), list(script.arguments), failure)


def _save(files: Mapping[str, str], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
