"""`tokfuzz import`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tokfuzz.cli import options
from tokfuzz.cli.folder import locate
from tokfuzz.output.wording import counted


class SeedFormat(StrEnum):
    parity = "parity"
    vllm = "vllm"
    llamacpp = "llamacpp"
    smg = "smg"
    jsonl = "jsonl"
    text = "text"
    lines = "lines"


def import_seeds(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files, or exported folders.")],
    folder: options.Dir = None,
    seed_format: Annotated[
        SeedFormat | None,
        typer.Option(
            "--format", help="By default, told from the file. text is one seed; lines is one a line."
        ),
    ] = None,
    private: Annotated[
        bool | None,
        typer.Option("--private/--public", help="By default, prompts are private and suites are not."),
    ] = None,
) -> None:
    """Add suites, text files or JSON Lines prompts to the corpus, as seeds that campaigns run first."""
    from tokfuzz.model.case_json import case_key
    from tokfuzz.output.suites.seeds import read_seeds
    from tokfuzz.store.corpus import ANY_TOKENIZER, Corpus, Entry

    root, _ = locate(folder)
    entries: dict[str, Entry] = {}
    for seed in read_seeds(paths, seed_format):
        key = case_key(seed.case)
        if seed.private or key not in entries:
            entries[key] = Entry(
                seed.case, private=seed.private if private is None else private, origin="import"
            )
    with Corpus(root, write=True) as corpus:
        added = corpus.add(ANY_TOKENIZER, list(entries.values()))
    known = f"; {len(entries) - added:,} already there" if added < len(entries) else ""
    print(f"Imported {counted(added, 'seed')}{known}.")
    if added and any(entry.private for entry in entries.values()):
        print("Your prompts are marked private, as is whatever derives from them. --public says otherwise.")
