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

from tokfuzz.tokenizer.files import Tokenizer


@dataclass(frozen=True)
class Library:
    folder: Path
    name: str
    """In its ecosystem's registry."""
    summary: str
    formats: list[str] = field(default_factory=list)
    """The files it reads. `json` includes a tokenizer that was converted to `tokenizer.json`."""
    reads_conversions: bool = True
    """False if it picks its files from the model's folder by itself."""
    pipeline: bool = False
    """It does all that a model's own tokenizer does around the library, so it is compared with that."""
    chat_only: bool = False
    """It is tested on `chat` alone, because its `encode` is another library's."""
    reference_for: list[str] = field(default_factory=list)
    """The formats on which other backends are compared with it by default."""
    reference_options: dict[str, Any] = field(default_factory=dict)
    """More options for its adapter while it serves as a reference."""
    oldest: str | None = None
    """The first release whose API the adapter knows."""
    before: str | None = None
    """The first release whose API the adapter does not know."""

    # Only for [pypi]:
    adapter: str = "adapter"
    """The module in its folder that calls it."""
    requirements: list[str] = field(default_factory=list)
    """What its adapter needs beside the library itself."""
    environment: dict[str, str] = field(default_factory=dict)
    builtin: bool = False
    """Part of tokfuzz, so it has no releases of its own."""
    runs_remote_code: bool = False
    """It can run a model's own Python, so its adapter is told whether the user allows that."""
    coverage: bool = False
    """Its Rust source can be built with coverage counters, for `--native-coverage`."""
    converters: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each value of the spec's option `convert=`, the fields that change."""

    # Only for [cargo]:
    since: dict[str, str] = field(default_factory=dict)
    """The cargo features of its adapter, each with the release that brought the API behind it."""
    default_features: bool = True

    # Only for [server]:
    generates: bool = False
    """Every call generates a token, which may cost money, so the user must cap the number of requests."""

    @property
    def module(self) -> str:
        """Its Python adapter, as `Backend.adapter` names it."""
        return f"libraries.{self.folder.name}.{self.adapter}"

    def reads(self, tokenizer: Tokenizer) -> bool:
        """Whether the tokenizer has a file for it. Only loading shows whether it accepts that file."""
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


@cache
def libraries_in(ecosystem: str) -> Mapping[str, Library]:
    """By name, with the references first."""
    files = sorted(Path(__file__).with_name("libraries").glob("*/library.toml"))
    tables = {file.parent: tomllib.loads(file.read_text("utf-8")).get(ecosystem) for file in files}
    found = [Library(folder, **table) for folder, table in tables.items() if table]
    return {library.name: library for library in sorted(found, key=lambda one: not one.reference_for)}
