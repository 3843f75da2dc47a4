"""What ecosystems share whose specs are written `PREFIX:NAME@VERSION`, such as `crate:riptoken@0.3.0`."""

from abc import abstractmethod
from shutil import which

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.catalogue import Library
from tokfuzz.backends.ecosystems.base import Ecosystem, Installation, Listing, Target
from tokfuzz.backends.ecosystems.toolchain import in_order, release_of
from tokfuzz.backends.spec import VERSION
from tokfuzz.cache import Progress
from tokfuzz.errors import TokfuzzError


class PackagedEcosystem(Ecosystem):
    """Each release is built into a program that speaks the JSON-lines protocol of `cmd:` backends."""

    prefix: str
    noun: str
    """What its users call a library: `crate`, `npm package`."""
    tools: tuple[str, ...]
    """The programs that must be on PATH to install one."""

    @abstractmethod
    def build(self, library: Library, version: str, progress: Progress) -> list[str]:
        """Builds that release if it is not in the cache, and gives the command that starts it."""

    @abstractmethod
    def published(self, library: Library) -> list[str]:
        """Every version in the registry, in any order."""

    def parse(self, text: str) -> Target | None:
        prefix, colon, rest = text.partition(":")
        if not colon or prefix != self.prefix:
            return None
        # The @ that opens a scoped npm name is part of the name.
        name, at, version = rest[1:].partition("@")
        name = rest[:1] + name
        return Target(f"{prefix}:{name}", self.libraries.get(name), version if at else None)

    def install(self, target: Target, wanted: Installation) -> Backend:
        wanted.refuse_other_options()
        library, name = self._library(target), target.implementation
        version = self.releases(target)[-1] if target.version is None else target.version
        if not _drives(library, version, name):
            span = f"up to, but not including, {library.before}" if library.before else "on"
            raise TokfuzzError(
                f"tokfuzz drives {name} from {library.oldest} {span}; it cannot drive {version}"
            )
        options = {"command": self.build(library, version, wanted.progress)}
        return Backend(wanted.spec, name, "ecosystems.command.adapter", options, pipeline=library.pipeline)

    def listings(self) -> list[Listing]:
        has_tools = all(map(which, self.tools))
        return [
            Listing(f"{self.prefix}:{name}", one.summary, None, has_tools)
            for name, one in self.libraries.items()
        ]

    def releases(self, target: Target) -> list[str]:
        library, name = self._library(target), target.implementation
        versions = [
            version for version in in_order(self.published(library)) if _drives(library, version, name)
        ]
        if not versions:
            raise TokfuzzError(f"the registry lists no release of {name} that tokfuzz can drive")
        return versions

    def spell_release(self, target: Target, version: str) -> str:
        return f"{target.implementation}@{version}"

    def is_trusted(self, target: Target) -> bool:
        return super().is_trusted(target) and (
            target.version is None or bool(VERSION.fullmatch(target.version))
        )

    def _library(self, target: Target) -> Library:
        if target.library is None:
            name = target.implementation.partition(":")[2][:60]
            raise TokfuzzError(
                f"no adapter for the {self.noun} {name!r}; there are {', '.join(self.libraries)}"
            )
        return target.library


def _drives(library: Library, version: str, name: str) -> bool:
    release = release_of(version, name)
    too_old = library.oldest is not None and release < release_of(library.oldest, name)
    return not too_old and (library.before is None or release < release_of(library.before, name))
