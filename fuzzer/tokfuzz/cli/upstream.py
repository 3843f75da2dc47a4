"""Commands for reporting a bug upstream: `repro` and `bisect`."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tokfuzz.cli import options
from tokfuzz.cli.folder import open_store
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.text import printable

if TYPE_CHECKING:
    from tokfuzz.workflows.bisect import Bisection


def repro(
    finding_id: options.FindingId,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the files go.")],
    folder: options.Dir = None,
    backends: options.Backends = None,
    trust_stored: options.TrustStored = False,
    trust_remote_code: options.TrustRemoteCode = False,
) -> None:
    """Write a script that shows a finding without tokfuzz, and a report to paste into an issue.

    Runs the script, and fails if it does not show the bug. Nothing is posted anywhere.
    """
    from tokfuzz.output.repro.markdown import report
    from tokfuzz.output.repro.public import fixture
    from tokfuzz.output.repro.releases import release_facts
    from tokfuzz.output.repro.script import build_script, problem_with
    from tokfuzz.workflows.replay import Consent, with_files_found
    from tokfuzz.workflows.repro_evidence import prepare
    from tokfuzz.workflows.script_run import fit_together, run_script

    with open_store(folder) as store:
        finding = with_files_found(store.get(finding_id), store)
        releases = release_facts(finding, store.sightings(finding.id))
    if any(path.is_file() for path in (out, *out.parents)):
        raise TokfuzzError(f"--out must name a folder, and {out} cannot be one")
    if finding.private:
        options.progress(
            f"warning: {finding.id} may derive from your own prompts. "
            "Its text goes into these files: read them before you share them."
        )
    consent = Consent(backends or (), trust_stored, trust_remote_code)
    with tempfile.TemporaryDirectory(prefix="tokfuzz-shrink-") as scratch:
        evidence = prepare(finding, consent, Path(scratch), options.progress)
        script = build_script(evidence, fit_together)
        files = {
            "repro.py": script.source,
            **script.beside,
            "fixture.json": fixture(evidence, script.example),
        }
        # It runs on a copy, so that what it builds or installs stays out of the user's folder.
        for place in (out, Path(scratch)):
            place.mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                (place / name).write_text(text, encoding="utf-8")
        options.progress("Running repro.py" + ("" if script.python else " in an empty environment"))
        done = run_script(Path(scratch, "repro.py"), list(script.arguments.values()), script.python)
        problem = problem_with(script, evidence, done.returncode, done.stdout)
        (out / "report.md").write_text(report(evidence, script, problem, releases), encoding="utf-8")
    print(printable(f"Wrote {', '.join(files)} and report.md in {out}."))
    if problem:
        said = "\n".join(line[:300] for line in (done.stdout + done.stderr).splitlines()[-8:])
        raise TokfuzzError(f"repro.py did NOT reproduce {finding.id}: {problem}. It printed:\n{said}")
    needs = f"It takes {' and '.join(script.arguments)}." if script.arguments else "It needs no argument."
    print(f"repro.py ran and showed the bug (exit status 1). {needs}")


def _summary(found: "Bisection") -> list[str]:
    states = {trial.version: trial.state for trial in found.releases}
    before = f"{found.last_good} is good" if found.last_good else "no older release was seen to be good"
    if found.first_fixed:
        fixed = f"{found.first_fixed} ({found.last_bad} is bad)"
    elif found.last_bad == found.newest:
        fixed = f"none; the newest release, {found.newest}, has the bug"
    else:
        fixed = f"unknown; nothing after {found.last_bad} could be tested"
    skipped = [version for version, state in states.items() if state == "skipped"]
    return [
        f"{found.id} in {found.library}" + (f", against {found.reference}" if found.reference else ""),
        f"  first bad    {found.first_bad} ({before})",
        f"  first fixed  {fixed}",
        *([f"  skipped      {', '.join(skipped)}"] if skipped else []),
    ]


def bisect(
    finding_id: options.FindingId,
    folder: options.Dir = None,
    backends: options.Backends = None,
    trust_stored: options.TrustStored = False,
    trust_remote_code: options.TrustRemoteCode = False,
    as_json: options.Json = False,
) -> None:
    """Name the first release that has a finding's bug, and the first that fixes it.

    Releases that do not install, or do not load the tokenizer, are skipped.
    """
    from tokfuzz.model.serialize import to_data
    from tokfuzz.workflows.bisect import bisect_finding
    from tokfuzz.workflows.replay import Consent

    consent = Consent(backends or (), trust_stored, trust_remote_code)
    with open_store(folder, write=True) as store:
        found = bisect_finding(store, store.get(finding_id), consent, options.progress)
    if as_json:
        options.print_json(to_data(found))
    else:
        print("\n".join(map(printable, _summary(found))))
