"""Specs such as `npm:js-tiktoken@1.0.21`. Each release is installed into the cache, and driven by `host.cjs`."""

import json
import tempfile
from pathlib import Path

from tokfuzz.backends.catalogue import Library
from tokfuzz.backends.ecosystems.npm.repro import node_script
from tokfuzz.backends.ecosystems.packaged import PackagedEcosystem
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest
from tokfuzz.backends.ecosystems.toolchain import in_order, require, run_tool
from tokfuzz.cache import Progress, cached
from tokfuzz.errors import TokfuzzError

_HOST = Path(__file__).with_name("host.cjs")
_REMEDY = "install Node.js 20 or later"
_QUIET = ["--no-audit", "--no-fund", "--no-update-notifier"]


class Npm(PackagedEcosystem):
    name, prefix, noun, tools = "npm", "npm", "npm package", ("node", "npm")

    def build(self, library: Library, version: str, progress: Progress) -> list[str]:
        name = library.name
        node = require("node", f"npm:{name}", _REMEDY)

        def install(folder: Path) -> None:
            npm = require("npm", f"npm:{name}", _REMEDY)
            progress(f"Installing npm:{name}@{version}")
            (folder / "package.json").write_text('{"private": true}')
            done = run_tool([npm, "install", "--ignore-scripts", *_QUIET, f"{name}@{version}"], folder)
            if "ETARGET" in done.stderr:
                newest = in_order(self.published(library))[-1]
                raise TokfuzzError(f"npm:{name} has no release {version}; the newest is {newest}")
            if done.returncode:
                raise TokfuzzError(f"npm could not install {name}@{version}: {_cause(done.stderr)}")

        folder = cached("npm", f"{name.lstrip('@').replace('/', '-')}-{version}", install)
        return [node, str(_HOST), name, str(folder), version]

    def published(self, library: Library) -> list[str]:
        require("node", f"npm:{library.name}", _REMEDY)
        npm = require("npm", f"npm:{library.name}", _REMEDY)
        with tempfile.TemporaryDirectory() as folder:
            done = run_tool([npm, "view", *_QUIET, "--json", library.name, "versions"], Path(folder))
        if done.returncode:
            raise TokfuzzError(f"npm could not list the releases of {library.name}: {_cause(done.stderr)}")
        return list(json.loads(done.stdout))

    def write_repro(self, request: ReproRequest) -> ReproProgram:
        return node_script(request)


def _cause(log: str) -> str:
    lines = [
        line.split(" ", 2)[-1] for line in log.splitlines() if line.startswith(("npm error", "npm ERR!"))
    ]
    return "; ".join(lines[:3])[:300] or "it gave no reason"
