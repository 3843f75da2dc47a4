"""Python libraries, named by specs such as `fastokens`, `fastokens==0.3.2` and `fastokens@../checkout`."""

from dataclasses import replace
from pathlib import Path

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.catalogue import Library
from tokfuzz.backends.ecosystems.base import Ecosystem, Installation, Listing, Target
from tokfuzz.backends.ecosystems.pypi import environments
from tokfuzz.backends.ecosystems.pypi.repro import AdapterCaller
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest
from tokfuzz.backends.spec import VERSION, parse_release, split_options
from tokfuzz.cache import in_use
from tokfuzz.errors import TokfuzzError


class Pypi(Ecosystem):
    name = "pypi"

    def parse(self, text: str) -> Target | None:
        release = parse_release(text)
        library = self.libraries.get(release.name)
        return Target(library.name, library, release.version, release.path) if library else None

    def install(self, target: Target, wanted: Installation) -> Backend:
        assert target.library
        library = _with_options(target.library, wanted)
        backend = Backend(
            wanted.spec,
            library.name,
            library.module,
            dict(wanted.options),
            environment=library.environment,
            pipeline=library.pipeline,
        )
        if library.runs_remote_code:
            backend = replace(
                backend, options=backend.options | {"trust_remote_code": wanted.trust_remote_code}
            )
        if converter := wanted.options.get("convert"):
            cache = str(in_use("conversions", f"by-{converter}"))
            backend = replace(backend, options=backend.options | {"cache": cache})
        if library.builtin:
            if target.version or target.location:
                raise TokfuzzError(
                    f"backend {wanted.spec!r}: {library.name} is part of tokfuzz and has no releases"
                )
            return backend
        if target.location is None:
            python = environments.python_with(
                library.name, target.version, library.requirements_of(target.version), wanted.progress
            )
        else:
            path = Path(target.location).expanduser().resolve()
            python = environments.python_from(library.name, path, library.requirements, wanted.progress)
        return replace(backend, python=python)

    def listings(self) -> list[Listing]:
        return [
            Listing(
                name, library.summary, environments.installed_version("tokfuzz" if library.builtin else name)
            )
            for name, library in self.libraries.items()
        ]

    def write_repro(self, request: ReproRequest) -> ReproProgram:
        text, options = split_options(request.backend.spec)
        target = self.parse(text)
        assert target and target.library
        own_options = {key: value for key, value in options.items() if key in target.library.options}
        library = _with_options(target.library, Installation(request.backend.spec, own_options))
        # A template engine as the reference stands for transformers, whose answer is better shown as recorded.
        if library.builtin or (library.chat_only and request.as_reference):
            raise TokfuzzError(f"a repro cannot call {library.name} without tokfuzz")
        program = AdapterCaller(request).program()
        if target.location is not None:
            return replace(program, python=request.backend.python, can_import_reference=False)
        if not VERSION.fullmatch(request.version):
            raise TokfuzzError(
                f"{library.name} reports the version {request.version!r}, which cannot be pinned"
            )
        return replace(
            program,
            requirements=[f"{library.name}=={request.version}", *library.requirements_of(request.version)],
        )

    def releases(self, target: Target) -> list[str]:
        if not _is_published(target):
            return super().releases(target)
        return environments.published_versions(target.implementation)

    def spell_release(self, target: Target, version: str) -> str | None:
        return f"{target.implementation}=={version}" if _is_published(target) else None


def _is_published(target: Target) -> bool:
    return target.library is not None and not target.library.builtin and target.location is None


def _with_options(library: Library, wanted: Installation) -> Library:
    wanted.refuse_other_options(library.options)
    for key, value in wanted.options.items():
        if value not in library.options[key]:
            known = " or ".join(f"{key}={one}" for one in library.options[key])
            raise TokfuzzError(f"backend {wanted.spec!r}: {library.name} takes only {known}")
        library = replace(library, **library.options[key][value])
    return library
