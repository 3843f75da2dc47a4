"""Specs that run llama.cpp: `model.gguf`, `model.gguf,release=9222`, `llama.cpp==9222` and `llama.cpp@./build`."""

from pathlib import Path

from packaging.version import Version

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.ecosystems import conda
from tokfuzz.backends.ecosystems.base import Ecosystem, Installation, Listing, Target
from tokfuzz.backends.ecosystems.gguf import builds
from tokfuzz.backends.ecosystems.gguf.repro import write_program
from tokfuzz.backends.ecosystems.pypi.environments import published_versions
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest
from tokfuzz.backends.spec import parse_release
from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.formats.gguf import is_gguf_name

LLAMA_CPP = "llama.cpp"
_OLDEST_PYTHON_PACKAGE = Version("0.3.7")
"""Earlier releases lack the functions `llama_vocab_*`."""


def gguf_named_by(target: Target) -> str | None:
    """The GGUF that the spec names. Any other location is a build of llama.cpp."""
    is_file = target.implementation == LLAMA_CPP and is_gguf_name(target.location or "")
    return target.location if is_file else None


class Gguf(Ecosystem):
    name = "gguf"

    def parse(self, text: str) -> Target | None:
        library = self.libraries[LLAMA_CPP]
        if is_gguf_name(text):
            return Target(LLAMA_CPP, library, location=text)
        release = parse_release(text)
        return (
            Target(LLAMA_CPP, library, release.version, release.path) if release.name == LLAMA_CPP else None
        )

    def install(self, target: Target, wanted: Installation) -> Backend:
        assert target.library
        wanted.refuse_other_options(["release"])
        file = gguf_named_by(target)
        if target.location and not file:
            if (build := builds.build_in(Path(target.location).expanduser())) is None:
                raise TokfuzzError(f"backend {wanted.spec!r}: there is no libllama in {target.location}")
        else:
            build = builds.obtain(target.version, wanted.progress)
        options = {"library": str(build.library), "version": build.version}
        return Backend(wanted.spec, LLAMA_CPP, target.library.module, options, files=file)

    def listings(self) -> list[Listing]:
        installed = next(builds.installed_builds(), None)
        return [
            Listing(LLAMA_CPP, self.libraries[LLAMA_CPP].summary, installed.version if installed else None)
        ]

    def write_repro(self, request: ReproRequest) -> ReproProgram:
        return write_program(request)

    def releases(self, target: Target) -> list[str]:
        assert target.library and target.library.oldest
        if target.location and not gguf_named_by(target):
            return super().releases(target)
        if target.version and not target.version.isdecimal():
            return [
                v for v in published_versions(builds.PYTHON_PACKAGE) if Version(v) >= _OLDEST_PYTHON_PACKAGE
            ]
        return [
            v for v in conda.published_builds(builds.CONDA_PACKAGE) if int(v) >= int(target.library.oldest)
        ]

    def spell_release(self, target: Target, version: str) -> str | None:
        if file := gguf_named_by(target):
            return f"{file},release={version}"
        return None if target.location else f"{LLAMA_CPP}=={version}"

    def public_name(self, target: Target) -> str:
        return Path(file).name if (file := gguf_named_by(target)) else LLAMA_CPP
