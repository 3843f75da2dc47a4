"""Backends held in the child's own process, only so that libFuzzer sees their coverage."""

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

import tokfuzz
from tokfuzz.backends.host.dispatch import Handler, handlers_for, load_adapter
from tokfuzz.model.case import Case

Constant = str | bytes | int

_LONGEST_CONSTANT = 100
_REGEX_SYNTAX = re.compile(r"[\\\[(+*?]")


class Subjects:
    def __init__(self, subjects: Sequence[dict[str, Any]]) -> None:
        """Each is the fields of a `Subject`."""
        sys.path[:0] = [subject["native_path"] for subject in subjects if subject["native_path"]]
        self._handlers: list[dict[str, Handler]] = [
            handlers_for(load_adapter(subject["adapter"], subject["tokenizer"], subject["options"]))
            for subject in subjects
        ]
        self.constants: list[Constant] = []
        """From the instrumented bytecode: atheris traces `==`, but not `in`, `find` or a lookup."""
        if any("path" in subject["options"] or not subject["native_path"] for subject in subjects):
            self._instrument([subject["native_path"] for subject in subjects if subject["native_path"]])

    def run(self, case: Case) -> None:
        for handlers in self._handlers:
            for op, payload, options in case:
                if op in handlers:
                    # Outcomes are judged on the stock hosts. A Rust panic is not an Exception.
                    with suppress(BaseException):
                        handlers[op](payload, dict(options))

    def _instrument(self, builds: list[str]) -> None:
        """Instrument the user's own code: all that is loaded from outside Python and its packages."""
        folders = [
            *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
            *site.getsitepackages(),
            site.getusersitepackages(),
            *tokfuzz.__path__,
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
    """Its literals and defaults, and the plain values among the globals and closure cells that it uses."""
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
                with suppress(Exception):  # It need not be a pattern at all.
                    yield atheris.gen_match(value)[:_LONGEST_CONSTANT]
