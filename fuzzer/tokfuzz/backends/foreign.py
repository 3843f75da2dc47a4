"""Backends that are not Python libraries: crates, npm packages, servers and commands."""

import shlex
from pathlib import Path
from shutil import which

from tokfuzz.backends import crates, npm, servers
from tokfuzz.backends.backend import Backend
from tokfuzz.cache import Progress
from tokfuzz.errors import TokfuzzError

_PACKAGED = {"crate": crates, "npm": npm}

PREFIXES = tuple(f"{kind}:" for kind in (*_PACKAGED, "cmd", *servers.SERVERS))


def resolve(spec: str, target: str, options: dict[str, str], progress: Progress) -> Backend:
    """`target` is `spec` without its options. A crate or package is built on first use."""
    kind, _, rest = target.partition(":")
    if kind in servers.SERVERS:
        return servers.resolve(spec, kind, rest, options)
    allowed = ["pipeline"] if kind == "cmd" else []
    for key in options:
        if key not in allowed:
            known = ", ".join([*allowed, "files", "name"])
            raise TokfuzzError(f"{target} has no option {key!r}; it takes {known}")
    if kind == "cmd":
        return _command(spec, target, options)
    name, version = _split_release(rest)
    build = crates.resolve if kind == "crate" else npm.resolve
    return build(spec, name, version, progress)


def library_of(target: str) -> str:
    kind, _, rest = target.partition(":")
    if kind in _PACKAGED:
        return f"{kind}:{_split_release(rest)[0]}"
    return target if kind == "cmd" else kind


def needs_naming(target: str) -> bool:
    """Whether only the user may bring this backend in: a stored finding's word is not enough."""
    return target.partition(":")[0] not in _PACKAGED


def pinned(target: str, version: str) -> str:
    """The target that names this release. A server or a command has no such name."""
    return target if needs_naming(target) or not version else f"{library_of(target)}@{version}"


def releases_of(target: str) -> list[str]:
    """The published releases that tokfuzz can drive, oldest first."""
    kind, _, rest = target.partition(":")
    if kind not in _PACKAGED:
        raise TokfuzzError(f"tokfuzz cannot install other releases of {library_of(target)}")
    return (crates.releases if kind == "crate" else npm.releases)(_split_release(rest)[0])


def catalogue() -> list[tuple[str, str, bool]]:
    """Each backend's name, a summary, and whether the tools that it needs are installed."""
    has_cargo, has_node = bool(which("cargo")), bool(which("node") and which("npm"))
    return [
        *((f"crate:{name}", crate.summary, has_cargo) for name, crate in crates.CRATES.items()),
        *((f"npm:{name}", summary, has_node) for name, summary in npm.PACKAGES.items()),
        *((f"{kind}:URL", summary, True) for kind, summary in servers.SERVERS.items()),
        ("cmd:COMMAND", "any program that speaks JSON lines", True),
    ]


def _split_release(text: str) -> tuple[str, str | None]:
    """The `@` that opens a scoped npm name is part of the name."""
    name, at, version = text[1:].partition("@")
    return text[:1] + name, version if at else None


def _command(spec: str, target: str, options: dict[str, str]) -> Backend:
    try:
        words = shlex.split(target.removeprefix("cmd:"))
    except ValueError as error:
        raise TokfuzzError(f"cannot read the command in {target}: {str(error).lower()}") from None
    if not words:
        raise TokfuzzError("cmd: needs a command, as in 'cmd:./my-tokenizer --serve'")
    program = which(words[0])
    if program is None:
        raise TokfuzzError(f"{target}: {words[0]} is not an executable file, nor a program on PATH")
    pipeline = options.get("pipeline", "false")
    if pipeline not in ("true", "false"):
        raise TokfuzzError(f"{target}: pipeline must be true or false, not {pipeline!r}")
    settings = {"command": [str(Path(program).absolute()), *words[1:]], "folder": str(Path.cwd())}
    return Backend(spec, target, "command", settings, pipeline=pipeline == "true")
