"""`tokfuzz export`."""

import shutil
import sys
from collections import defaultdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tokfuzz.cli import options
from tokfuzz.cli.folder import open_store
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.text import printable
from tokfuzz.output.wording import counted

if TYPE_CHECKING:
    from tokfuzz.output.suites.suite import Export

_LEFT_OUT_FILE = "left-out.txt"
_NAMED = 5
"""Cases for each reason; the file has the rest."""


class SuiteFormat(StrEnum):
    parity = "parity"
    vllm = "vllm"
    llamacpp = "llamacpp"
    smg = "smg"


def export(
    suite_format: Annotated[SuiteFormat, typer.Option("--format", help="The suite's format.")],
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
    from tokfuzz.output.suites import llamacpp, parity, smg, vllm
    from tokfuzz.workflows.export import open_suites, select
    from tokfuzz.workflows.stored import Consent

    if extend and suite_format != "vllm":
        raise TokfuzzError("--extend needs --format vllm")
    if out.exists() and not out.is_dir():
        raise TokfuzzError(f"--out needs a folder, and {out} is a file")
    with open_store(folder, pins) as store:
        selections = select(store, tokenizer, options.progress)
    count = sum(fixture.private for selection in selections for fixture in selection.fixtures)
    if count and not _keeps_private(count, private):
        selections = [selection.without_private() for selection in selections]
    consent = Consent([*(backends or ()), *filter(None, [reference])], trust_stored, trust_remote_code)
    with open_suites(
        selections,
        consent,
        options.progress,
        reference=reference,
        pins=suite_format == "parity",
        pipeline=suite_format == "vllm",
    ) as suites:
        match suite_format:
            case SuiteFormat.parity:
                result = parity.write(suites, with_tokenizers=files)
            case SuiteFormat.vllm:
                result = vllm.write(suites, extend)
            case _:
                result = (llamacpp if suite_format == "llamacpp" else smg).write(suites)
    _save(result, out)
    for warning in result.warnings:
        options.progress(f"warning: {warning}")
    _name_left_out(result, out)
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


def _save(result: "Export", out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for name, content in result.files.items():
        path = out / name
        path.parent.mkdir(parents=True, exist_ok=True)
        # By way of a draft, since the file may be the corpus that is being extended.
        draft = path.with_name(f".{path.name}.draft")
        if isinstance(content, Path):
            shutil.copyfile(content, draft)
        else:
            draft.write_bytes(content)
        draft.replace(path)


def _name_left_out(result: "Export", out: Path) -> None:
    listing = out / _LEFT_OUT_FILE
    if not result.left_out:
        listing.unlink(missing_ok=True)
        return
    listing.write_bytes("".join(f"{name}\t{reason}\n" for name, reason in result.left_out).encode())
    by_reason = defaultdict(list)
    for name, reason in result.left_out:
        by_reason[reason].append(name.partition("/")[2])
    print(printable(f"Left out {counted(len(result.left_out), 'case')}, all listed in {listing}:"))
    for reason, names in sorted(by_reason.items()):
        shown = [name for i, name in enumerate(names) if i < _NAMED or name.startswith("finding")]
        more = f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
        print(printable(f"  {reason}: {', '.join(shown)}{more}"))
