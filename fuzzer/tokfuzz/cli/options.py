"""Options that several commands share, and the helpers that print progress and JSON."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from tokfuzz.model.text import printable
from tokfuzz.output.textless import without_text

Backends = Annotated[
    list[str] | None,
    typer.Option(
        "--backend",
        "-b",
        metavar="BACKEND",
        help="A name, a release (fastokens==0.3.2), crate:, npm:, go:, maven:, a server or ./file.py. "
        "May be repeated.",
    ),
]
Reference = Annotated[
    str | None, typer.Option(metavar="BACKEND", help="The backend that is taken to be right.")
]
Pattern = Annotated[
    str | None, typer.Option(metavar="REGEX", help="A rank file's split pattern, or the name of its family.")
]
Dir = Annotated[
    Path | None, typer.Option("--dir", metavar="DIR", help="The folder that holds corpus/ and crashes/.")
]
Pins = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The pins file. By default, tokfuzz.pins in the --dir folder."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the result as JUnit XML.")]
NoText = Annotated[bool, typer.Option("--no-text", help="Show sizes and positions, but no text or ids.")]
Strict = Annotated[bool, typer.Option("--strict", help="Treat differences of policy as findings.")]
TrustRemoteCode = Annotated[
    bool, typer.Option("--trust-remote-code", help="Let transformers run the model's own Python.")
]
TrustStored = Annotated[
    bool, typer.Option("--trust-stored", help="Use files, commands and URLs that stored findings name.")
]
FindingId = Annotated[str, typer.Argument(metavar="ID", help="A finding's id, or the start of it.")]
TOKENIZER_HELP = "A Hugging Face model id (name@revision too), a folder or a file."


def progress(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def print_json(document: Any, *, no_text: bool = False) -> None:
    print(json.dumps(without_text(document) if no_text else document))
