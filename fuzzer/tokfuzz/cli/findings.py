"""Commands on stored findings: `list`, `show`, `pin`, `unpin` and `merge`."""

from dataclasses import replace
from typing import Annotated

import typer

from tokfuzz.cli import options
from tokfuzz.cli.folder import open_store
from tokfuzz.errors import TokfuzzError


def list_findings(
    folder: options.Dir = None,
    pins: options.Pins = None,
    no_text: options.NoText = False,
    as_json: options.Json = False,
) -> None:
    """List the stored findings, worst first."""
    from tokfuzz.output.documents import finding_document
    from tokfuzz.output.terminal import make_console, print_list

    with open_store(folder, pins) as store:
        findings = store.findings()
    if as_json:
        options.print_json({"findings": [finding_document(finding) for finding in findings]}, no_text=no_text)
    elif findings:
        print_list(make_console(), findings, show_text=not no_text)
    else:
        print("No findings are stored here.")


def show(
    finding_id: options.FindingId,
    folder: options.Dir = None,
    pins: options.Pins = None,
    no_text: options.NoText = False,
    as_json: options.Json = False,
) -> None:
    """Explain one finding."""
    from tokfuzz.output.documents import finding_document
    from tokfuzz.output.finding_text import with_version
    from tokfuzz.output.terminal import make_console, print_finding, print_rows

    with open_store(folder, pins) as store:
        finding = store.get(finding_id)
        sightings = store.sightings(finding.id)
    if as_json:
        options.print_json(finding_document(finding), no_text=no_text)
        return
    console = make_console()
    print_finding(console, finding, full=True, show_text=not no_text)
    if len(sightings) > 1:
        print_rows(
            console,
            [("tried on", f"{with_version(s['backend'], s['version'])}: {s['result']}") for s in sightings],
        )


def pin(
    finding_ids: Annotated[list[str], typer.Argument(metavar="ID...")],
    note: Annotated[
        str, typer.Option(metavar="TEXT", help="Why it is accepted, or a link to the upstream issue.")
    ] = "",
    folder: options.Dir = None,
    pins: options.Pins = None,
) -> None:
    """Accept findings as known, so that they no longer fail a run."""
    from tokfuzz.store.pins import change_pins

    with open_store(folder, pins) as store:
        findings = [store.get(finding_id) for finding_id in finding_ids]
        change_pins(store.pins_file, add=[replace(f, note=note or f.note) for f in findings])
    for finding in findings:
        if finding.private:
            options.progress(
                f"warning: the pin of {finding.id} holds text that may derive from your own prompts"
            )
    print(f"Pinned {', '.join(finding.id for finding in findings)} in {store.pins_file}.")


def unpin(finding_id: options.FindingId, folder: options.Dir = None, pins: options.Pins = None) -> None:
    """Remove a finding's pin."""
    from tokfuzz.store.pins import change_pins, pin_of

    with open_store(folder, pins) as store:
        own = next((pin for pin in store.pins if pin.id == finding_id), None)
        found = own or pin_of(store.get(finding_id), store.pins)
        if found is None:
            raise TokfuzzError(f"{finding_id} is not pinned in {store.pins_file}")
        change_pins(store.pins_file, remove=[found.id])
    print(f"Unpinned {found.id}.")


def merge(
    keep: Annotated[str, typer.Argument(metavar="ID", help="The finding that stays.")],
    drop: Annotated[str, typer.Argument(metavar="OTHER", help="The finding that is the same cause.")],
    folder: options.Dir = None,
) -> None:
    """Declare that two findings have one cause."""
    with open_store(folder, write=True) as store:
        first, second = store.get(keep), store.get(drop)
        store.merge(first, second)
    print(f"Merged {second.id} into {first.id}.")
