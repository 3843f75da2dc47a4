"""Cached virtual environments, built with uv, for the releases of a library that are not installed."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path

import uv
from packaging.version import InvalidVersion, Version

from tokfuzz.backends.ecosystems.toolchain import run_tool
from tokfuzz.backends.uv import installer_environment
from tokfuzz.cache import Progress, cache_root, cached, silent
from tokfuzz.errors import TokfuzzError

_KIND = "environments"
_INDEX_SECONDS = 60
_BUILD_SECONDS = 3600
_NOT_SOURCE = frozenset({"target", "build", "dist", "node_modules", "__pycache__", "venv"})
# A build writes these files into the checkout. They are ignored, or each build would cause another.
_BUILD_PRODUCTS = (".egg-info", ".so", ".pyd", ".pyc", "Cargo.lock")


def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def python_with(name: str, version: str | None, requirements: Sequence[str], progress: Progress) -> str:
    """An interpreter that has this release. With no version, that is the installed release, or else the newest."""
    installed = installed_version(name)
    if installed and version in (None, installed) and all(map(installed_version, requirements)):
        return sys.executable
    version = version or installed or newest_version(name)
    return _environment(f"{name}-{version}", [f"{name}=={version}", *requirements], progress)


def python_from(name: str, path: Path, requirements: Sequence[str], progress: Progress) -> str:
    """An interpreter that has this checkout or wheel, built from its files as they are now."""
    if not path.exists():
        hint = f" (a release is written {name}=={path.name})" if path.name[:1].isdigit() else ""
        raise TokfuzzError(f"no checkout or wheel of {name} at {path}{hint}")
    arguments = [f"{name} @ {path.as_uri()}", *requirements, "--reinstall-package", name]
    return _environment(f"{name}-local-{fingerprint(path)}", arguments, progress)


def published_versions(name: str) -> list[str]:
    """The final releases on the user's package index, oldest first."""
    # This uses pip, because uv has no command that lists versions.
    pip = [python_with("pip", None, (), silent), "-P", "-m", "pip", "index", "versions", name]
    failure = f"cannot list the releases of {name}"
    try:
        listing = _run([*pip, "--only-binary", ":all:"], failure, _INDEX_SECONDS)
    except TokfuzzError:
        listing = _run(pip, failure, _INDEX_SECONDS)
    match = re.search(r"^Available versions: (.*)$", listing, re.MULTILINE)
    if match is None:
        raise TokfuzzError(f"{failure}: pip named none")
    return _final_in_order(match[1].split(", "))


def download_wheel(name: str, version: str, folder: Path) -> Path:
    """Puts the release's wheel for this machine into an empty folder. uv has no command for that either."""
    pip = [python_with("pip", None, (), silent), "-P", "-m", "pip", "download", f"{name}=={version}"]
    options = ["--no-deps", "--only-binary", ":all:", "--no-cache-dir", "--quiet", "--dest", str(folder)]
    _run([*pip, *options], f"cannot download {name}=={version}")
    return next(folder.glob("*.whl"))


def _final_in_order(versions: Sequence[str]) -> list[str]:
    final = {}
    for text in versions:
        try:
            version = Version(text)
        except InvalidVersion:
            continue
        if not version.is_prerelease:
            final[version] = text
    return [final[version] for version in sorted(final)]


def newest_version(name: str, kind: str = _KIND) -> str:
    """The newest release on the index or, if the index cannot be reached, the newest in the cache's folder `kind`."""
    command = [uv.find_uv_bin(), "pip", "compile", "-", "--no-deps", "--python", sys.executable]
    try:
        pins = _run(command, f"cannot find a release of {name}", _INDEX_SECONDS, stdin=name)
    except TokfuzzError:
        stamps = (cache_root() / kind).glob(f"{name}-*.done")
        if built := _final_in_order([stamp.name.split("-")[-2] for stamp in stamps]):
            return built[-1]
        raise
    match = re.search(r"^[\w.-]+==(\S+)", pins, re.MULTILINE)
    if match is None:
        raise TokfuzzError(f"cannot find a release of {name}")
    return match[1]


def _environment(label: str, arguments: Sequence[str], progress: Progress) -> str:
    def build(folder: Path) -> None:
        progress(f"Installing {arguments[0]} into its own environment (first use only)")
        failure = f"cannot install {arguments[0]}"
        program = uv.find_uv_bin()
        _run([program, "venv", "--no-project", "--python", sys.executable, str(folder)], failure)
        # Hosts write no bytecode, so without this each of them would compile the library again.
        install = [program, "pip", "install", "--compile-bytecode", "--python", str(folder)]
        _run([*install, *arguments], failure)

    interpreter = Path(sys.executable).resolve()
    digest = hashlib.sha256(repr((str(interpreter), sys.version, *arguments)).encode()).hexdigest()[:8]
    return str(cached(_KIND, f"{label}-{digest}", build) / "bin" / "python")


def _source_files(checkout: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(checkout):
        folders[:] = sorted(name for name in folders if _is_source(name) and name not in _NOT_SOURCE)
        yield from (Path(folder, name) for name in sorted(files) if _is_source(name))


def _is_source(name: str) -> bool:
    return not name.startswith(".") and not name.endswith(_BUILD_PRODUCTS)


def fingerprint(path: Path) -> str:
    """A digest that changes when any source file does.

    For Rust bindings it covers the whole Git repository, since the crate that they wrap is often outside `path`.
    """
    files = [path]
    if path.is_dir():
        binds_rust = (path / "Cargo.toml").exists()
        roots = [folder for folder in (path, *path.parents) if binds_rust and (folder / ".git").exists()]
        files = list(_source_files(roots[0] if roots else path))
    digest = hashlib.sha256()
    for file in files:
        if file.is_file():
            status = file.stat()
            digest.update(repr((str(file), status.st_size, status.st_mtime_ns)).encode())
    return f"h{digest.hexdigest()[:12]}"


def _run(command: list[str], failure: str, seconds: float = _BUILD_SECONDS, stdin: str = "") -> str:
    done = run_tool(command, None, installer_environment(), timeout=seconds, stdin=stdin)
    if done.returncode:
        raise TokfuzzError(f"{failure}: {failure_reason(done.stderr)}")
    return done.stdout


def failure_reason(log: str) -> str:
    """An installer's error log as one line: the first line, and the last few, where a failed build says why."""
    if "there is no version of" in log:
        return "the package index has no such version"
    if "No matching distribution found" in log and "Retrying" not in log:
        return "the package index has no wheel of that version for this machine"
    lines = [line.strip(" ×╰├│─▶") for line in log.partition("hint:")[0].splitlines()]
    lines = [line for line in lines if line and not line.startswith(("Using ", "Resolved ", "Building "))]
    return " ".join(lines if len(lines) <= 5 else [lines[0], "...", *lines[-4:]])[:800]
