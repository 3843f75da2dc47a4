"""Builds and opens snapshots. A snapshot is a copy of a tokenizer's files, with a manifest of what they hold."""

import json
from dataclasses import replace
from pathlib import Path

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.finding import TokenizerRef
from tokfuzz.model.serialize import from_data, to_data
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats.base import PathsByName
from tokfuzz.tokenizer.formats.configs import read_configs
from tokfuzz.tokenizer.formats.families import family_of_config
from tokfuzz.tokenizer.sources import FORMATS, contents_of
from tokfuzz.user_files import read_json, read_text

MANIFEST_FILE = "tokfuzz-snapshot.json"
SNAPSHOT_VERSION = 2
"""The version of the manifest's format."""
BUILD_VERSION = 5
"""Part of every cache key. Raise it when the same files would give another snapshot."""


def build_snapshot(folder: Path, files: PathsByName, ref: TokenizerRef) -> None:
    """Copy the user's files into `folder`, and read them as the first format that applies."""
    configs = read_configs(files)
    for name, path in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        if name.endswith(".py") or any(format_.binary and name in format_.names for format_ in FORMATS):
            (folder / name).write_bytes(contents_of(name, path))
        else:
            (folder / name).write_bytes(read_text(path).encode())  # Libraries refuse a byte order mark.
    family = family_of_config(configs.model, configs.settings)
    draft = Tokenizer(
        ref,
        folder,
        "json",
        size=0,
        family=family.name if family else None,
        chat_template=configs.templates.get("default"),
        tool_use_template=configs.templates.get("tool_use"),
        named_tokens=configs.named_tokens,
    )
    for format_ in FORMATS:
        if files.keys() & format_.names:
            if ref.pattern is not None and not format_.takes_pattern:
                raise TokfuzzError(
                    f"--pattern is for rank files; the files of {ref.name} say how text is split"
                )
            if tokenizer := format_.read(draft, files, configs):
                write_manifest(replace(tokenizer, ref=replace(ref, format=tokenizer.format)))
                return


def write_manifest(tokenizer: Tokenizer) -> None:
    fields = to_data(replace(tokenizer, folder=Path(), origin=None))
    manifest = {"version": SNAPSHOT_VERSION, "tokenizer": fields}
    # Another process takes the snapshot for complete as soon as it has a manifest.
    draft = tokenizer.folder / f"{MANIFEST_FILE}.draft"
    draft.write_text(json.dumps(manifest))
    draft.replace(tokenizer.folder / MANIFEST_FILE)


def open_snapshot(folder: Path) -> Tokenizer:
    """Reopen a snapshot, wherever it has been copied to."""
    manifest = read_json(folder / MANIFEST_FILE)
    if not isinstance(manifest, dict) or manifest.get("version") != SNAPSHOT_VERSION:
        raise TokfuzzError(f"the snapshot in {folder} was written by another version of tokfuzz")
    try:
        return replace(from_data(manifest["tokenizer"], Tokenizer), folder=folder.absolute())
    except (KeyError, ExceptionGroup) as error:
        raise TokfuzzError(f"the snapshot in {folder} is damaged; delete that folder") from error
