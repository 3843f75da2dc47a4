"""Runs a repro script as a stranger would: with uv, in an environment that holds only the script's pins."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from uv import find_uv_bin

from tokfuzz.backends.tether import run_tethered
from tokfuzz.cache import in_use
from tokfuzz.errors import TokfuzzError

_SECONDS = 1800
"""This is so long because a crate's repro builds the crate first."""


def installer_environment() -> dict[str, str]:
    """Variables for plain output, and for pip and uv to use the same index, which they read from different ones."""
    plain = {"NO_COLOR": "1", "UV_NO_WRAP": "1"}
    if for_uv := os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL"):
        return plain | {"PIP_INDEX_URL": for_uv}
    return plain | {"UV_DEFAULT_INDEX": index} if (index := os.environ.get("PIP_INDEX_URL")) else plain


def _run(command: Sequence[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
    environment = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")
    }
    environment |= installer_environment()
    # The crate's host was built in this folder, so a crate's repro has little left to compile.
    environment.setdefault("CARGO_TARGET_DIR", str(in_use("crates", "target")))
    try:
        return run_tethered(command, stdin, _SECONDS, env=environment)
    except subprocess.TimeoutExpired:
        raise TokfuzzError(f"{Path(command[0]).name} did not end within {_SECONDS} s") from None


def joint_requirements(first: Sequence[str], second: Sequence[str]) -> list[str] | None:
    """The requirements of two libraries as one list, or None if they cannot share an environment."""
    pinned = {pin.partition("==")[0] for pin in (*first, *second) if "==" in pin}
    joint = [pin for pin in dict.fromkeys((*first, *second)) if pin not in pinned]
    # Only pipelines have requirements beside their own pin, and they may restrict the other library's
    # release, as transformers does with tokenizers. Asking uv takes time, so the others are taken to fit.
    if first and second and len(first) + len(second) > 2:
        command = [find_uv_bin(), "pip", "compile", "-", "--python", sys.executable]
        return None if _run(command, "\n".join(joint)).returncode else joint
    return joint


def run_script(
    script: Path, arguments: Sequence[str] = (), python: str | None = None
) -> subprocess.CompletedProcess[str]:
    """`python` is the interpreter to use if pins cannot install the backend.

    A failed installation gives exit status 2, because uv's own status 1 would mean that the bug is there.
    """
    if python:
        return _run([python, "-P", str(script), *arguments])
    program = find_uv_bin()
    with tempfile.TemporaryDirectory(prefix="tokfuzz-repro-") as folder:
        for step in (
            [program, "venv", "--no-project", "--python", sys.executable, folder],
            [program, "pip", "install", "--python", folder, "--requirements", str(script)],
        ):
            if (done := _run(step)).returncode:
                return subprocess.CompletedProcess(step, 2, "", done.stderr)
        return _run([str(Path(folder, "bin", "python")), "-P", str(script), *arguments])
