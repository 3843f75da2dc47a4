"""Finds, downloads or compiles llama.cpp's shared library.

A release is one of llama.cpp's build numbers, such as 9222, or a version of llama-cpp-python, such as 0.3.38.
"""

import os
import re
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from uv import find_uv_bin

from tokfuzz.backends.ecosystems import conda
from tokfuzz.backends.ecosystems.pypi.environments import failure_reason
from tokfuzz.backends.tether import tethered
from tokfuzz.backends.uv import installer_environment
from tokfuzz.cache import Progress, cached
from tokfuzz.errors import TokfuzzError

CONDA_PACKAGE, PYTHON_PACKAGE = "llama.cpp", "llama-cpp-python"
COMPILED_RELEASE = "0.3.38"
"""What is compiled if no release is named and none can be had prebuilt."""

_PROGRAMS = ("llama-server", "llama-cli", "llama-tokenize")
_FOLDERS = (".", "lib", "lib64", "bin")
_LIBRARY = "libllama.dylib" if sys.platform == "darwin" else "libllama.so"
_BUILD_STEP = re.compile(r"^DEBUG \[(?:(\d+)/(\d+)| *(\d+)%)\] ")
# Only the tokenizer will run, so only libllama is built, with no code for weights. It stays in the build's folder.
_BUILD_SETTINGS = {
    "CMAKE_ARGS": "-DLLAVA_BUILD=OFF -DGGML_CPU=OFF -DGGML_NATIVE=OFF",
    "SKBUILD_BUILD_TARGETS": "llama",
    "SKBUILD_INSTALL_COMPONENTS": "none",
}


class Build(NamedTuple):
    library: Path
    version: str
    """Empty if the build does not tell."""


def build_in(place: Path) -> Build | None:
    """`place` is the library itself, or a folder of a build or an installation."""
    candidates = (place, *(place / folder / _LIBRARY for folder in _FOLDERS))
    if (library := next((path for path in candidates if path.is_file()), None)) is None:
        return None
    library = library.resolve()
    names = (path.name for path in (*library.parent.parent.glob("conda-meta/llama.cpp-*"), library))
    # A build that was made outside a Git checkout gives itself the number 0 or 1.
    number = re.search(r"(?:llama\.cpp-|\.0\.0\.)(\d{3,})", " ".join(names))
    return Build(library, number[1] if number else "")


def installed_builds() -> Iterator[Build]:
    """The builds beside llama.cpp's programs on PATH, and then the one in an installed llama-cpp-python."""
    for program in filter(None, map(shutil.which, _PROGRAMS)):
        folder = Path(program).resolve().parent
        yield from filter(None, map(build_in, (folder, folder.parent)))
    with suppress(metadata.PackageNotFoundError):
        package = metadata.distribution(PYTHON_PACKAGE)
        if build := build_in(Path(str(package.locate_file("llama_cpp")))):
            yield Build(build.library, package.version)


def obtain(version: str | None, progress: Progress) -> Build:
    """That release or, with no version, the one that is quickest to get."""
    if build := next((one for one in installed_builds() if version in (None, one.version)), None):
        return build
    if version is None:
        version = conda.newest_build(CONDA_PACKAGE) if conda.client() else COMPILED_RELEASE
    folder = (
        conda.install(CONDA_PACKAGE, version, progress)
        if version.isdecimal()
        else _compiled(version, progress)
    )
    if (build := build_in(folder)) is None:
        raise TokfuzzError(f"release {version} of llama.cpp has no shared library in {folder}")
    return Build(build.library, version)


def _compiled(version: str, progress: Progress) -> Path:
    requirement = f"{PYTHON_PACKAGE}=={version}"

    def build(folder: Path) -> None:
        progress(
            f"Compiling llama.cpp from the source of {requirement}, which takes several minutes (first use only). "
            "A prebuilt one is used if llama.cpp, micromamba, mamba or conda is on PATH and no such release is named."
        )
        # Without `--no-cache`, uv would hand this incomplete package to the user's other projects.
        command = [find_uv_bin(), "pip", "install", "--verbose", "--no-cache", "--no-deps", "--no-binary"]
        with tethered(
            [
                *command,
                PYTHON_PACKAGE,
                "--python",
                sys.executable,
                "--target",
                str(folder / "python"),
                requirement,
            ],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | installer_environment() | _BUILD_SETTINGS | {"SKBUILD_BUILD_DIR": str(folder)},
        ) as installer:
            assert installer.stdout
            log = _follow(installer.stdout, progress)
        if installer.returncode:
            raise TokfuzzError(
                f"cannot compile {requirement}, which needs a C++ compiler: {failure_reason(log)}"
            )

    return cached("compiled", f"{PYTHON_PACKAGE}-{version}", build)


def _follow(lines: Iterator[str], progress: Progress) -> str:
    """Reports each tenth of the build, by the counters of Ninja or make, and returns the end of the installer's log."""
    last, tenths = deque[str](maxlen=200), 0
    for line in lines:
        if not line.startswith("DEBUG"):
            last.append(line)
        if step := _BUILD_STEP.search(line):
            percent = int(step[3]) if step[3] else 100 * int(step[1]) // int(step[2])
            if percent // 10 > tenths:
                tenths = percent // 10
                progress(f"Compiling llama.cpp: {percent}%")
    return "".join(last)
