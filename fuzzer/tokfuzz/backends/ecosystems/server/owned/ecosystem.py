"""Handles specs such as `NAME:1.2.0`, `NAME:latest` and `NAME@./my-build`, which have tokfuzz run the server."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from packaging.version import Version

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.catalogue import Library, ServerRelease, libraries_in
from tokfuzz.backends.ecosystems.base import Ecosystem, Installation, Listing, Target
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest
from tokfuzz.backends.ecosystems.server.ecosystem import number_option
from tokfuzz.backends.ecosystems.server.owned.repro import release_repro
from tokfuzz.backends.ecosystems.server.owned.sources import source_of
from tokfuzz.cache import Progress
from tokfuzz.errors import TokfuzzError

_NEWEST = "latest"
_SPEC = re.compile(
    rf"(?P<name>\w+)(?:@(?P<path>.*)|(?::|==)(?:{_NEWEST}|"
    r"[bv]?(?P<version>[0-9]{1,9}(?:\.[0-9]{1,9}){0,2}(?:(?:a|b|rc|\.post)[0-9]{1,9})?)))",
    re.DOTALL,
)
_ADDRESS_FLAG = re.compile(r"--(?:[\w-]*[-_])?(?:host|port)(?:=|$)")


class OwnedServers(Ecosystem):
    name = "server"

    @property
    def libraries(self) -> Mapping[str, Library]:
        return {name: library for name, library in libraries_in(self.name).items() if library.release}

    def parse(self, text: str) -> Target | None:
        match = _SPEC.fullmatch(text)
        library = self.libraries.get(match["name"]) if match else None
        return Target(library.name, library, match["version"], match["path"]) if match and library else None

    def install(self, target: Target, wanted: Installation) -> Backend:
        wanted.refuse_other_options(["args", "concurrency"])
        name, release = target.implementation, _release(target)
        numbers = {
            key: number_option(name, key, text) for key, text in wanted.options.items() if key != "args"
        }
        extra = _extra_arguments(name, wanted.options.get("args", ""))
        version, program = _program(target, wanted.progress)
        settings = {
            "api": self.libraries[name].module,
            "version": version,
            "command": [str(program), *_arguments(release, version), *extra],
            "environment": release.environment,
            "gives_up": release.gives_up,
        }
        return Backend(
            wanted.spec,
            name,
            "ecosystems.server.owned.adapter",
            settings | numbers,
            # The key is meant for some other server of the campaign.
            environment={"TOKFUZZ_API_KEY": ""},
            pipeline=True,
            slow_calls=True,
            fixed_tokenizer=True,
        )

    def listings(self) -> list[Listing]:
        return [
            Listing(f"{name}:RELEASE", release.summary, has_tools=source_of(release).has_tools())
            for name, library in self.libraries.items()
            if (release := library.release)
        ]

    def write_repro(self, request: ReproRequest) -> ReproProgram:
        release = self.libraries[request.library].release
        assert release
        return release_repro(request, release)

    def releases(self, target: Target) -> list[str]:
        if target.location is not None:
            raise TokfuzzError("a build has no published releases; try another with `tokfuzz replay -b`")
        return [
            version for version in source_of(_release(target)).versions() if not _too_old(target, version)
        ]

    def spell_release(self, target: Target, version: str) -> str | None:
        return f"{target.implementation}:{version}" if target.location is None else None


def _release(target: Target) -> ServerRelease:
    assert target.library and target.library.release
    return target.library.release


def _too_old(target: Target, version: str) -> bool:
    oldest = _release(target).oldest
    return oldest is not None and Version(version) < Version(oldest)


def _program(target: Target, progress: Progress) -> tuple[str, Path]:
    """The release, which is empty for the user's own build, and the path of its program."""
    name, release = target.implementation, _release(target)
    if target.location is not None:
        path = Path(target.location).expanduser().absolute()
        if not (path.is_file() and os.access(path, os.X_OK)):
            raise TokfuzzError(
                f"{name}@ needs your build of {Path(release.program).name}, and {target.location!r} is not an "
                f"executable file (a release is written {name}:RELEASE)"
            )
        return "", path
    source = source_of(release)
    version = target.version or source.newest()
    if _too_old(target, version):
        raise TokfuzzError(f"{name}:{version} is too old; tokfuzz can start {release.oldest} and later")
    return version, source.install(version, progress)


def _arguments(release: ServerRelease, version: str) -> list[str]:
    """The user's own build, which has no version, gets those of the newest release."""
    arguments = list(release.arguments)
    for first, further in release.arguments_since.items():
        if not version or Version(version).release >= Version(first).release:
            arguments += further
    return arguments


def _extra_arguments(name: str, text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise TokfuzzError(f"{name}: cannot read args={text}: {str(error).lower()}") from None
    if flag := next(filter(_ADDRESS_FLAG.match, words), None):
        raise TokfuzzError(
            f"{name}: args= cannot hold {flag}, because tokfuzz chooses where the server listens"
        )
    return words
