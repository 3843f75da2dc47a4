"""The `tokfuzz` program: its commands, and the one place where errors become messages."""

import os
import sys
from collections.abc import Callable
from importlib import metadata
from typing import Annotated

import typer

from tokfuzz.cli import (
    audit,
    cache,
    check,
    diff,
    export,
    findings,
    replay,
    report,
    run,
    seeds,
    tokenizers,
    upstream,
)
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.text import printable

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)

# Commands import what they need when they run, so that `--help` and `list` start quickly.
_COMMANDS: dict[str, Callable[..., None]] = {
    "run": run.run,
    "audit": audit.audit,
    "check": check.check,
    "list": findings.list_findings,
    "show": findings.show,
    "replay": replay.replay,
    "pin": findings.pin,
    "unpin": findings.unpin,
    "merge": findings.merge,
    "repro": upstream.repro,
    "bisect": upstream.bisect,
    "export": export.export,
    "import": seeds.import_seeds,
    "report": report.report,
    "status": report.status,
    "diff": diff.diff,
    "convert": tokenizers.convert,
    "backends": tokenizers.backends,
    "conform": tokenizers.conform,
    "cache": cache.cache,
}
for _name, _command in _COMMANDS.items():
    app.command(_name)(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tokfuzz {metadata.version('tokfuzz')}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Find inputs on which tokenizers disagree.

    Exit status: 0, nothing but pinned findings; 1, other findings; 2, the command could not do its job.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="tokfuzz")
    except SystemExit as done:
        # Typer exits with 130 on Ctrl-C, but tokfuzz promises to exit only with 0, 1 or 2.
        if done.code != 130:
            raise
        _fail("interrupted")
    except TokfuzzError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        if os.environ.get("TOKFUZZ_DEBUG"):
            raise
        _fail(f"internal error: {error!r}. Please report it; TOKFUZZ_DEBUG=1 shows the traceback.")


def _fail(message: str) -> None:
    print("error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(2)
