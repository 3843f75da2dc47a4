"""Runs a generated script as a stranger would: with uv, in an environment of its own pins alone."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import uv

from tokfuzz.backends.ecosystems.pypi.environments import shared_index
from tokfuzz.cache import cache_root
from tokfuzz.errors import TokfuzzError

_SECONDS = 1800
"""A crate's repro builds the crate first."""


def _run(command: Sequence[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
    environment = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")
    }
    environment |= shared_index()
    # The crate's host was built there, so little is left to compile.
    environment.setdefault("CARGO_TARGET_DIR", str(cache_root() / "crates" / "target"))
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        errors="replace",
        env=environment,
        start_new_session=True,
    ) as process:
        try:
            out, errors = process.communicate(stdin, _SECONDS)
        except subprocess.TimeoutExpired:
            raise TokfuzzError(f"{Path(command[0]).name} did not end within {_SECONDS} s") from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return subprocess.CompletedProcess(command, process.returncode, out, errors)


def fit_together(requirements: Sequence[str]) -> bool:
    command = [uv.find_uv_bin(), "pip", "compile", "-", "--python", sys.executable]
    return _run(command, "\n".join(requirements)).returncode == 0


def run_script(
    script: Path, arguments: Sequence[str] = (), python: str | None = None
) -> subprocess.CompletedProcess[str]:
    """`python` is for a backend that no pin can install. A failure to install is status 2, not uv's 1."""
    if python:
        return _run([python, "-P", str(script), *arguments])
    program = uv.find_uv_bin()
    with tempfile.TemporaryDirectory(prefix="tokfuzz-repro-") as folder:
        for step in (
            [program, "venv", "--no-project", "--python", sys.executable, folder],
            [program, "pip", "install", "--python", folder, "--requirements", str(script)],
        ):
            if (done := _run(step)).returncode:
                return subprocess.CompletedProcess(step, 2, "", done.stderr)
        return _run([str(Path(folder, "bin", "python")), "-P", str(script), *arguments])
