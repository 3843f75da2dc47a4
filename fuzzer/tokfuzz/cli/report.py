"""Commands that summarize a folder's findings and campaigns: `report` and `status`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from tokfuzz.cli import options
from tokfuzz.cli.folder import open_store
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.text import printable


def report(
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The file to write.")],
    folder: options.Dir = None,
    pins: options.Pins = None,
    no_text: options.NoText = False,
) -> None:
    """Write the findings, the campaigns and the latest audit as one self-contained HTML file."""
    from tokfuzz.output.html.page import render, write_page
    from tokfuzz.output.wording import counted
    from tokfuzz.store.audits import latest_audit
    from tokfuzz.store.campaigns import CampaignLog

    with open_store(folder, pins) as store:
        findings, campaigns = store.findings(), CampaignLog(store.database).latest()
    if out.resolve() in (store.database.path.resolve(), store.pins_file.resolve()):
        raise TokfuzzError(f"the report would overwrite {out}; choose another --out")
    private = [finding.id for finding in findings if finding.private]
    if private and not no_text:
        options.progress(
            f"warning: the report holds text that may derive from your own prompts ({', '.join(private)}); "
            "--no-text leaves it out"
        )
    audit = latest_audit(store.folder)
    write_page(out, render(findings, campaigns, show_text=not no_text, now=datetime.now(UTC), audit=audit))
    contents = [
        counted(len(findings), "finding"),
        counted(len(campaigns), "campaign"),
        *["1 audit"] * bool(audit),
    ]
    print(printable(f"Wrote {out}: {', '.join(contents)}."))


def status(folder: options.Dir = None, as_json: options.Json = False) -> None:
    """Show the latest campaign on each tokenizer and set of backends: running, finished or killed."""
    from tokfuzz.output.status import status_document, status_heading, status_rows
    from tokfuzz.output.terminal import make_console, print_rows
    from tokfuzz.store.campaigns import CampaignLog

    with open_store(folder) as store:
        campaigns = CampaignLog(store.database).latest()
    if as_json:
        options.print_json({"campaigns": [status_document(campaign) for campaign in campaigns]})
        return
    if not campaigns:
        print("No campaign has run here.")
    console = make_console()
    for number, campaign in enumerate(campaigns):
        console.print("\n" * bool(number) + status_heading(campaign), style="bold")
        print_rows(console, status_rows(campaign))
