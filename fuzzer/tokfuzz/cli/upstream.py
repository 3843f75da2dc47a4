"""Commands for reporting a bug upstream: `repro` and `bisect`."""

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
    private: Annotated[
        bool,
        typer.Option("--private/--no-private", help="Allow or refuse a finding from your own prompts."),
    ] = True,
) -> None:
    """Write a script that shows a finding without tokfuzz, and a report to paste into an issue.

    Runs the script, and fails if it does not show the bug. Nothing is posted anywhere.
    """
    from tokfuzz.workflows.repro import write_repro
    from tokfuzz.workflows.stored import Consent

    consent = Consent(backends or (), trust_stored, trust_remote_code)
    with open_store(folder) as store:
        written = write_repro(store, finding_id, out, consent, options.progress, allow_private=private)
    print(printable(f"Wrote {', '.join(written.files)} and report.md in {out}."))
    if written.failure:
        raise TokfuzzError(written.failure)
    needs = f"It takes {' and '.join(written.arguments)}." if written.arguments else "It needs no argument."
    print(f"repro.py ran and showed the bug (exit status 1). {needs}")


def _summary(found: "Bisection") -> list[str]:
    before = f"{found.last_good} is good" if found.last_good else "no older release was seen to be good"
    if found.first_fixed:
        fixed = f"{found.first_fixed} ({found.last_bad} is bad)"
    elif found.last_bad == found.newest:
        fixed = f"none; the newest release, {found.newest}, has the bug"
    else:
        fixed = f"unknown; nothing after {found.last_bad} could be tested"
    introduced = f"{found.first_bad} ({before})"
    if found.searched == "older":
        fixed = f"not searched; {found.last_bad} is bad"
    elif found.searched == "newer":
        introduced = f"not searched; {found.first_bad} is bad"
    skipped = [trial.version for trial in found.releases if trial.state == "skipped"]
    return [
        f"{found.id} in {found.library}" + (f", against {found.reference}" if found.reference else ""),
        f"  first bad    {introduced}",
        f"  first fixed  {fixed}",
        *([f"  skipped      {', '.join(skipped)}"] if skipped else []),
    ]


def bisect(
    finding_id: options.FindingId,
    good: Annotated[
        str | None,
        typer.Option(
            metavar="VERSION", help="A release without the bug. Only those up to the bad one are tried."
        ),
    ] = None,
    bad: Annotated[
        str | None, typer.Option(metavar="VERSION", help="A release with the bug. By default, the finding's.")
    ] = None,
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
    from tokfuzz.workflows.stored import Consent

    consent = Consent(backends or (), trust_stored, trust_remote_code)
    with open_store(folder, write=True) as store:
        found = bisect_finding(store, store.get(finding_id), consent, options.progress, good=good, bad=bad)
    if as_json:
        options.print_json(to_data(found))
    else:
        print("\n".join(map(printable, _summary(found))))
