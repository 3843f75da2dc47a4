"""The mutants of a seed, split into two halves, and their backend files."""

import hashlib
import json
import tomllib
from dataclasses import asdict, dataclass
from pathlib import Path
from random import Random

from tokfuzz.cache import cached

from .draws import KINDS
from .patterns import difference
from .vocabularies import ALL

SEED = 1
HALVES = ("development", "unseen")
CONTROL = "control"
"""The kind whose backends have no fault, one for each vocabulary. A finding against one is a false alarm."""
SOURCE = "source"
"""The kind of `rust_sources.py`, whose mutants have to be built."""
ALONE = ("chunk-edge", CONTROL, SOURCE)
"""These kinds run only when they are named, and are no part of the score of a half."""

_HERE = Path(__file__).resolve().parent
_BACKEND_FILE = '''\
"""A real library with a planted fault, written by the mutation benchmark. The JSON file beside it names the fault."""

import sys
from pathlib import Path

sys.path.append({package_parent!r})
from mutants.planted import Planted


def load(path):
    return Planted(path, Path(__file__).with_suffix(".json"))
'''


@dataclass(frozen=True)
class Mutant:
    kind: str
    half: str
    vocabulary: str
    fault: str
    parameters: dict

    @property
    def name(self) -> str:
        """It holds a digest of the fault, so a result can never be taken for that of another mutant."""
        fault = json.dumps([self.vocabulary, self.fault, self.parameters], sort_keys=True)
        return f"{self.kind}-{hashlib.sha256(fault.encode()).hexdigest()[:5]}"

    @property
    def description(self) -> str:
        return f"{self.vocabulary}: {self.fault} {_spelled(self.parameters)}"

    def write_backend(self, folder: Path) -> Path:
        file = folder / f"planted-{self.name}.py"
        file.write_text(_BACKEND_FILE.format(package_parent=str(_HERE.parent)), "utf-8")
        file.with_suffix(".json").write_text(json.dumps(asdict(self)), "utf-8")
        return file


def _spelled(parameters: dict) -> str:
    if parameters.keys() == {"old", "new"} and "|" in parameters["old"]:
        return difference(**parameters)
    values = {
        key: _spelled(value) if isinstance(value, dict) else ascii(value) for key, value in parameters.items()
    }
    return " ".join(f"{key}={value}" for key, value in values.items())


def draw_all(seed: int) -> list[Mutant]:
    mutants = []
    for kind, (draw, in_each_half) in KINDS.items():
        random, drawn = Random(f"{seed} {kind}"), []
        while len(drawn) < len(HALVES) * in_each_half:
            if (one := draw(random)) not in drawn:
                drawn.append(one)
        random.shuffle(drawn)
        mutants += [Mutant(kind, HALVES[place % 2], *one) for place, one in enumerate(drawn)]
    return mutants + [Mutant(CONTROL, half, name, "unchanged", {}) for half in HALVES for name in ALL]


def mutants_of(seed: int = SEED) -> list[Mutant]:
    """Drawing reads every vocabulary, so the result is cached."""
    recipe = b"".join((_HERE / f"{name}.py").read_bytes() for name in ("draws", "patterns", "optimizations"))

    def write(folder: Path) -> None:
        (folder / "mutants.json").write_text(json.dumps(list(map(asdict, draw_all(seed)))), "utf-8")

    folder = cached("mutants", f"{seed}-{hashlib.sha256(recipe).hexdigest()[:12]}", write)
    return [Mutant(**fields) for fields in json.loads((folder / "mutants.json").read_bytes())]


def arguments_for_no_change() -> dict[str, str]:
    """The mutants that are left out of the score, by name, each with the argument that it changes nothing."""
    return tomllib.loads((_HERE / "unchanged.toml").read_text("utf-8"))
