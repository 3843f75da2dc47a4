"""Specs such as `crate:riptoken@0.3.0`. The program in `host/` is built against that one release, and cached."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

from tokfuzz.backends.catalogue import Library
from tokfuzz.backends.ecosystems.cargo.repro import rust_test
from tokfuzz.backends.ecosystems.packaged import PackagedEcosystem
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest
from tokfuzz.backends.ecosystems.toolchain import digest, in_order, release_of, require, run_tool
from tokfuzz.cache import Progress, cache_root, cached
from tokfuzz.errors import TokfuzzError

_HOST = Path(__file__).with_name("host")
_REMEDY = "install Rust with rustup"


class Cargo(PackagedEcosystem):
    name, prefix, noun, tools = "cargo", "crate", "crate", ("cargo",)

    def build(self, library: Library, version: str, progress: Progress) -> list[str]:
        name, files = library.name, _project(library, version)
        key = f"{name}-{version}-{digest(*files.values())}"
        folder = cached("crates", key, lambda folder: _build(name, version, files, folder, progress))
        return [str(folder / "host"), version]

    def published(self, library: Library) -> list[str]:
        return _published(library.name)

    def write_repro(self, request: ReproRequest) -> ReproProgram:
        return rust_test(request)


def _published(name: str) -> list[str]:
    """Cargo has no command that lists releases, so this reads the index entry that it has just fetched."""
    cargo = require("cargo", f"crate:{name}", _REMEDY)
    with tempfile.TemporaryDirectory() as folder:
        done = run_tool([cargo, "info", "--color=never", name], Path(folder))
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    entries = list(home.glob(f"registry/index/*/.cache/{name[:2]}/{name[2:4]}/{name}"))
    fields = max(entries, key=lambda path: path.stat().st_mtime).read_bytes().split(b"\0") if entries else []
    records = [json.loads(item) for item in fields if item.startswith(b"{")]
    if not records:
        raise TokfuzzError(
            f"cargo could not list the releases of {name} ({_cause(done.stderr)}); name one, as in crate:{name}@VERSION"
        )
    return [record["vers"] for record in records if not record.get("yanked")]


def _project(library: Library, version: str) -> dict[str, str]:
    """The files of a cargo project, in which the crate's adapter is `backend.rs`."""
    name, release = library.name, release_of(version, library.name)
    enabled = [feature for feature, first in library.since.items() if release >= release_of(first, name)]
    manifest = (
        (_HOST / "manifest.toml")
        .read_text()
        .format(
            crate=name,
            version=version,
            settings="" if library.default_features else ", default-features = false",
            features="\n".join(f"{feature} = []" for feature in library.since),
            enabled=json.dumps(enabled),
        )
    )
    shared = {f"src/{path.name}": path.read_text() for path in sorted(_HOST.glob("*.rs"))}
    return {"Cargo.toml": manifest, "src/backend.rs": (library.folder / "adapter.rs").read_text(), **shared}


def _build(name: str, version: str, files: dict[str, str], folder: Path, progress: Progress) -> None:
    cargo = require("cargo", f"crate:{name}", _REMEDY)
    progress(f"Building crate:{name}@{version} with cargo; the first build can take minutes")
    # Builds share their dependencies. Each program has a name of its own, so none overwrites another.
    program, target = f"host-{digest(*files.values())}", cache_root() / "crates" / "target"
    (folder / "src").mkdir()
    for path, text in files.items():
        (folder / path).write_text(text.replace("tokfuzz-host", program, 1) if path == "Cargo.toml" else text)
    done = run_tool(
        [cargo, "build", "--release", "--color=never", "--message-format=json-render-diagnostics"],
        folder,
        {"CARGO_TARGET_DIR": str(target)},
    )
    if f"failed to select a version for the requirement `{name} =" in done.stderr:
        raise TokfuzzError(
            f"crate:{name} has no release {version}; the newest is {in_order(_published(name))[-1]}"
        )
    built = re.findall(r'"executable":("[^"]+")', done.stdout)
    if done.returncode or not built:
        (folder / "build.log").write_text(done.stderr)
        raise TokfuzzError(
            f"cargo could not build crate:{name}@{version}: {_cause(done.stderr)} (see {folder / 'build.log'})"
        )
    shutil.copy2(json.loads(built[-1]), folder / "host")


def _cause(log: str) -> str:
    errors = [line for line in log.splitlines() if line.startswith("error")]
    return errors[0].partition(": ")[2][:200] if errors else "it gave no reason"
