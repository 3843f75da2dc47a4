"""The base of every ecosystem whose specs are written `PREFIX:NAME@VERSION`, such as `crate:NAME@0.3.0`."""

from abc import abstractmethod
from pathlib import Path
from shutil import which

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.catalogue import Library
from tokfuzz.backends.ecosystems.base import Ecosystem, Installation, Listing, Target
from tokfuzz.backends.ecosystems.packaged.language import Language
from tokfuzz.backends.ecosystems.packaged.repro import write_program
from tokfuzz.backends.ecosystems.packaged.source import AdapterSource
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest
from tokfuzz.backends.ecosystems.toolchain import digest, in_order, release_of, require
from tokfuzz.backends.spec import VERSION
from tokfuzz.cache import Progress, cached
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.operations import OPERATIONS


class PackagedEcosystem(Ecosystem):
    """Builds each release into a host program that speaks the JSON-lines protocol of `cmd:` backends."""

    prefix: str
    noun: str
    """What the ecosystem's users call a library: `crate`, `npm package`."""
    tools: tuple[str, ...]
    """The programs that must be on PATH to install a library."""
    remedy: str
    """What to tell a user who lacks one of those programs."""
    cache_folder: str
    language: Language

    @abstractmethod
    def build(self, folder: Path, library: Library, version: str, progress: Progress) -> None:
        """Builds the host program, whose source files are already in `folder`."""

    @abstractmethod
    def host_command(self, folder: Path, library: Library) -> list[str]:
        """The command that starts the host program that was built in `folder`."""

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
        if not _adapter_supports(library, version, name):
            span = f"up to, but not including, {library.before}" if library.before else "on"
            raise TokfuzzError(
                f"tokfuzz drives {name} from {library.oldest} {span}; it cannot drive {version}"
            )
        source = AdapterSource(self.language.syntax, library, version)
        folder = self._built_host(library, version, source, wanted.progress)
        options = {
            "command": [*self.host_command(folder, library), version],
            "load_parameters": source.parameters("load"),
            "parameters": {op: source.parameters(op) for op in OPERATIONS if op in source},
            "cannot_skip_special_tokens": [
                op
                for op, operation in OPERATIONS.items()
                if op in source and "skip_special_tokens" in operation.defaults.keys() - source.parameters(op)
            ],
        }
        return Backend(
            wanted.spec,
            name,
            self.language.host_adapter,
            options,
            pipeline=library.pipeline,
            fixed_tokenizer=source.file_parameter is None,
        )

    def _built_host(self, library: Library, version: str, source: AdapterSource, progress: Progress) -> Path:
        results = {op: operation.result_type.name for op, operation in OPERATIONS.items() if op in source}
        refusals = [f"refuse_{function}" for function in ("load", *results)]
        files = self.language.render(
            self.language.host_files,
            program="host",
            library=library,
            version=version,
            source=source,
            code=source.code_for(["load", "conditional_operations", *results, *refusals]),
            results=results,
            operations=[*results, *{"add_special_tokens"}.intersection(source.parameters("encode"))],
        )

        def write_and_build(folder: Path) -> None:
            self.require_tools(library)
            for name, text in files.items():
                (folder / name).write_text(text, "utf-8")
            self.build(folder, library, version, progress)

        key = f"{library.folder.name}-{version}-{digest(*files.values())}"
        return cached(self.cache_folder, key, write_and_build)

    def write_repro(self, request: ReproRequest) -> ReproProgram:
        library = self.libraries[request.library.removeprefix(f"{self.prefix}:")]
        return write_program(request, library, self.language)

    def listings(self) -> list[Listing]:
        has_tools = all(map(which, self.tools))
        return [
            Listing(f"{self.prefix}:{name}", library.summary, None, has_tools)
            for name, library in self.libraries.items()
        ]

    def releases(self, target: Target) -> list[str]:
        library, name = self._library(target), target.implementation
        self.require_tools(library)
        versions = [
            version
            for version in in_order(self.published(library))
            if _adapter_supports(library, version, name)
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

    def require_tools(self, library: Library) -> None:
        for tool in self.tools:
            require(tool, f"{self.prefix}:{library.name}", self.remedy)

    def no_such_release(self, library: Library, version: str) -> TokfuzzError:
        newest = in_order(self.published(library))[-1]
        return TokfuzzError(f"{self.prefix}:{library.name} has no release {version}; the newest is {newest}")

    def _library(self, target: Target) -> Library:
        if target.library is None:
            name = target.implementation.partition(":")[2][:60]
            raise TokfuzzError(
                f"no adapter for the {self.noun} {name!r}; there are {', '.join(self.libraries)}"
            )
        return target.library


def _adapter_supports(library: Library, version: str, name: str) -> bool:
    release = release_of(version, name)
    too_old = library.oldest is not None and release < release_of(library.oldest, name)
    return not too_old and (library.before is None or release < release_of(library.before, name))
