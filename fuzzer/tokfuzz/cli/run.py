"""The options of `tokfuzz run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tokfuzz.cli import options


def run(
    context: typer.Context,
    tokenizer: Annotated[
        str | None,
        typer.Argument(metavar="[TOKENIZER]", help=f"{options.TOKENIZER_HELP} By default, a built-in one."),
    ] = None,
    backends: options.Backends = None,
    reference: options.Reference = None,
    time: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Search time: 90s, 10m, 8h. By default 60s.")
    ] = None,
    fail_on: Annotated[
        str | None,
        typer.Option(
            metavar="any|ordinary",
            help="Exit 1 on any finding (the default), or only on a candidate's that everyday input sets off.",
        ),
    ] = None,
    max_size: Annotated[
        str | None, typer.Option(metavar="BYTES", help="Send no backend a larger input: 4096, 64k, 1MB.")
    ] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="By default, one for each core.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Repeats the generated cases.")] = None,
    engines: Annotated[
        list[str] | None,
        typer.Option("--engine", metavar="ENGINE", help="hypothesis, atheris or sweep. By default all."),
    ] = None,
    families: Annotated[
        list[str] | None,
        typer.Option("--family", metavar="FAMILY", help="Only this family of inputs. May be repeated."),
    ] = None,
    mutate_tokenizer: Annotated[
        bool, typer.Option("--mutate-tokenizer", help="Also run variants of the tokenizer's settings.")
    ] = False,
    native_coverage: Annotated[
        bool, typer.Option("--native-coverage", help="Build the backends with coverage, to guide atheris.")
    ] = False,
    stop_on_finding: Annotated[
        bool, typer.Option("--stop-on-finding", help="Stop at the first finding that is not pinned.")
    ] = False,
    stop_when_idle: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Stop when nothing has been new for this long.")
    ] = None,
    pattern: options.Pattern = None,
    strict: options.Strict = False,
    trust_remote_code: options.TrustRemoteCode = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Describes the campaigns. By default ./tokfuzz.toml, if there."),
    ] = None,
    folder: options.Dir = None,
    pins: options.Pins = None,
    events: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Append events to it as JSON Lines.")
    ] = None,
    junit: options.Junit = None,
    no_text: options.NoText = False,
    as_json: options.Json = False,
) -> None:
    """Fuzz a tokenizer's backends against the reference.

    With no -b, every installed backend that can load the tokenizer runs.
    """
    from tokfuzz.campaign.config import load_campaigns
    from tokfuzz.campaign.settings import Settings, parse_duration
    from tokfuzz.cli.campaigns import run_all
    from tokfuzz.output.junit import reporting_errors
    from tokfuzz.sizes import parse_size

    # Each option that names a field of `Settings` overrides the configuration file, if it was given.
    given: dict[str, Any] = {
        name: value
        for name, value in (context.params | {"dir": folder}).items()
        if name in Settings.__dataclass_fields__ and value is not False and value not in (None, (), [])
    }
    with reporting_errors(junit, "run"):
        given |= {name: parse_duration(given[name]) for name in ("time", "stop_when_idle") if name in given}
        given |= {"max_size": parse_size(max_size)} if max_size is not None else {}
        campaigns = load_campaigns(config, given)
        status = run_all(campaigns, as_json=as_json, show_text=not no_text, events=events, junit=junit)
    raise typer.Exit(status)
