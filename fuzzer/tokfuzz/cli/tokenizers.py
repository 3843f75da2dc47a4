"""Commands on tokenizers and backends: `convert`, `backends` and `conform`."""

from pathlib import Path
from typing import Annotated

import typer

from tokfuzz.cli import options
from tokfuzz.errors import LoadError
from tokfuzz.model.text import printable

_Optional = Annotated[str | None, typer.Argument(metavar="[TOKENIZER]", help=options.TOKENIZER_HELP)]


def convert(
    tokenizer: Annotated[str, typer.Argument(metavar="TOKENIZER", help=options.TOKENIZER_HELP)],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where tokenizer.json goes.")],
    pattern: options.Pattern = None,
) -> None:
    """Convert a rank file to tokenizer.json."""
    from tokfuzz.tokenizer.convert import write_converted
    from tokfuzz.tokenizer.load import load_tokenizer

    files = load_tokenizer(tokenizer, pattern=pattern, progress=options.progress)
    print(printable(f"Wrote {write_converted(files, out)}: {files.size:,} tokens."))


def backends(tokenizer: _Optional = None, pattern: options.Pattern = None) -> None:
    """List the backends: what is installed, its operations, and why one cannot load the tokenizer."""
    from rich.table import Table

    from tokfuzz.backends import registry
    from tokfuzz.backends.client import Host
    from tokfuzz.model.operations import OPERATIONS
    from tokfuzz.output.terminal import make_console
    from tokfuzz.tokenizer.load import load_tokenizer

    files = load_tokenizer(tokenizer, pattern=pattern, progress=options.progress)
    entries = registry.listings()
    hosts = {e.name: Host(registry.resolve_backend(e.name), files) for e in entries if e.version}
    table = Table("backend", "installed", "about", box=None, pad_edge=False)
    table.columns[0].no_wrap = True
    for entry in entries:
        about = entry.summary
        if host := hosts.get(entry.name):
            try:
                with host:
                    about += "\n" + ", ".join(op for op in OPERATIONS if op in host.operations)
            except LoadError as error:
                about += "\n" + printable(f"cannot load {files.ref.name}: {error}")
        installed = entry.version or ("on first use" if entry.has_tools else "needs its toolchain")
        table.add_row(entry.name, installed, about)
    make_console().print(table, soft_wrap=False)


def conform(
    backend: Annotated[str, typer.Argument(metavar="BACKEND", help="The adapter to try, such as ./mine.py.")],
    tokenizer: _Optional = None,
    reference: options.Reference = None,
    pattern: options.Pattern = None,
    trust_remote_code: options.TrustRemoteCode = False,
) -> None:
    """Run the conformance suite that every backend passes."""
    from tokfuzz.compare.lineup import make_lineup
    from tokfuzz.tokenizer.load import load_tokenizer
    from tokfuzz.workflows.conform import run_conformance

    files = load_tokenizer(tokenizer, pattern=pattern, progress=options.progress)
    lineup = make_lineup(
        files, [backend], reference, trust_remote_code=trust_remote_code, progress=options.progress
    )
    results = run_conformance(lineup)
    for result in results:
        detail = f": {result.detail}" if result.detail else ""
        print(printable(f"{result.status:<12}{result.name}{detail}"))
    raise typer.Exit(int(any(result.status == "failed" for result in results)))
