"""Specs such as `crate:NAME@0.3.0`. A host program is built against that one release, and cached."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from tokfuzz.backends.catalogue import Library
from tokfuzz.backends.ecosystems.literals import rust, rust_json, rust_str
from tokfuzz.backends.ecosystems.packaged.ecosystem import PackagedEcosystem
from tokfuzz.backends.ecosystems.packaged.language import Language
from tokfuzz.backends.ecosystems.packaged.source import Syntax
from tokfuzz.backends.ecosystems.toolchain import digest, run_tool
from tokfuzz.cache import Progress, in_use
from tokfuzz.errors import TokfuzzError

_TEST = ["cargo", "test", "--release", "--quiet"]


def _literal(field: str, value: Any) -> str:
    if isinstance(value, int):
        return json.dumps(value)
    if field == "pair":
        return "None" if value is None else f"Some({rust(value)})"
    if field == "marker_ids":
        return "vec![" + ", ".join(f"({rust_str(text)}.into(), {number})" for text, number in value) + "]"
    if field in ("texts", "ids", "prompt_ids", "batch", "offsets") or isinstance(value, str):
        return rust(value)
    return f"serde_json::from_str({rust_json(value)}).unwrap()"


RUST = Language(
    Syntax(
        "adapter.rs",
        definition=r"(?:fn |struct |type |const |use (?!crate::)[\w:]+::)(?P<name>\w+)",
        parameter=r"(\w+): ",
        release_guard=r'#\[cfg\((?P<not>not\()?since = "(?P<since>.+)"\)+\]\n',
        helpers=Path(__file__).with_name("helpers.rs"),
    ),
    _literal,
    templates=Path(__file__).with_name("templates"),
    host_files=("host.rs", "protocol.rs", "Cargo.toml"),
    repro_files=("repro.rs", "Cargo.toml"),
    repro_build=[*_TEST, "--no-run"],
    repro_run=[*_TEST, "--", "--nocapture"],
    repro_usage="{variables}cargo test --release",
)


class Cargo(PackagedEcosystem):
    name, prefix, noun, cache_folder = "cargo", "crate", "crate", "crates"
    tools, remedy = ("cargo",), "install Rust with rustup"
    language = RUST

    def build(self, folder: Path, library: Library, version: str, progress: Progress) -> None:
        release = f"crate:{library.name}@{version}"
        progress(f"Building {release} with cargo; the first build can take minutes")
        # All builds share one target folder to reuse dependencies, so each program needs a name of its own.
        manifest = folder / "Cargo.toml"
        manifest.write_text(manifest.read_text().replace('"host"', f'"host-{digest(folder.name)}"'))
        done = run_tool(
            ["cargo", "build", "--release", "--color=never", "--message-format=json-render-diagnostics"],
            folder,
            {"CARGO_TARGET_DIR": str(in_use(self.cache_folder, "target"))},
        )
        if f"failed to select a version for the requirement `{library.name} =" in done.stderr:
            raise self.no_such_release(library, version)
        built = re.findall(r'"executable":("[^"]+")', done.stdout)
        if done.returncode or not built:
            log = folder / "build.log"
            log.write_text(done.stderr)
            raise TokfuzzError(f"cargo could not build {release}: {_cause(done.stderr)} (see {log})")
        shutil.copy2(json.loads(built[-1]), folder / "host")

    def host_command(self, folder: Path, library: Library) -> list[str]:
        return [str(folder / "host")]

    def published(self, library: Library) -> list[str]:
        """Cargo has no command that lists releases, so this reads the index entry that `cargo info` fetches."""
        name = library.name
        with tempfile.TemporaryDirectory() as folder:
            done = run_tool(["cargo", "info", "--color=never", name], Path(folder))
        home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
        entries = home.glob(f"registry/index/*/.cache/{name[:2]}/{name[2:4]}/{name}")
        newest = max(entries, key=lambda path: path.stat().st_mtime, default=None)
        fields = newest.read_bytes().split(b"\0") if newest else []
        records = [json.loads(item) for item in fields if item.startswith(b"{")]
        if not records:
            raise TokfuzzError(
                f"cargo could not list the releases of {name} ({_cause(done.stderr)}); "
                f"name one, as in crate:{name}@VERSION"
            )
        return [record["vers"] for record in records if not record.get("yanked")]


def _cause(log: str) -> str:
    errors = [line for line in log.splitlines() if line.startswith("error")]
    return errors[0].partition(": ")[2][:200] if errors else "it gave no reason"
