"""What a language must supply so that hosts and repros can be written in it: its syntax and its templates."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from tokfuzz.backends.ecosystems.packaged.adapter import load_fields
from tokfuzz.backends.ecosystems.packaged.source import Syntax


@dataclass(frozen=True)
class Language:
    syntax: Syntax
    literal: Callable[[str, Any], str]
    """Given the name of a field, such as `ids`, and its JSON value, writes that value as source code."""
    templates: Path
    """The folder that holds `NAME.jinja`, or plainly `NAME`, for each name in `host_files` and `repro_files`."""
    host_files: tuple[str, ...]
    repro_files: tuple[str, ...]
    """The program comes first."""
    repro_build: list[str]
    repro_run: list[str]
    repro_usage: str
    """What a person types to run the repro. `{variables}` marks the place for environment variables."""
    host_adapter: str = "ecosystems.packaged.adapter"
    """The Python module that starts the host program."""
    load_fields: Callable[[dict[str, Any]], dict[str, Any]] = load_fields
    """The function of that name in `host_adapter`."""

    def render(self, files: tuple[str, ...], **values: object) -> dict[str, str]:
        environment = Environment(
            loader=FileSystemLoader(self.templates),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        return {name: environment.select_template([f"{name}.jinja", name]).render(values) for name in files}
