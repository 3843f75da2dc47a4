"""Runs build tools such as cargo and npm, and reads the version numbers of their packages."""

import hashlib
import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from shutil import which

from tokfuzz.backends.tether import run_tethered
from tokfuzz.errors import TokfuzzError

Release = tuple[int, ...]

_VERSION = re.compile(r"([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})(-[0-9A-Za-z][0-9A-Za-z.-]{0,40})?")


def release_of(version: str, library: str) -> Release:
    """The version as numbers. Only an exact version is accepted, since a range, path or URL could name other code."""
    match = _VERSION.fullmatch(version)
    if match is None:
        raise TokfuzzError(f"{library}: {version[:60]!r} is not an exact version, such as 1.2.3")
    return tuple(map(int, match.groups()[:3]))


def in_order(versions: Iterable[str]) -> list[str]:
    """Oldest first, without pre-releases."""
    final = {version for version in versions if _VERSION.fullmatch(version) and "-" not in version}
    return sorted(final, key=lambda version: release_of(version, ""))


def require(tool: str, library: str, remedy: str) -> str:
    path = which(tool)
    if path is None:
        raise TokfuzzError(f"{library} needs {tool}, which is not on PATH; {remedy}")
    return path


def run_tool(
    command: list[str],
    folder: Path | None = None,
    environment: Mapping[str, str] = {},
    *,
    stdin: str = "",
    timeout: float | None = None,
) -> subprocess.CompletedProcess[str]:
    try:
        return run_tethered(command, stdin, timeout, cwd=folder, env={**os.environ, **environment})
    except subprocess.TimeoutExpired as error:
        raise TokfuzzError(f"{Path(command[0]).name} gave no result after {error.timeout:.0f} s") from None
    except OSError as error:
        raise TokfuzzError(f"cannot run {command[0]}: {error.strerror}") from error


def digest(*contents: str) -> str:
    """A short hash of source files for a cache key, so that a program is built again when its source changes."""
    return hashlib.sha256("\0".join(contents).encode()).hexdigest()[:10]
