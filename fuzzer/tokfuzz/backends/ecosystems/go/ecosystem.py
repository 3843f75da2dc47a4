"""Specs such as `go:MODULE@v0.3.0`. A host program is built against that one release, and cached."""

import json
import re
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.catalogue import Library
from tokfuzz.backends.ecosystems.base import Installation, Target
from tokfuzz.backends.ecosystems.go.adapter import load_fields
from tokfuzz.backends.ecosystems.go.literals import literal
from tokfuzz.backends.ecosystems.packaged.ecosystem import PackagedEcosystem
from tokfuzz.backends.ecosystems.packaged.language import Language
from tokfuzz.backends.ecosystems.packaged.repro import write_program
from tokfuzz.backends.ecosystems.packaged.source import Syntax
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest
from tokfuzz.backends.ecosystems.toolchain import run_tool
from tokfuzz.cache import Progress
from tokfuzz.errors import TokfuzzError

# With -trimpath, a panic names `MODULE@VERSION/file.go`, which is the same on every machine.
_BUILD = ["go", "build", "-trimpath", "-buildvcs=false", "-o"]
# The methods that follow a type belong to it, since no call mentions them by their bare name.
_METHODS = r"(?:.*(?:\n+[\t})].*)*\n+func \()*"

GO = Language(
    Syntax(
        "adapter.go",
        definition=r'(?:func |type |const |import (?:"(?:[\w./-]+/)?)?)(?P<name>\w+)' + _METHODS,
        parameter=r"(?<=[(\s])(\w+) [\w*\[\].]+(?=[,)])",
        release_guard=r"// Only (?:from|(?P<not>before)) v(?P<since>\S+)\.\n",
        helpers=Path(__file__).with_name("helpers.go"),
    ),
    literal,
    templates=Path(__file__).with_name("templates"),
    host_files=("host.go", "protocol.go", "go.mod"),
    repro_files=("repro.go",),
    repro_build=[*_BUILD, "repro"],
    repro_run=["./repro"],
    repro_usage="{variables}go run .",
    host_adapter="ecosystems.go.adapter",
    load_fields=load_fields,
)


class Go(PackagedEcosystem):
    name, prefix, noun, cache_folder = "go", "go", "Go module", "go"
    tools, remedy = ("go",), "install Go 1.23 or later"
    language = GO

    def parse(self, text: str) -> Target | None:
        """Go writes a `v` before each version. It is optional here, and findings store a version without it."""
        return super().parse(re.sub(r"@v(?=[0-9])", "@", text))

    def install(self, target: Target, wanted: Installation) -> Backend:
        backend = super().install(target, wanted)
        assert target.library is not None
        # A panic in a library's own goroutine ends the program. A long traceback would bury its message.
        return replace(backend, environment={"GOTRACEBACK": "none", **target.library.environment})

    def build(self, folder: Path, library: Library, version: str, progress: Progress) -> None:
        release = f"go:{library.name}@{version}"
        progress(f"Building {release} with go")
        # With -mod=mod, go adds the library's own dependencies to go.mod and go.sum.
        if (done := _go([*_BUILD, "host", "-mod=mod"], folder)).returncode:
            was_fetched = (folder / "go.sum").exists()
            if not was_fetched and version not in self.published(library):
                raise self.no_such_release(library, version)
            log = folder / "build.log"
            log.write_text(done.stderr)
            raise TokfuzzError(f"go could not build {release}: {_cause(done.stderr)} (see {log})")

    def host_command(self, folder: Path, library: Library) -> list[str]:
        return [str(folder / "host")]

    def published(self, library: Library) -> list[str]:
        with tempfile.TemporaryDirectory() as folder:
            done = _go(["go", "list", "-m", "-versions", "-json", library.name], Path(folder))
        versions = [] if done.returncode else json.loads(done.stdout).get("Versions")
        if not versions:
            raise TokfuzzError(f"go could not list the releases of {library.name}: {_cause(done.stderr)}")
        return [version.removeprefix("v") for version in versions]

    def write_repro(self, request: ReproRequest) -> ReproProgram:
        """The repro gets the host's complete go.mod and go.sum, so that `go run .` has nothing to write."""
        library = self.libraries[request.library.removeprefix("go:")]
        built = Path(request.backend.options["command"][0]).parent
        pins = {name: (built / name).read_text("utf-8") for name in ("go.mod", "go.sum")}
        return write_program(request, library, self.language, pins)


def _go(command: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    """A go.work file in a folder above must not put other code in the place of a release."""
    return run_tool(command, folder, {"GOWORK": "off"})


def _cause(log: str) -> str:
    lines = [
        line for line in log.splitlines() if not line.startswith(("#", "go: downloading", "go: finding"))
    ]
    return lines[0].removeprefix("go: ")[:300] if lines else "it gave no reason"
