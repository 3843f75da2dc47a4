"""Searches for backends whose time grows much faster than the text."""

import random
from collections.abc import Iterator

from tokfuzz.compare import growth
from tokfuzz.compare.batch import Mismatch
from tokfuzz.compare.bench import Bench
from tokfuzz.model.case import Call
from tokfuzz.model.outcome import Failure
from tokfuzz.model.verdict import Verdict

_LENGTH = 1 << 17
_SLOW = Failure("slow", "time grew faster than the text")


def slow_backends(bench: Bench, seed: int, index: int) -> Iterator[Mismatch]:
    """Every backend on runs of one unit: each class first, then random pairs of them."""
    units = growth.GROWTH_UNITS
    pick = random.Random(f"{seed} {index}")
    unit = units[index] if index < len(units) else "".join(pick.sample(units, 2))
    call = Call("encode", unit * (_LENGTH // len(unit) + 1))
    for spec, host in bench.hosts().items():
        if not host.backend.remote and (slow := growth.first_slow_prefix(host, call)):
            yield Mismatch(spec, "growth", (slow,), Verdict("diverged", "slow", None, _SLOW))
