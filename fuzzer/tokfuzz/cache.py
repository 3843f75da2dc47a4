"""The per-user cache of things that are slow to make: snapshots, environments and builds."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs
from filelock import FileLock

from tokfuzz.cache_entries import Entry, entries_in
from tokfuzz.errors import TokfuzzError
from tokfuzz.sizes import parse_size

Progress = Callable[[str], None]
"""Receives one line about slow set-up work."""

DEFAULT_LIMIT = "10GB"
SNAPSHOTS = "tokenizers"
"""The kind of entry that is never pruned unasked. A snapshot may be the last copy of a stored finding's tokenizer."""
TRANSIENT_HELD = 8
"""A campaign makes any number of transient entries, such as variants, so it keeps only its latest few in use."""
_MOST_HELD = 128
"""Each entry in use takes an open file. No command needs this many at once."""

_held: dict[bool, dict[Path, BinaryIO]] = {False: {}, True: {}}


def silent(_message: str) -> None:
    """The `Progress` that shows nothing."""


def cache_root() -> Path:
    return Path(os.environ.get("TOKFUZZ_CACHE") or platformdirs.user_cache_dir("tokfuzz")).absolute()


def cache_limit() -> int:
    try:
        return parse_size(os.environ.get("TOKFUZZ_CACHE_LIMIT") or DEFAULT_LIMIT)
    except TokfuzzError as error:
        raise TokfuzzError(f"TOKFUZZ_CACHE_LIMIT: {error}") from None


def in_use(kind: str, key: str, *, transient: bool = False) -> Path:
    """The folder of an entry, which is safe from pruning for as long as this process lives."""
    folder, held = cache_root() / kind / key, _held[transient]
    with suppress(OSError):  # Nobody can prune a cache that cannot be written.
        held[folder] = held.pop(folder) if folder in held else Entry(folder).hold()
    while len(held) > (TRANSIENT_HELD if transient else _MOST_HELD):
        held.pop(next(iter(held))).close()
    return folder


def cached(kind: str, key: str, build: Callable[[Path], None], *, transient: bool = False) -> Path:
    """Return the folder for `key`, after calling `build` on an empty folder if it is not complete.

    Builds happen in place, since environments cannot be moved. A lock makes a second process wait, and
    a stamp written last tells a finished build from one that was killed.
    """
    entry = Entry(in_use(kind, key, transient=transient))
    if entry.is_complete():
        return entry.folder
    limit = cache_limit()
    try:
        entry.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(entry.build_lock):
            if not entry.is_complete():
                entry.stamp.unlink(missing_ok=True)
                shutil.rmtree(entry.folder, ignore_errors=True)
                entry.folder.mkdir()
                build(entry.folder)
                entry.stamp.write_text(str(entry.size()))
    except OSError as error:
        raise TokfuzzError(
            f"cannot write the cache at {entry.folder}: {error.strerror or error} (TOKFUZZ_CACHE moves it)"
        ) from error
    if not transient and kind != SNAPSHOTS:
        with suppress(OSError):
            prune(limit)
    return entry.folder


def prune(limit: int, *, snapshots: bool = False) -> dict[Entry, int]:
    """Remove the least recently used entries that are not in use, until the rest fit. Returns their sizes."""
    sizes = {e: e.size() for e in entries_in(cache_root()) if snapshots or e.kind != SNAPSHOTS}
    total, removed = sum(sizes.values()), {}
    for entry, size in sizes.items():
        if (total > limit or not limit) and entry.remove():
            total, removed[entry] = total - size, size
    return removed


def keep_latest(kind: str, count: int) -> None:
    """Remove all but the most recently used entries of one kind, and those in use."""
    with suppress(OSError):
        for entry in entries_in(cache_root(), kind)[:-count]:
            entry.remove()
