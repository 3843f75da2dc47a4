"""Reads a library's adapter, such as `libraries/NAME/adapter.rs`, and picks the pieces that a program needs.

The host and every repro are put together from these same pieces, so a repro makes the calls that were fuzzed.
"Writing an adapter" in docs/other-backends.md describes the functions that an adapter defines.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from tokfuzz.backends.catalogue import Library
from tokfuzz.backends.ecosystems.toolchain import release_of

_COMMENT = re.compile(r"^[ \t]*//.*", re.MULTILINE)
# A name after `.` or `::` is the library's own. A name after JavaScript's `...` is not.
_UNQUALIFIED_NAME = re.compile(r"(?<!\w)(?<![^.]\.)(?<!::)\w+")


@dataclass(frozen=True)
class Syntax:
    """How the source files of one language are cut into pieces."""

    adapter_file: str
    definition: str
    """A regular expression for the start of a top-level definition or import. It captures `name`."""
    parameter: str
    """A regular expression that captures the name of each parameter in a function's signature."""
    release_guard: str | None = None
    """A regular expression for a line that limits a piece to some releases. It captures `since`, and also
    `not` if the piece is for the releases before that one."""
    helpers: Path | None = None
    """A file of pieces that every adapter in this language may use."""


class AdapterSource:
    """The pieces of an adapter that apply to one release. A piece is a top-level definition or import."""

    def __init__(self, syntax: Syntax, library: Library, version: str) -> None:
        self._syntax = syntax
        self._pieces: dict[str, str] = {}
        release = release_of(version, library.name)
        # Comments and attributes, the line that defines a name, and then every indented or closing line.
        piece = re.compile(rf"^(?:(?://|#\[).*\n)*{syntax.definition}.*(?:\n+[ \t}})\]].*)*", re.MULTILINE)
        for file in filter(None, (syntax.helpers, library.folder / syntax.adapter_file)):
            for match in piece.finditer(file.read_text("utf-8")):
                code = match[0]
                if guard := syntax.release_guard and re.search(syntax.release_guard, code):
                    if (release >= release_of(guard["since"], library.name)) == bool(guard["not"]):
                        continue
                    code = code.replace(guard[0], "")
                self._pieces[match["name"]] = code

    def __contains__(self, name: str) -> bool:
        return name in self._pieces

    @property
    def file_parameter(self) -> str | None:
        """The parameter by which `load` gets the tokenizer's file. None if the library's vocabularies are built in."""
        first = self.parameters("load")[0]
        return first if first in ("rank_file", "json_file", "own_file") else None

    def parameters(self, function: str) -> list[str]:
        signature = _COMMENT.sub("", self._pieces[function]).partition("{")[0]
        return re.findall(self._syntax.parameter, signature)

    def code_for(self, functions: Collection[str]) -> str:
        """These functions and every piece that they use: first the imports, then the rest in the files' order."""
        needed, pending = set(), list(functions)
        while pending:
            name = pending.pop()
            if name in self._pieces and name not in needed:
                needed.add(name)
                pending += _UNQUALIFIED_NAME.findall(_COMMENT.sub("", self._pieces[name]))
        pieces = [code for name, code in self._pieces.items() if name in needed]
        one_liners = "\n".join(code for code in pieces if "\n" not in code)
        return "\n\n".join([one_liners, *(code for code in pieces if "\n" in code)]).lstrip()
