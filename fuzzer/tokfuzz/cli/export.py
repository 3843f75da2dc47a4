"""`tokfuzz export`, which writes the findings and the corpus as a test suite."""

import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from tokfuzz.cli import options
from tokfuzz.cli.folder import open_store
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.text import printable
from tokfuzz.output.wording import counted

_Format = Literal["parity", "vllm", "llamacpp", "smg"]
_CASES_NAMED = 5
"""How many corpus cases are named in the terminal for each reason to leave one out. Findings always are."""


def export(
    suite_format: Annotated[_Format, typer.Option("--format", help="The suite's format.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write it.")],
    folder: options.Dir = None,
    pins: options.Pins = None,
    tokenizer: Annotated[
        str | None, typer.Option("--tokenizer", metavar="TOKENIZER", help="Only this one. By default, all.")
    ] = None,
    reference: options.Reference = None,
    extend: Annotated[
        Path | None, typer.Option(metavar="FILE", help="vllm: add the cases to this corpus.json's.")
    ] = None,
    files: Annotated[bool, typer.Option(help="parity: copy the tokenizer's files into the suite.")] = True,
    private: Annotated[
        bool | None,
        typer.Option("--private/--no-private", help="Keep or leave out what derives from your own prompts."),
    ] = None,
    backends: Annotated[
        list[str] | None,
        typer.Option("--backend", "-b", metavar="BACKEND", help="Allow this stored file, command or server."),
    ] = None,
    trust_stored: options.TrustStored = False,
    trust_remote_code: options.TrustRemoteCode = False,
) -> None:
    """Write the findings and the pruned corpus as a test suite, with the reference's outcomes."""
    from tokfuzz.workflows import export as workflow
    from tokfuzz.workflows.stored import Consent

    if extend and suite_format != "vllm":
        raise TokfuzzError("--extend needs --format vllm")
    if out.exists() and not out.is_dir():
        raise TokfuzzError(f"--out needs a folder, and {out} is a file")
    with open_store(folder, pins) as store:
        selections = workflow.select(store, tokenizer, options.progress)
    count = sum(fixture.private for selection in selections for fixture in selection.fixtures)
    if count and not _keeps_private(count, private):
        selections = [selection.without_private() for selection in selections]
    consent = Consent([*(backends or ()), *filter(None, [reference])], trust_stored, trust_remote_code)
    result = workflow.export(
        selections,
        suite_format,
        out,
        consent,
        options.progress,
        reference=reference,
        extend=extend,
        with_tokenizers=files,
    )
    for warning in result.warnings:
        options.progress(f"warning: {warning}")
    if result.left_out:
        _print_left_out(result.left_out, out / workflow.LEFT_OUT_FILE)
    findings = sum(fixture.finding is not None for fixture in result.held)
    print(
        printable(f"Exported {counted(len(result.held), 'case')} ({counted(findings, 'finding')}) to {out}.")
    )
    if not result.held:
        options.progress(f"warning: there is no case that {suite_format} can hold")
    elif suite_format == "parity":
        print(printable(f"Run it with: PARITY_BACKEND=NAME pytest {out}"))


def _keeps_private(count: int, choice: bool | None) -> bool:
    cases = counted(count, "private case")
    if choice is False:
        options.progress(f"Leaving out {cases}.")
        return False
    options.progress(
        f"warning: text from your own prompts may go into this export ({cases}); --no-private leaves it out"
    )
    if choice is None and sys.stdin.isatty() and sys.stderr.isatty():
        return typer.confirm("Export the private cases too?", err=True)
    return True


def _print_left_out(left_out: list[tuple[str, str]], listing: Path) -> None:
    by_reason = defaultdict(list)
    for name, reason in left_out:
        by_reason[reason].append(name.partition("/")[2])
    print(printable(f"Left out {counted(len(left_out), 'case')}, all listed in {listing}:"))
    for reason, names in sorted(by_reason.items()):
        shown = [name for i, name in enumerate(names) if i < _CASES_NAMED or name.startswith("finding")]
        more = f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
        print(printable(f"  {reason}: {', '.join(shown)}{more}"))
