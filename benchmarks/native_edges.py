"""Replays recorded cases on an instrumented build, and says which edges and functions they reach.

The replay runs in a process of its own, which reads SanitizerCoverage's counters from the build's memory.
"""

import ctypes
import json
import marshal
import os
import pickle
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from tokfuzz.backends.ecosystems.toolchain import require
from tokfuzz.engines.atheris.process import native_environment
from tokfuzz.engines.engine import CoverageTarget
from tokfuzz.model.case import Case

# A counter has 8 bits and can wrap to zero, so the counters are read and cleared often.
_CASES_PER_READING = 16
_OWN_FILE = re.compile(r"(?!/rustc?/|.*/rustlib/|.*/registry/src/).*?((?:python/)?src/(?!.*src/).*)")

Function = tuple[str, str]
"""A source file and a name."""


def record(cases: Iterable[Case], file: IO[bytes]) -> None:
    marshal.dump([[tuple(call) for call in case] for case in cases], file)


def _recorded(path: Path) -> Iterator[list[Case]]:
    with path.open("rb") as file, suppress(EOFError):
        while True:
            cases = marshal.load(file)
            for start in range(0, len(cases), _CASES_PER_READING):
                yield cases[start : start + _CASES_PER_READING]


def _extension(target: CoverageTarget) -> Path:
    return next(Path(target.native_path).resolve().rglob("*.so"))


def _section(extension: Path, name: str) -> tuple[int, int, int]:
    """Where the extension is in memory, and the address and size of one of its sections."""
    table = subprocess.run(["readelf", "-SW", extension], capture_output=True, text=True, check=True).stdout
    address, size = re.search(rf"{name} +\w+ +(\w+) \w+ (\w+)", table).groups()
    mapped = next(line for line in Path("/proc/self/maps").read_text().splitlines() if str(extension) in line)
    base = int(mapped.partition("-")[0], 16)
    return base, base + int(address, 16), int(size, 16)


def _replay(target: CoverageTarget, path: Path) -> dict[int, str]:
    from tokfuzz.engines.atheris.targets import LoadedTargets

    loaded, extension = LoadedTargets([target]), _extension(target)
    base, counters, edges = _section(extension, "__sancov_cntrs")
    # The table holds an address and flags for each edge.
    addresses = (ctypes.c_uint64 * (2 * edges)).from_address(_section(extension, "__sancov_pcs")[1])[::2]

    def take() -> int:
        """The counters as one number, so that `|` joins two readings."""
        counts = int.from_bytes(ctypes.string_at(counters, edges), "little")
        ctypes.memset(counters, 0, edges)
        return counts

    by_loading, by_calls = take(), 0
    for cases in _recorded(path):
        for case in cases:
            loaded.run(case)
        by_calls |= take()
    readings = zip(
        addresses, by_loading.to_bytes(edges, "little"), by_calls.to_bytes(edges, "little"), strict=True
    )
    return {
        address - base: "loading" if load else "calls" if call else "" for address, load, call in readings
    }


def edges_of(target: CoverageTarget, path: Path) -> dict[int, str]:
    """What first reached each edge, by the edge's address: "loading", "calls" or nothing."""
    done = subprocess.run(
        [sys.executable, __file__],
        input=pickle.dumps((target, path)),
        capture_output=True,
        env=os.environ | native_environment() | {"RUST_BACKTRACE": "0"},
    )
    if done.returncode:
        raise RuntimeError(f"the replay failed: {done.stderr.decode(errors='replace')[-2000:]}")
    return pickle.loads(done.stdout)


def functions_of(target: CoverageTarget, addresses: Iterable[int]) -> dict[Function, set[int]]:
    """The edges in each function of the library's own source, with those of what is inlined into it."""
    symbolizer = require("llvm-symbolizer", "a list of functions", "install LLVM")
    command = [symbolizer, "--output-style=JSON", "--functions=short", "--obj", _extension(target)]
    given = "\n".join(map(hex, addresses))
    listing = subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout
    functions = defaultdict(set)
    for edge in map(json.loads, listing.splitlines()):
        for frame in edge["Symbol"]:
            name, file = frame["FunctionName"].partition("<")[0], _OWN_FILE.fullmatch(frame["FileName"])
            # Closures and what macros generate have no name that a reader of the source would know.
            if file and re.match("[a-z]", name):
                functions[file[1], name].add(int(edge["Address"], 16))
    return functions


if __name__ == "__main__":
    del os.environ["LD_PRELOAD"]
    pickle.dump(_replay(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
