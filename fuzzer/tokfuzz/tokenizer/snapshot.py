"""The manifest that makes a folder of tokenizer files a snapshot."""

import json
from dataclasses import replace
from pathlib import Path

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.serialize import from_data, to_data
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.user_files import read_json

MANIFEST_FILE = "tokfuzz-snapshot.json"
SNAPSHOT_VERSION = 2
"""Of the manifest's format."""
BUILD_VERSION = 3
"""Part of every cache key. Raise it when the same files would give another snapshot."""


def write_manifest(tokenizer: Tokenizer) -> None:
    fields = to_data(replace(tokenizer, folder=Path(), origin=None))
    manifest = {"version": SNAPSHOT_VERSION, "tokenizer": fields}
    (tokenizer.folder / MANIFEST_FILE).write_text(json.dumps(manifest))


def open_snapshot(folder: Path) -> Tokenizer:
    """Reopen a snapshot, wherever it has been copied to."""
    manifest = read_json(folder / MANIFEST_FILE)
    if not isinstance(manifest, dict) or manifest.get("version") != SNAPSHOT_VERSION:
        raise TokfuzzError(f"the snapshot in {folder} was written by another version of tokfuzz")
    try:
        return replace(from_data(manifest["tokenizer"], Tokenizer), folder=folder.absolute())
    except (KeyError, ExceptionGroup) as error:
        raise TokfuzzError(f"the snapshot in {folder} is damaged; delete that folder") from error
