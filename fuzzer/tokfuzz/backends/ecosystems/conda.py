"""Installs prebuilt programs from conda-forge into the cache, with whichever conda client is on PATH."""

import json
import shutil
from datetime import date
from pathlib import Path

from tokfuzz.backends.ecosystems.toolchain import run_tool
from tokfuzz.cache import Progress, cache_root, cached
from tokfuzz.errors import TokfuzzError

_CLIENTS = ("micromamba", "mamba", "conda")
_CHANNEL = ("--override-channels", "--channel", "conda-forge")
_KIND = "conda"
# A machine with a GPU would otherwise get CUDA builds, which are gigabytes and tokenize no differently.
_WITHOUT_GPU = {"CONDA_OVERRIDE_CUDA": ""}


def client() -> str | None:
    return next(filter(None, map(shutil.which, _CLIENTS)), None)


def _run(arguments: list[str], failure: str) -> str:
    if (program := client()) is None:
        raise TokfuzzError(f"{failure}: that needs micromamba, mamba or conda, and none is on PATH")
    done = run_tool([program, *arguments, *_CHANNEL], Path.cwd(), _WITHOUT_GPU)
    if done.returncode:
        lines = [line.strip(" └├│─") for line in (done.stderr or done.stdout).splitlines() if line.strip()]
        raise TokfuzzError(f"{failure}: {' '.join(lines[-5:])[:600]}")
    return done.stdout


def published_builds(package: str) -> list[str]:
    """The versions of a package that numbers its releases with one integer, oldest first."""
    failure = f"cannot list the releases of {package} on conda-forge"
    try:
        found = json.loads(_run(["search", package, "--json"], failure))
        # conda lists builds under the package's name, and the other clients under `result`.
        builds = found[package] if package in found else found["result"]["pkgs"]
        versions = {build["version"] for build in builds if not build["build"].startswith("cuda")}
    except (ValueError, KeyError, TypeError) as error:
        raise TokfuzzError(f"{failure}: the client's answer is not the JSON that tokfuzz knows") from error
    return sorted(filter(str.isdecimal, versions), key=int)


def newest_build(package: str) -> str:
    """The newest on conda-forge or, if that cannot be reached, the newest in the cache."""

    def ask(folder: Path) -> None:
        (folder / "versions").write_text(" ".join(published_builds(package)))

    try:  # Asking takes seconds, and every worker asks, so an answer is kept for the day.
        versions = (
            (cached("conda-listings", f"{package}-{date.today()}", ask) / "versions").read_text().split()
        )
    except TokfuzzError:
        stamps = (cache_root() / _KIND).glob(f"{package}-*.done")
        if not (versions := sorted((stamp.stem.rpartition("-")[2] for stamp in stamps), key=int)):
            raise
    if not versions:
        raise TokfuzzError(f"conda-forge has no build of {package} for this machine")
    return versions[-1]


def install(package: str, version: str, progress: Progress) -> Path:
    """The folder of an environment that has this release, with its `bin` and `lib`."""

    def build(folder: Path) -> None:
        progress(f"Installing {package} {version} from conda-forge (first use only)")
        folder.rmdir()  # The clients refuse a folder that exists and is no environment.
        arguments = ["create", "--yes", "--quiet", "--prefix", str(folder), f"{package}=={version}"]
        _run(arguments, f"cannot install {package} {version} from conda-forge")

    return cached(_KIND, f"{package}-{version}", build)
