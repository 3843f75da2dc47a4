"""The command `tokfuzz audit`."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from tokfuzz.cli import options, seeds
from tokfuzz.cli.folder import locate
from tokfuzz.errors import TokfuzzError


def audit(
    tokenizer: Annotated[str, typer.Argument(metavar="TOKENIZER", help=options.TOKENIZER_HELP)],
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", help="Prompts as JSON Lines, JSON, CSV, Parquet or text, or gzipped."
        ),
    ],
    backends: options.Backends = None,
    reference: options.Reference = None,
    field: seeds.Field = None,
    format_name: seeds.PromptFormat = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="By default, one for each core.")] = None,
    pattern: options.Pattern = None,
    strict: options.Strict = False,
    trust_remote_code: options.TrustRemoteCode = False,
    folder: options.Dir = None,
    pins: options.Pins = None,
    junit: options.Junit = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the result as HTML.")] = None,
    no_text: options.NoText = False,
    as_json: options.Json = False,
) -> None:
    """Name each of your own prompts that a backend tokenizes otherwise than the reference.

    Exit status: 0, every record was compared and none changes; 1, some change; 2, otherwise.
    """
    from tokfuzz.campaign.settings import Settings
    from tokfuzz.output.audit_json import write_audit_json
    from tokfuzz.output.audit_terminal import AuditView, print_audit
    from tokfuzz.output.audit_text import why_no_pass
    from tokfuzz.output.junit import reporting_errors, write_audit
    from tokfuzz.output.terminal import make_console
    from tokfuzz.workflows.audit.run import run_audit

    for out in filter(None, (junit, html)):
        if out.resolve() in map(Path.resolve, files):
            raise TokfuzzError(f"the report would overwrite {out}, which is to be audited")
    with reporting_errors(junit, "audit"), AuditView(make_console(stderr=True)) as view:
        root, pins = locate(folder, pins)
        settings = Settings(
            tokenizer=tokenizer,
            backends=backends or (),
            reference=reference,
            workers=workers,
            dir=root,
            pins=pins,
            pattern=pattern,
            strict=strict,
            trust_remote_code=trust_remote_code,
        )
        with run_audit(settings, files, view, field=field, format_name=format_name) as (report, log):
            view.close()
            print_audit(make_console(stderr=as_json), report, show_text=not no_text)
            if as_json:
                write_audit_json(sys.stdout, report, log, show_text=not no_text)
        if junit:
            write_audit(junit, report, show_text=not no_text)
    if html:
        from tokfuzz.output.html.page import render, write_page

        write_page(
            html, render(report.findings, (), show_text=not no_text, now=datetime.now(UTC), audit=report)
        )
    if report.verdict == "error":
        raise TokfuzzError(f"this is no pass: {why_no_pass(report)}")
    raise typer.Exit(int(report.verdict == "fail"))
