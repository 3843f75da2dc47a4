"""Finds the folder and pins that a command works on: from the flags, or else from `./tokfuzz.toml`."""

from pathlib import Path
from typing import TYPE_CHECKING

from tokfuzz.errors import TokfuzzError

if TYPE_CHECKING:
    from tokfuzz.store.findings import FindingStore


def locate(folder: Path | None, pins: Path | None = None) -> tuple[Path, Path | None]:
    from tokfuzz.campaign.config import FILE_NAME, read_config

    shared = read_config(Path(FILE_NAME))[0] if Path(FILE_NAME).is_file() else {}
    return folder or shared.get("dir", Path()), pins or shared.get("pins")


def open_store(folder: Path | None, pins: Path | None = None, *, write: bool = False) -> "FindingStore":
    """`write` is ignored if the folder has no database yet, because only a campaign may create one."""
    from tokfuzz.store.findings import FindingStore

    root, pins = locate(folder, pins)
    if folder is not None and not folder.is_dir():
        raise TokfuzzError(f"there is no folder {folder}")
    write = write and (root / "crashes" / "findings.db").exists()
    return FindingStore(root, write=write, pins_file=pins)
