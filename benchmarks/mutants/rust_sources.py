"""Source mutants of riptoken: one operator of its Rust code is swapped, as cargo-mutants would do it.

The source is fetched into the cache, and each mutant is built there when it is first needed.
"""

import re
import shutil
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path
from random import Random

from filelock import FileLock

from tokfuzz.backends.ecosystems.pypi.environments import failure_reason, python_with
from tokfuzz.backends.ecosystems.toolchain import require, run_tool
from tokfuzz.cache import cached, silent
from tokfuzz.errors import TokfuzzError

from .catalogue import HALVES, SOURCE, Mutant

RELEASE = "riptoken==0.2.4"
"""Also the reference of these trials, so that the release's own bugs are not taken for a mutant's."""

_SWAPS = {
    "<": ("<=",),
    "<=": ("<",),
    ">": (">=",),
    ">=": (">",),
    "==": ("!=",),
    "!=": ("==",),
    "&&": ("||",),
    "||": ("&&",),
    "+": ("-", "*"),
    "-": ("+", "/"),
    "+=": ("-=",),
}
_OPERATOR = re.compile(r"(?<=[\w)\]'] )(" + "|".join(map(re.escape, _SWAPS)) + r")(?= )")
# A capacity changes no result, and neither does an assertion that release builds leave out.
_WITHOUT_EFFECT = re.compile("with_capacity|debug_assert")
_PROFILE = {
    "CARGO_PROFILE_RELEASE_LTO": "off",
    "CARGO_PROFILE_RELEASE_OPT_LEVEL": "1",
    "CARGO_PROFILE_RELEASE_CODEGEN_UNITS": "4",
}
_BACKEND_FILE = '''\
"""riptoken with a planted change in its source, written by the mutation benchmark."""

import resource
import sys
from pathlib import Path
from types import SimpleNamespace

sys.path += [{package_parent!r}, {build!r}]
from _riptoken import CoreBPE
from mutants.libraries import read_source


def load(path):
    # A loop that no longer ends may also allocate without end.
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
    source = read_source(Path(path))
    if "ranks" not in source:
        raise NotImplementedError("needs a rank file")
    markers = {{token["content"]: token["id"] for token in source["added_tokens"]}}
    tokenizer, allowed = CoreBPE(source["ranks"], markers, source["pattern"]), set(markers)
    return SimpleNamespace(
        encode=lambda text: tokenizer.encode(text, allowed),
        encode_ordinary=tokenizer.encode_ordinary,
        decode=lambda ids: tokenizer.decode(ids),
    )
'''


def checkout() -> Path:
    def fetch(folder: Path) -> None:
        pip = [python_with("pip", None, (), silent), "-P", "-m", "pip", "download", "--no-deps"]
        done = run_tool([*pip, "--no-binary", "riptoken", "--dest", str(folder), RELEASE])
        if done.returncode:
            raise TokfuzzError(f"cannot fetch the source of {RELEASE}: {failure_reason(done.stderr)}")
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")

    name = RELEASE.replace("==", "-")
    return cached("mutants", name, fetch) / name


def swaps_in(source: str) -> Iterator[dict]:
    """Every swap of an operator outside comments, strings and the tests. The source must be formatted by rustfmt."""
    for number, line in enumerate(source.partition("\nmod tests")[0].splitlines(), 1):
        code = re.sub(r'"[^"]*"|//.*', lambda match: " " * len(match[0]), line)
        for found in () if _WITHOUT_EFFECT.search(code) else _OPERATOR.finditer(code):
            for new in _SWAPS[found[0]]:
                yield {"line": number, "column": found.start(), "old": found[0], "new": new}


def swapped(source: str, line: int, column: int, old: str, new: str) -> str:
    lines = source.splitlines(keepends=True)
    lines[line - 1] = lines[line - 1][:column] + new + lines[line - 1][column + len(old) :]
    return "".join(lines)


class SourceMutant(Mutant):
    def write_backend(self, folder: Path) -> Path:
        build = cached(
            "mutants", f"{RELEASE.replace('==', '-')}-{self.name}-{sys.implementation.cache_tag}", self._build
        )
        file = folder / f"planted-{self.name}.py"
        package_parent = str(Path(__file__).resolve().parents[1])
        file.write_text(_BACKEND_FILE.format(package_parent=package_parent, build=str(build)), "utf-8")
        return file

    def _build(self, folder: Path) -> None:
        cargo = require("cargo", "a source mutant", "install Rust from https://rustup.rs")
        copy = shutil.copytree(
            checkout(), folder / "source", ignore=shutil.ignore_patterns("rust-toolchain*")
        )
        code = copy / "src" / "lib.rs"
        code.write_text(swapped(code.read_text("utf-8"), **self.parameters), "utf-8")
        # All mutants share one folder of build products, so the dependencies are compiled once.
        products = checkout().with_name("target")
        environment = _PROFILE | {"CARGO_TARGET_DIR": str(products), "PYO3_PYTHON": sys.executable}
        with FileLock(products.with_suffix(".lock")):
            code.touch()  # Cargo goes by the time of a file, and another mutant may have been built meanwhile.
            done = run_tool([cargo, "build", "--release", "--lib", "--features", "python"], copy, environment)
            if done.returncode:
                raise TokfuzzError(f"it does not compile: {failure_reason(done.stderr)}")
            shutil.copy(products / "release" / "libriptoken.so", folder / "_riptoken.so")
        shutil.rmtree(copy)


def source_mutants(seed: int) -> list[Mutant]:
    swaps = list(swaps_in((checkout() / "src" / "lib.rs").read_text("utf-8")))
    Random(seed).shuffle(swaps)
    return [
        SourceMutant(SOURCE, HALVES[place % 2], "llama3", "swap", swap) for place, swap in enumerate(swaps)
    ]
