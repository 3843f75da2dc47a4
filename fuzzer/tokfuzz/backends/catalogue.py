"""Reads the `library.toml` in each folder of `libraries/`.

That file has one table for each ecosystem in which the library is published: `[pypi]`, `[cargo]`, `[npm]` or
`[server]`. The keys of a table are the fields of `Library`.
"""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from tokfuzz.tokenizer.files import Tokenizer


@dataclass(frozen=True)
class ServerRelease:
    """The table `[server.release]`: how tokfuzz installs and starts a release of a server."""

    summary: str
    source: str
    """A key of `SOURCES` in `ecosystems/server/owned/sources.py`."""
    package: str
    program: str
    """The program's name or, if it is taken out of a wheel, its path in the wheel."""
    arguments: list[str]
    """They must put every listener on 127.0.0.1. `{port}` and `{second_port}` stand for free ports, `{folder}` for
    the tokenizer's folder, and `{gguf}` for a GGUF file that has the tokenizer and a tiny model."""
    arguments_since: dict[str, list[str]] = field(default_factory=dict)
    """Further arguments, by the first release that takes them."""
    environment: dict[str, str] = field(default_factory=dict)
    """Variables that turn off telemetry, and any log that could bury the server's last words."""
    gives_up: str | None = None
    """A pattern for what the server logs if it cannot load the tokenizer, and keeps running all the same."""
    oldest: str | None = None
    """The first release that is known to work with these arguments and the adapter."""


@dataclass(frozen=True)
class Library:
    folder: Path
    name: str
    """The name under which the library is published."""
    summary: str
    formats: list[str] = field(default_factory=list)
    """The file formats that the library reads. `json` includes a tokenizer that was converted to `tokenizer.json`."""
    reads_conversions: bool = True
    """False if the library picks files from the model's folder by itself, and so never sees our conversions."""
    pipeline: bool = False
    """True if the library also does the steps that a model's own tokenizer adds around BPE, such as cutting
    long text into chunks. Such a library is compared with the model's whole tokenizer."""
    chat_only: bool = False
    """True if only `chat` is tested, because the adapter borrows `encode` from another library."""
    reference_for: list[str] = field(default_factory=list)
    """The file formats for which this library is the default reference."""
    reference_options: dict[str, Any] = field(default_factory=dict)
    """Extra options that the adapter gets when the library serves as the reference."""
    stand_in: str | None = None
    """The library that a repro uses as the reference in place of this one, which cannot read a shrunk
    tokenizer or exists only inside tokfuzz."""
    public_title: str | None = None
    """What a bug report calls the library, if its name and version would mean nothing to a stranger."""
    oldest: str | None = None
    """The first release whose API the adapter knows."""
    before: str | None = None
    """The first release that is too new for the adapter."""

    # Only for [pypi]:
    adapter: str = "adapter"
    """The module in the library's folder that calls the library."""
    requirements: list[str] = field(default_factory=list)
    """Other packages that the adapter needs."""
    requirements_before: dict[str, list[str]] = field(default_factory=dict)
    """Further requirements of old releases, by the first release that does without them."""
    environment: dict[str, str] = field(default_factory=dict)
    builtin: bool = False
    """True if the library is part of tokfuzz, and so has no releases of its own."""
    runs_remote_code: bool = False
    """True if the library can run a model's own Python. The adapter is then told whether the user allows that."""
    coverage: bool = False
    """True if the library's Rust source can be built with coverage counters, for `--native-coverage`."""
    options: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)
    """The options that a spec may have, as in `[pypi.options.convert.own]`. Each value of an option has the fields
    of this table that it overrides. The adapter finds the option in `files.options`."""

    # Only for [cargo] and [npm]:
    tested: dict[str, str] = field(default_factory=dict)
    """The releases that the tests install, each with the name of the vocabulary fixture that it is tested on."""
    slow_build: bool = False
    """True if a build takes minutes, so that only `make test-heavy` tests the library."""

    # Only for [cargo]:
    default_features: bool = True
    features_since: dict[str, list[str]] = field(default_factory=dict)
    """Features to turn on, by the first release that has them."""
    unoptimized: list[str] = field(default_factory=list)
    """Dependencies that are compiled without optimization, to shorten the build."""

    # Only for [npm]:
    dependencies: dict[str, str] = field(default_factory=dict)
    """Further packages to install, as in package.json."""
    overrides: dict[str, str] = field(default_factory=dict)
    """Packages to install in place of dependencies that the tokenizer never calls, as in package.json."""

    # Only for [server]:
    generates: bool = False
    """True if every call generates a token. That may cost money, so the user must cap the number of requests."""
    counts_only: bool = False
    """True if the server tells only how many tokens a prompt has."""
    release: ServerRelease | None = None

    @property
    def module(self) -> str:
        """The library's Python adapter, as `Backend.adapter` names it."""
        return f"libraries.{self.folder.name}.{self.adapter}"

    def features(self, version: str) -> list[str]:
        release = Version(version.partition("-")[0])
        return [one for since, new in self.features_since.items() if release >= Version(since) for one in new]

    def requirements_of(self, version: str | None) -> list[str]:
        """None stands for the installed release, the newest or a checkout."""
        try:
            bounds = [bound for bound in self.requirements_before if Version(version or "") < Version(bound)]
        except InvalidVersion:
            bounds = []
        return [*self.requirements, *(one for bound in bounds for one in self.requirements_before[bound])]

    def reads(self, tokenizer: Tokenizer) -> bool:
        """Whether the tokenizer has a file in one of the library's formats. Loading that file may still fail."""
        if self.chat_only and not tokenizer.chat_template:
            return False
        if not self.reads_conversions:
            return tokenizer.format in self.formats
        offered = {
            tokenizer.format: True,
            "ranks": bool(tokenizer.rank_file),
            "json": bool(tokenizer.json_file),
            "kimi": is_kimi(tokenizer),
        }
        return any(offered.get(name) for name in self.formats)


def is_kimi(tokenizer: Tokenizer) -> bool:
    return bool(tokenizer.rank_file) and (tokenizer.family or "").startswith("kimi")


def _library(folder: Path, release: dict[str, Any] | None = None, **fields: Any) -> Library:
    return Library(folder, release=ServerRelease(**release) if release else None, **fields)


@cache
def _documents() -> dict[Path, dict[str, Any]]:
    files = sorted(Path(__file__).with_name("libraries").glob("*/library.toml"))
    return {file.parent: tomllib.loads(file.read_text("utf-8")) for file in files}


@cache
def libraries_in(ecosystem: str) -> Mapping[str, Library]:
    """The libraries of one ecosystem by name, with the reference libraries first."""
    found = [_library(folder, **one[ecosystem]) for folder, one in _documents().items() if one.get(ecosystem)]
    return {library.name: library for library in sorted(found, key=lambda one: not one.reference_for)}
