"""Specs such as `npm:NAME@1.0.21`. That release is installed into the cache, beside a host script for Node."""

import json
import tempfile
from pathlib import Path

from tokfuzz.backends.catalogue import Library
from tokfuzz.backends.ecosystems.literals import javascript
from tokfuzz.backends.ecosystems.npm.adapter import load_fields
from tokfuzz.backends.ecosystems.packaged.ecosystem import PackagedEcosystem
from tokfuzz.backends.ecosystems.packaged.language import Language
from tokfuzz.backends.ecosystems.packaged.source import Syntax
from tokfuzz.backends.ecosystems.toolchain import require, run_tool
from tokfuzz.cache import Progress
from tokfuzz.errors import TokfuzzError

_INSTALL = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"]
_QUIET = "--no-update-notifier"

JAVASCRIPT = Language(
    Syntax(
        "adapter.cjs",
        definition=r"(?:function |const (?:\{ )?)(?P<name>\w+)",
        parameter=r"(\w+)[,)]",
        release_guard=r"// Only (?:from|(?P<not>before)) (?P<since>\S+)\.\n",
    ),
    lambda _field, value: javascript(value),
    templates=Path(__file__).with_name("templates"),
    host_files=("host.cjs", "protocol.cjs", "package.json"),
    repro_files=("repro.cjs", "package.json"),
    repro_build=_INSTALL,
    repro_run=["node", "repro.cjs"],
    repro_usage="npm install && {variables}node repro.cjs",
    host_adapter="ecosystems.npm.adapter",
    load_fields=load_fields,
)


class Npm(PackagedEcosystem):
    name, prefix, noun, cache_folder = "npm", "npm", "npm package", "npm"
    tools, remedy = ("node", "npm"), "install Node.js 20 or later"
    language = JAVASCRIPT

    def build(self, folder: Path, library: Library, version: str, progress: Progress) -> None:
        progress(f"Installing npm:{library.name}@{version}")
        done = run_tool([*_INSTALL, _QUIET], folder)
        if "ETARGET" in done.stderr:
            raise self.no_such_release(library, version)
        if done.returncode:
            raise TokfuzzError(f"npm could not install {library.name}@{version}: {_cause(done.stderr)}")

    def host_command(self, folder: Path, library: Library) -> list[str]:
        return [require("node", f"npm:{library.name}", self.remedy), str(folder / "host.cjs")]

    def published(self, library: Library) -> list[str]:
        with tempfile.TemporaryDirectory() as folder:
            done = run_tool(["npm", "view", _QUIET, "--json", library.name, "versions"], Path(folder))
        if done.returncode:
            raise TokfuzzError(f"npm could not list the releases of {library.name}: {_cause(done.stderr)}")
        return list(json.loads(done.stdout))


def _cause(log: str) -> str:
    lines = [
        line.split(" ", 2)[-1] for line in log.splitlines() if line.startswith(("npm error", "npm ERR!"))
    ]
    return "; ".join(lines[:3])[:300] or "it gave no reason"
