"""Loads the coverage targets into the atheris child, and runs cases on them so that libFuzzer sees their code."""

import gc
import re
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import atheris

from tokfuzz.engines.engine import CoverageTarget
from tokfuzz.model.case import Case

Constant = str | bytes | int

_LONGEST_CONSTANT = 100
_REGEX_SYNTAX = re.compile(r"[\\\[(+*?]")


class LoadedTargets:
    def __init__(self, targets: Sequence[CoverageTarget]) -> None:
        builds = [target.native_path for target in targets if target.native_path]
        sys.path[:0] = builds
        self._handlers = [target.load() for target in targets]
        self.constants: list[Constant] = []
        """Values in the user's code, for mutations to insert: atheris traces `==`, but not `in` or `find`."""
        if any(target.is_users_python for target in targets):
            self._instrument(builds)

    def run(self, case: Case) -> None:
        for handlers in self._handlers:
            for op, payload, options in case:
                if op in handlers:
                    # Errors are judged on the ordinary hosts, not here. A Rust panic is not an Exception.
                    with suppress(BaseException):
                        handlers[op](payload, dict(options))

    def _instrument(self, builds: list[str]) -> None:
        """Instrument the user's own code: every function from outside the standard library and installed packages."""
        folders = [
            *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
            *site.getsitepackages(),
            site.getusersitepackages(),
            str(Path(__file__).parents[2]),  # tokfuzz itself, which an editable install keeps elsewhere.
            *builds,
        ]
        installed = ("<", *(f"{Path(folder)}/" for folder in folders))
        found: set[Constant] = set()
        for function in gc.get_objects():
            if type(function) is FunctionType and not function.__code__.co_filename.startswith(installed):
                found.update(_constants_of(function))
                # Bytecode that atheris cannot rewrite just goes without coverage.
                with suppress(Exception):
                    atheris.instrument_func(function)
        self.constants = sorted(found, key=repr)


def _constants_of(function: FunctionType) -> Iterator[Constant]:
    """The function's literals and defaults, and the plain values of the globals and closure cells that it uses."""
    values: list[Any] = [function.__code__, function.__defaults__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):
            values.append(cell.cell_contents)
    visited: set[int] = set()
    while values:
        value = values.pop()
        if id(value) in visited:
            continue
        visited.add(id(value))
        if type(value) is CodeType:
            values += [constant for constant in value.co_consts if constant is not function.__doc__]
            values += [function.__globals__.get(name) for name in value.co_names]
        elif type(value) is re.Pattern:
            values.append(value.pattern)
        elif type(value) in (tuple, list, set, frozenset, dict) and len(value) <= _LONGEST_CONSTANT:
            values += value
        elif type(value) is int or (type(value) in (str, bytes) and 0 < len(value) <= _LONGEST_CONSTANT):
            yield value
            if type(value) is str and _REGEX_SYNTAX.search(value):
                with suppress(Exception):  # The string may not be a regex at all.
                    yield atheris.gen_match(value)[:_LONGEST_CONSTANT]
