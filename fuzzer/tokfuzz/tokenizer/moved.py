"""Finds a stored finding's tokenizer again after the project that holds it was renamed or moved."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.finding import TokenizerRef
from tokfuzz.tokenizer.sources import find_files, hashes_of


def located(ref: TokenizerRef, findings_folder: Path) -> TokenizerRef:
    """`ref` with the path where its files are now. It stays as it is if they are nowhere to be found.

    Only files with the stored hashes are accepted, so a wrong guess cannot bring in another tokenizer.
    """
    stored = Path(ref.source)
    if not stored.is_absolute():
        return ref
    found = next((place for place in _places(stored, findings_folder) if _holds(place, ref)), stored)
    return replace(ref, source=str(found))


def _places(stored: Path, findings_folder: Path) -> Iterator[Path]:
    """The stored path, then each trailing part of that path under each folder that may be the project's new root."""
    yield stored
    near = findings_folder.resolve()
    for root in dict.fromkeys((near, *near.parents, Path.cwd())):
        for start in range(1, len(stored.parts) + 1):
            yield root.joinpath(*stored.parts[start:])


def _holds(place: Path, ref: TokenizerRef) -> bool:
    try:
        return place.exists() and hashes_of(find_files(place)) == ref.hashes
    except (OSError, TokfuzzError):
        return False
