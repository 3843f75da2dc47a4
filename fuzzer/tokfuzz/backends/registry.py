"""Turns a spec into a `Backend`, and knows which backends exist and which is the reference."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

from tokfuzz.backends import environments, foreign
from tokfuzz.backends.backend import Backend
from tokfuzz.backends.libraries import LIBRARIES, Library, is_kimi
from tokfuzz.backends.spec import (
    VERSION,
    Release,
    given_name,
    join_options,
    parse_release,
    split_options,
    suggestion,
)
from tokfuzz.cache import Progress, cache_root, silent
from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.files import Tokenizer

ENTRY_POINT_GROUP = "tokfuzz.backends"
CHAT_ONLY = frozenset(name for name, library in LIBRARIES.items() if library.chat_only)
"""Libraries to be tested on `chat` alone: their `encode` is another library's."""

_REFERENCES = {
    "ranks": "tiktoken",
    "json": "tokenizers",
    "sentencepiece": "sentencepiece",
    "tekken": "mistral-common",
}
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(@\w[\w.-]*)?", re.ASCII)


@dataclass(frozen=True)
class Entry:
    """One line of the catalogue."""

    name: str
    summary: str
    version: str | None
    """The installed one. Empty for a crate, package or server whose tools are at hand."""
    formats: tuple[str, ...] = ()


def _is_foreign(target: str) -> bool:
    return target.startswith(foreign.PREFIXES)


def resolve_backend(spec: str, *, trust_remote_code: bool = False, progress: Progress = silent) -> Backend:
    """Builds the backend's environment if it needs one, which may take a while on first use."""
    target, options = split_options(spec)
    files, name = options.pop("files", None), options.pop("name", None)
    if _is_foreign(target):
        backend = foreign.resolve(spec, target, options, progress)
    elif target.endswith(".py"):
        _refuse_options(spec, options)
        backend = _user_file(spec, target)
    elif (release := parse_release(target)).name in LIBRARIES:
        backend = _library(spec, release, options, trust_remote_code, progress)
    else:
        backend = _entry_point(spec, release)
        _refuse_options(spec, options)
    if name is not None:
        backend = replace(backend, library=name, renamed_from=backend.library)
    return replace(backend, files=files)


def as_reference(backend: Backend) -> Backend:
    """As a reference, tokenizers ignores a file's truncation and padding blocks, as transformers does."""
    if backend.adapter != "tokenizers":
        return backend
    return replace(backend, options=backend.options | {"ignore_blocks": True})


def _refuse_options(spec: str, options: dict[str, str], allowed: Collection[str] = ()) -> None:
    known = ["files", "name", *allowed]
    for key in options:
        if key not in known:
            hint = suggestion(key, known) or f"; it takes {', '.join(known)}"
            raise TokfuzzError(f"backend {spec!r} has no option {key}{hint}")


def _user_file(spec: str, target: str) -> Backend:
    path = Path(target).expanduser().absolute()
    if not path.is_file():
        raise TokfuzzError(f"backend {target}: there is no file at {path}")
    return Backend(spec, target, "user_file", {"path": str(path)})


def _library(
    spec: str, release: Release, options: dict[str, str], trust_remote_code: bool, progress: Progress
) -> Backend:
    library = LIBRARIES[release.name]
    _refuse_options(spec, options, ["convert"] if library.name == "tokenizers" else [])
    backend = Backend(
        spec, library.name, library.adapter, environment=dict(library.environment), pipeline=library.pipeline
    )
    if library.builtin:
        if release != Release(library.name):
            raise TokfuzzError(f"backend {spec!r}: {library.name} is part of tokfuzz and has no releases")
        return backend
    if library.name == "transformers":
        backend = replace(backend, options={"trust_remote_code": trust_remote_code})
    if "convert" in options:
        if options["convert"] != "transformers":
            raise TokfuzzError(f"backend {spec!r}: the only converter is convert=transformers")
        library = replace(library, requirements=("transformers", "tiktoken"))
        backend = replace(
            backend,
            adapter="tiktoken_converter",
            options={"cache": str(cache_root() / "conversions-by-transformers")},
            environment=dict(LIBRARIES["transformers"].environment),
        )
    return replace(backend, python=_python(library, release, progress))


def _python(library: Library, release: Release, progress: Progress) -> str:
    if release.path is None:
        return environments.python_with(library.distribution, release.version, library.requirements, progress)
    path = Path(release.path).expanduser().resolve()
    return environments.python_from(library.distribution, path, library.requirements, progress)


def _entry_points() -> dict[str, metadata.EntryPoint]:
    """Those of adapter packages, which cannot take over a library's name."""
    points = metadata.entry_points(group=ENTRY_POINT_GROUP)
    named = {point.name.lower().replace("_", "-"): point for point in points}
    return {name: point for name, point in named.items() if name not in LIBRARIES}


