"""The interface that every ecosystem implements. No code outside them asks which one a backend belongs to."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.catalogue import Library, libraries_in
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest
from tokfuzz.backends.spec import suggestion
from tokfuzz.cache import Progress, silent
from tokfuzz.errors import TokfuzzError


@dataclass(frozen=True)
class Target:
    """What a spec names, before its options."""

    implementation: str
    """Without a release or an address: `NAME`, `crate:NAME`, `./mine.py`."""
    library: Library | None = None
    """None if no folder of `libraries/` describes it."""
    version: str | None = None
    location: str | None = None
    """The path, URL or command that is to be used in place of a published release."""


@dataclass(frozen=True)
class Installation:
    """What the user asks for when a backend is installed."""

    spec: str
    options: Mapping[str, str] = field(default_factory=dict)
    """The spec's options, without `files` and `name`, which every backend takes."""
    trust_remote_code: bool = False
    progress: Progress = silent

    def refuse_other_options(self, allowed: Collection[str] = ()) -> None:
        known = [*allowed, "files", "name"]
        for key in self.options:
            if key not in known:
                hint = suggestion(key, known) or f"; it takes {', '.join(known)}"
                raise TokfuzzError(f"backend {self.spec!r} has no option {key!r}{hint}")


@dataclass(frozen=True)
class Listing:
    """One line of `tokfuzz backends`."""

    name: str
    summary: str
    version: str | None = None
    """The one that is installed beside tokfuzz, if any."""
    has_tools: bool = True
    """False if it cannot be installed here, because its toolchain is missing."""


class Ecosystem(ABC):
    name: str
    """Its table in `library.toml`."""

    @property
    def libraries(self) -> Mapping[str, Library]:
        return libraries_in(self.name)

    @abstractmethod
    def parse(self, text: str) -> Target | None:
        """None if the text is not written in this ecosystem's way. It installs nothing."""

    @abstractmethod
    def install(self, target: Target, wanted: Installation) -> Backend:
        """Installs or builds the target if it is not in the cache, and says how its host is started."""

    @abstractmethod
    def listings(self) -> list[Listing]: ...

    @abstractmethod
    def write_repro(self, request: ReproRequest) -> ReproProgram:
        """The calls of a finding as a program that needs no tokfuzz."""

    def releases(self, target: Target) -> list[str]:
        """The published versions that tokfuzz can drive, oldest first, without pre-releases."""
        raise TokfuzzError(
            f"{target.implementation} has no published releases; name a library, such as fastokens"
        )

    def spell_release(self, target: Target, version: str) -> str | None:
        """How a spec names that release of the target, or None if the target has no releases."""
        return None

    def is_trusted(self, target: Target) -> bool:
        """Whether a stored finding may bring the target back without the user naming it again."""
        return target.library is not None and target.location is None

    def public_name(self, target: Target) -> str:
        """The target without any path, address or command of the user's."""
        return target.implementation
