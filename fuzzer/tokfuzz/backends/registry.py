"""Answers every question about a spec, by handing it to the ecosystem that it belongs to."""

import re
from dataclasses import replace
from pathlib import Path

from tokfuzz.backends.backend import Backend
from tokfuzz.backends.catalogue import Library, is_kimi
from tokfuzz.backends.ecosystems.base import Ecosystem, Installation, Listing, Target
from tokfuzz.backends.ecosystems.cargo.ecosystem import Cargo
from tokfuzz.backends.ecosystems.command.ecosystem import Commands
from tokfuzz.backends.ecosystems.gguf.ecosystem import Gguf, gguf_named_by
from tokfuzz.backends.ecosystems.go.ecosystem import Go
from tokfuzz.backends.ecosystems.maven.ecosystem import Maven
from tokfuzz.backends.ecosystems.npm.ecosystem import Npm
from tokfuzz.backends.ecosystems.pypi.ecosystem import Pypi
from tokfuzz.backends.ecosystems.repro import ReproProgram, ReproRequest
from tokfuzz.backends.ecosystems.server.ecosystem import Servers
from tokfuzz.backends.ecosystems.server.owned.ecosystem import OwnedServers
from tokfuzz.backends.ecosystems.user.ecosystem import AdapterPackages, UnknownBackend, UserFiles
from tokfuzz.backends.spec import VERSION, given_name, join_options, split_options, suggestion
from tokfuzz.cache import Progress, silent
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats.gguf import check_file

ECOSYSTEMS = (
    Cargo(),
    Npm(),
    Go(),
    Maven(),
    OwnedServers(),
    Servers(),
    Commands(),
    UserFiles(),
    Gguf(),
    Pypi(),
    AdapterPackages(),
)
"""A spec belongs to the first one that can parse it, so those with a prefix come first."""

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(@\w[\w.-]*)?", re.ASCII)


def _parse(spec: str) -> tuple[Ecosystem, Target]:
    text, options = split_options(spec)
    ecosystem, target = next((one, target) for one in ECOSYSTEMS if (target := one.parse(text)))
    if (release := options.get("release")) is None:
        return ecosystem, target
    if target.version or not VERSION.fullmatch(release) or not ecosystem.spell_release(target, release):
        raise TokfuzzError(f"backend {spec!r}: release= takes one version, of a backend that has releases")
    return ecosystem, replace(target, version=release)


def _options_of(spec: str) -> dict[str, str]:
    """The options, without `release`, which is part of the target."""
    return {key: value for key, value in split_options(spec)[1].items() if key != "release"}


def resolve_backend(
    spec: str, *, trust_remote_code: bool = False, progress: Progress = silent, has_snapshots: bool = False
) -> Backend:
    """Installs or builds the backend if it needs that, which may take a while on first use.

    `has_snapshots` is for a machine that was sent the tokenizers, and need not have the files that the spec names.
    """
    ecosystem, target = _parse(spec)
    if not has_snapshots and (file := gguf_named_by(target)):
        check_file(Path(file).expanduser())  # A mistyped name must not cost an installation first.
    options = _options_of(spec)
    files, name = options.pop("files", None), options.pop("name", None)
    try:
        backend = ecosystem.install(target, Installation(spec, options, trust_remote_code, progress))
    except UnknownBackend:
        hint = suggestion(target.implementation, [listing.name for listing in listings()])
        raise TokfuzzError(f"unknown backend {spec!r}{hint or '; `tokfuzz backends` lists them'}") from None
    if name is not None:
        backend = replace(backend, library=name, renamed_from=backend.library)
    if files and backend.files:
        raise TokfuzzError(f"backend {spec!r} is a tokenizer's file already, so it takes no files=")
    return replace(backend, files=files or backend.files)


def write_repro(request: ReproRequest) -> ReproProgram:
    return _parse(request.backend.spec)[0].write_repro(request)


def described_by(spec: str) -> Library | None:
    """What `library.toml` says about the spec's library. A user's own backend has no such file."""
    return _parse(spec)[1].library


def is_chat_only(spec: str) -> bool:
    library = described_by(spec)
    return library is not None and library.chat_only


def as_reference(backend: Backend) -> Backend:
    library = described_by(backend.spec)
    return replace(backend, options=backend.options | library.reference_options) if library else backend


def library_of(spec: str) -> str:
    """`Backend.library`, without building anything."""
    return given_name(spec) or implementation_of(spec)


def implementation_of(spec: str) -> str:
    """`Backend.implementation`, without building anything."""
    return _parse(spec)[1].implementation


def public_name(spec: str) -> str:
    """The spec without its options, and without any path, address or command of the user's."""
    ecosystem, target = _parse(spec)
    return ecosystem.public_name(target)


def needs_naming(spec: str) -> bool:
    """Whether a stored spec may be used only if the user names it: all but a known library's release."""
    try:
        ecosystem, target = _parse(spec)
        options = _options_of(spec)
        options.pop("name", None)  # A name changes nothing about what runs, so it earns no trust.
        files = options.pop("files", None)
        if files is not None and (not _HUB_ID.fullmatch(files) or Path(files).exists()):
            return True
    except (TokfuzzError, OSError):
        return True
    offered = target.library.options if target.library else {}
    return any(
        value not in offered.get(key, ()) for key, value in options.items()
    ) or not ecosystem.is_trusted(target)


def is_release_of(spec: str, implementation: str) -> bool:
    """Whether the spec is a published release of that library, crate or package."""
    return not needs_naming(spec) and implementation_of(spec) == implementation


def pinned_spec(spec: str, version: str) -> str:
    """The spec of exactly this release. A file, a checkout or a running server has none, and stays as it is."""
    ecosystem, target = _parse(spec)
    release = ecosystem.spell_release(target, version) if VERSION.fullmatch(version) else None
    return join_options(release, _options_of(spec)) if release else spec


def without_release(spec: str) -> str:
    """The spec without its option `release=`, which chooses among published builds and so needs no trust."""
    return join_options(split_options(spec)[0], _options_of(spec))


def releases_of(spec: str) -> list[str]:
    """Published versions, oldest first, without pre-releases."""
    ecosystem, target = _parse(spec)
    return ecosystem.releases(target)


def listings() -> list[Listing]:
    """Every backend that can be named, with the installed ones first."""
    by_name = {one.name: one for ecosystem in reversed(ECOSYSTEMS) for one in ecosystem.listings()}
    return sorted(by_name.values(), key=lambda listing: (listing.version is None, ":" in listing.name))


def installed_backends(tokenizer: Tokenizer) -> list[str]:
    """Those that need no download and have a file to read, references included."""
    installed = {one.name: described_by(one.name) for one in listings() if one.version is not None}
    return [name for name, library in installed.items() if library is None or library.reads(tokenizer)]


def default_reference(tokenizer: Tokenizer, backend: Backend, op: str) -> str | None:
    """The spec of what `backend` is compared with on this operation, or None if nothing defines it."""
    operation, kimi, libraries = OPERATIONS[op], is_kimi(tokenizer), {**Pypi().libraries, **Gguf().libraries}
    if operation.uses_template:
        if kimi and tokenizer.family == "kimi_k3":
            return "kimi"
        renderers = ("jinja2", "llama.cpp") if tokenizer.chat_template else ()
        return next((name for name in renderers if libraries[name].reads(tokenizer)), None)
    if operation.formats and tokenizer.format not in operation.formats:
        return None
    if kimi and backend.pipeline and not operation.formats:
        return "kimi"
    return next((name for name, one in libraries.items() if tokenizer.format in one.reference_for), None)