def _entry_point(spec: str, release: Release) -> Backend:
    points = _entry_points()
    if release.name not in points:
        hint = suggestion(release.name, [entry.name for entry in catalogue()])
        raise TokfuzzError(f"unknown backend {spec!r}{hint or '; `tokfuzz backends` lists them'}")
    if release != Release(release.name):
        raise TokfuzzError(f"backend {spec!r}: an adapter package runs as installed; write {release.name}")
    point = points[release.name]
    options = {"value": point.value, "version": point.dist.version if point.dist else ""}
    return Backend(spec, release.name, "entry_point", options)


def library_of(spec: str) -> str:
    """`Backend.library`, without building anything."""
    return given_name(spec) or implementation_of(spec)


def implementation_of(spec: str) -> str:
    """`Backend.implementation`, without building anything."""
    target, _ = split_options(spec)
    if _is_foreign(target):
        return foreign.library_of(target)
    return target if target.endswith(".py") else parse_release(target).name


def needs_naming(spec: str) -> bool:
    """Whether a stored spec may be used only if the user names it: all but a known library's release."""
    try:
        target, options = split_options(spec)
        options.pop("name", None)  # A name changes nothing about what runs, so it earns no trust.
        files = options.pop("files", None)
        if files is not None and (not _HUB_ID.fullmatch(files) or Path(files).exists()):
            return True
        if options not in ({}, {"convert": "transformers"}) or target.endswith(".py"):
            return True
        if _is_foreign(target):
            return foreign.needs_naming(target) or not _is_known_package(target)
        release = parse_release(target)
    except (TokfuzzError, OSError):
        return True
    return release.path is not None or not (release.name in LIBRARIES or release.name in _entry_points())


def is_release_of(spec: str, implementation: str) -> bool:
    """Whether the spec is a published release of that library, crate or package."""
    return not needs_naming(spec) and implementation_of(spec) == implementation


def _is_known_package(target: str) -> bool:
    library = foreign.library_of(target)
    known = any(name == library for name, _, _ in foreign.catalogue())
    return known and (target == library or bool(VERSION.fullmatch(target.removeprefix(f"{library}@"))))


def _published(target: str) -> Library | None:
    """The library, if the target names a release of it on the package index."""
    if _is_foreign(target) or target.endswith(".py"):
        return None
    release = parse_release(target)
    library = LIBRARIES.get(release.name)
    return library if library and not library.builtin and release.path is None else None


def pinned_spec(spec: str, version: str) -> str:
    """The spec of exactly this release. A file, a checkout or a server has none, and stays as it is."""
    target, options = split_options(spec)
    if not VERSION.fullmatch(version):
        return spec
    if _is_foreign(target):
        target = foreign.pinned(target, version)
    elif library := _published(target):
        target = f"{library.name}=={version}"
    else:
        return spec
    return join_options(target, options)


def releases_of(spec: str) -> list[str]:
    """Published versions, oldest first, without pre-releases."""
    target, _ = split_options(spec)
    if _is_foreign(target):
        return foreign.releases_of(target)
    if library := _published(target):
        return environments.published_versions(library.distribution)
    raise TokfuzzError(f"{spec} has no published releases; name a library, such as fastokens")


def _installed_version(library: Library) -> str | None:
    return environments.installed_version(library.distribution)


def installed_backends(tokenizer: Tokenizer) -> list[str]:
    """Those that need no download and have a file to read, references included."""
    libraries = [library for library in LIBRARIES.values() if library.reads(tokenizer)]
    return [library.name for library in libraries if _installed_version(library)] + sorted(_entry_points())


def catalogue() -> list[Entry]:
    entries = [
        Entry(library.name, library.summary, _installed_version(library), library.formats)
        for library in LIBRARIES.values()
    ]
    for name, point in sorted(_entry_points().items()):
        package, version = (point.dist.name, point.dist.version) if point.dist else (point.module, "")
        entries.append(Entry(name, f"An adapter from the package {package}", version))
    for name, summary, available in foreign.catalogue():
        entries.append(Entry(name, summary, "" if available else None))
    return entries


def default_reference(tokenizer: Tokenizer, backend: Backend, op: str) -> str | None:
    """The spec of what `backend` is compared with on this operation, or None if nothing defines it."""
    kimi = is_kimi(tokenizer)
    if op == "chat":
        if kimi and tokenizer.family == "kimi_k3":
            return "kimi"
        return "jinja2" if LIBRARIES["jinja2"].reads(tokenizer) else None
    if op == "encode_offsets":
        return "tokenizers" if tokenizer.format == "json" else None
    return "kimi" if kimi and backend.pipeline else _REFERENCES[tokenizer.format]
