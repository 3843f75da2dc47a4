"""Specs that name a user's own Python adapter: `./mine.py`, or the entry point of an installed package."""

from dataclasses import replace
from importlib import metadata
from pathlib import Path

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.ecosystems.base import Ecosystem, Installation, Listing, Target
from tokfuzz.backends.ecosystems.literals import python
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest
from tokfuzz.backends.ecosystems.user.repro import UserCaller
from tokfuzz.backends.spec import parse_release
from tokfuzz.errors import TokfuzzError

ENTRY_POINT_GROUP = "tokfuzz.backends"


class UserFiles(Ecosystem):
    name = "file"

    def parse(self, text: str) -> Target | None:
        return Target(text, location=text) if text.endswith(".py") else None

    def install(self, target: Target, wanted: Installation) -> Backend:
        wanted.refuse_other_options()
        name, path = target.implementation, Path(target.implementation).expanduser().absolute()
        if not path.is_file():
            raise TokfuzzError(f"backend {name}: there is no file at {path}")
        return Backend(
            wanted.spec, name, "ecosystems.user.file_adapter", {"path": str(path)}, source_file=str(path)
        )

    def listings(self) -> list[Listing]:
        return []

    def write_repro(self, request: ReproRequest) -> ReproProgram:
        load = (
            "sys.path.append(str(Path(arguments.backend).absolute().parent))\n"
            'tokenizer = runpy.run_path(arguments.backend)["load"](str(folder))'
        )
        arguments = {"BACKEND": request.backend.options["path"]}
        return replace(
            UserCaller(request, load).program(), arguments=arguments, python=request.backend.python
        )

    def public_name(self, target: Target) -> str:
        return f"./{Path(target.implementation).name}"


class AdapterPackages(Ecosystem):
    """This ecosystem is asked last and accepts any name, so a package cannot take over a library's name."""

    name = "entry point"

    def parse(self, text: str) -> Target:
        release = parse_release(text)
        return Target(release.name, None, release.version, release.path)

    def install(self, target: Target, wanted: Installation) -> Backend:
        name = target.implementation
        if (point := _entry_points().get(name)) is None:
            raise UnknownBackend
        if target.version or target.location:
            raise TokfuzzError(f"backend {wanted.spec!r}: an adapter package runs as installed; write {name}")
        wanted.refuse_other_options()
        options = {"value": point.value, "version": point.dist.version if point.dist else ""}
        return Backend(wanted.spec, name, "ecosystems.user.entry_point_adapter", options)

    def listings(self) -> list[Listing]:
        found = []
        for name, point in sorted(_entry_points().items()):
            package, version = (point.dist.name, point.dist.version) if point.dist else (point.module, "")
            found.append(Listing(name, f"An adapter from the package {package}", version))
        return found

    def write_repro(self, request: ReproRequest) -> ReproProgram:
        load = (
            f"adapter = pkgutil.resolve_name({python(request.backend.options['value'])})\n"
            'tokenizer = getattr(adapter, "load", adapter)(str(folder))'
        )
        return replace(UserCaller(request, load).program(), python=request.backend.python)

    def is_trusted(self, target: Target) -> bool:
        return target.location is None and target.implementation in _entry_points()


class UnknownBackend(LookupError):
    """No ecosystem knows the name."""


def _entry_points() -> dict[str, metadata.EntryPoint]:
    return {
        point.name.lower().replace("_", "-"): point
        for point in metadata.entry_points(group=ENTRY_POINT_GROUP)
    }
