"""Adds the cases in a user's files to a folder's corpus, as seeds that campaigns run first."""

from collections.abc import Sequence
from pathlib import Path

from tokfuzz.cache import Progress, silent
from tokfuzz.model.case_json import case_key
from tokfuzz.store.corpus import ANY_TOKENIZER, Corpus, Entry
from tokfuzz.workflows.readers.records import FormatName
from tokfuzz.workflows.readers.seeds import SuiteFormat, read_seeds


def import_seeds(
    folder: Path,
    paths: Sequence[Path],
    format_name: SuiteFormat | FormatName | None = None,
    private: bool | None = None,
    field: str | None = None,
    note: Progress = silent,
) -> tuple[list[Entry], int]:
    """Returns the distinct seeds, and how many were new. By default prompts are private and suites are not."""
    entries: dict[str, Entry] = {}
    for case, from_prompts in read_seeds(paths, format_name, field, note):
        key = case_key(case)
        if from_prompts or key not in entries:
            entries[key] = Entry(case, private=from_prompts if private is None else private, origin="import")
    with Corpus(folder, write=True) as corpus:
        return list(entries.values()), corpus.add(ANY_TOKENIZER, list(entries.values()))
