"""`tokfuzz import`, which adds the user's files to the corpus."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from tokfuzz.cli import options
from tokfuzz.cli.folder import locate
from tokfuzz.output.wording import counted

_FORMAT_HELP = "By default, told from the file. text is one prompt; lines is one a line."
Field = Annotated[
    str | None,
    typer.Option(
        "--field", metavar="NAME", help="The field or column that holds the prompt, such as request.query."
    ),
]
PromptFormat = Annotated[
    Literal["jsonl", "json", "csv", "tsv", "parquet", "text", "lines"] | None,
    typer.Option("--format", help=_FORMAT_HELP),
]


def import_seeds(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files, or exported folders.")],
    folder: options.Dir = None,
    seed_format: Annotated[
        Literal[
            "parity", "vllm", "llamacpp", "smg", "jsonl", "json", "csv", "tsv", "parquet", "text", "lines"
        ]
        | None,
        typer.Option("--format", help=_FORMAT_HELP),
    ] = None,
    field: Field = None,
    private: Annotated[
        bool | None,
        typer.Option("--private/--public", help="By default, prompts are private and suites are not."),
    ] = None,
) -> None:
    """Add suites or prompt files to the corpus, as seeds that campaigns run first."""
    from tokfuzz.workflows import import_seeds as workflow

    entries, added = workflow.import_seeds(
        locate(folder)[0], paths, seed_format, private, field, options.progress
    )
    known = f"; {len(entries) - added:,} already there" if added < len(entries) else ""
    print(f"Imported {counted(added, 'seed')}{known}.")
    if added and any(entry.private for entry in entries):
        print("Your prompts are marked private, as is whatever derives from them. --public says otherwise.")
