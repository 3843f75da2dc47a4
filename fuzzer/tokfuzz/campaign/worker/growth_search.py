"""Searches for backends whose time grows much faster than the text."""

import random
from collections.abc import Iterator

from tokfuzz.compare import growth
from tokfuzz.compare.batch import Mismatch
from tokfuzz.compare.bench import Bench
from tokfuzz.model.case import Call, call_size
from tokfuzz.model.outcome import Failure
from tokfuzz.model.text import cut_to_bytes
from tokfuzz.model.verdict import Verdict

_LENGTH = 1 << 17
_SLOW = Failure("slow", "time grew faster than the text")


def slow_backends(bench: Bench, seed: int, index: int) -> Iterator[Mismatch]:
    """Time the backends on one long repeated string. `index` picks a class of character, then random pairs."""
    strings = growth.GROWTH_UNITS
    pick = random.Random(f"{seed} {index}")
    repeated = strings[index] if index < len(strings) else "".join(pick.sample(strings, 2))
    call = Call("encode", repeated * (_LENGTH // len(repeated) + 1))
    call = call.with_payload(cut_to_bytes(call.text, bench.lineup.max_size or call_size(call)))
    for spec, host in bench.hosts().items():
        if host.backend.has_cpu_time and (slow := growth.first_slow_prefix(host, call)):
            yield Mismatch(spec, "growth", (slow,), Verdict("diverged", "slow", None, _SLOW))
