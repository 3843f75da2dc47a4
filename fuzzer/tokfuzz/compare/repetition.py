"""Tells, without a reference, whether a backend treats a long repetition otherwise than a short one.

If a motif is repeated once more, its ids are too. So a backend's ids for two short repetitions predict its ids for a
long one. A reference is often forty times slower than a library that cuts text for speed, and this spares it the
texts on which nothing happens. It decides nothing: a text that breaks the prediction is then compared as any other.
"""

from collections import defaultdict
from collections.abc import Sequence

from tokfuzz.backends.client import Host
from tokfuzz.compare.batch import FAIR_SHARE
from tokfuzz.compare.bench import Bench
from tokfuzz.model.case import Call
from tokfuzz.model.difference import common_prefix
from tokfuzz.model.outcome import Outcome
from tokfuzz.model.text import Part, from_parts

_SHORT = 48
"""The short repetition has at least this many characters, so that its middle is far from both ends."""
_HEAD_START_SECONDS = 0.2


class RepetitionScreen:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._spent: defaultdict[str, float] = defaultdict(float)

    def irregular(self, op: str, texts: Sequence[Sequence[Part]]) -> list[int]:
        """The indexes of the texts that are worth comparing. The long texts are sent in order, back to back."""
        hosts = self._hosts(op)
        if not hosts:
            return list(range(len(texts)))
        shortened = [_shortened(parts) for parts in texts]
        calls = [Call(op, text) for short, longer, _ in shortened for text in (short, longer)]
        calls += [Call(op, from_parts(parts)) for parts in texts]
        found: set[int] = set()
        for host in hosts:
            before = host.busy_seconds
            outcomes = host.run_aside(calls, max_deaths=1)
            self._spent[host.backend.spec] += host.busy_seconds - before
            actual = outcomes[2 * len(texts) :]
            for i, (_, _, missing) in enumerate(shortened):
                if i >= len(actual) or not _is_predicted(
                    outcomes[2 * i], outcomes[2 * i + 1], missing, actual[i]
                ):
                    found.add(i)
        return sorted(found)

    def _hosts(self, op: str) -> list[Host]:
        """The local candidates that have not used up their share of the time. Servers would gain nothing."""
        bench = self._bench
        local = {
            s: h for s, h in bench.candidates.items() if bench.oracle(s, op) and not h.backend.slow_calls
        }
        least = min((self._spent[spec] for spec in local), default=0.0)
        allowed = FAIR_SHARE * least + _HEAD_START_SECONDS
        return [host for spec, host in local.items() if self._spent[spec] <= allowed]


def _shortened(parts: Sequence[Part]) -> tuple[str, str, int]:
    """The text with few repeats of its motif, that with one repeat more, and how many repeats the first lacks."""
    index = max(range(len(parts)), key=lambda i: parts[i][1])
    motif, count = parts[index]
    few = min(count, 2 + _SHORT // max(1, len(motif)))
    short, longer = (
        from_parts((*parts[:index], (motif, n), *parts[index + 1 :])) for n in (few, min(count, few + 1))
    )
    return short, longer, count - few


def _is_predicted(short: Outcome, longer: Outcome, missing: int, actual: Outcome) -> bool:
    if not isinstance(short, bytes) or not isinstance(longer, bytes) or len(longer) <= len(short):
        return False
    at = common_prefix(short, longer)
    block = longer[at : at + len(longer) - len(short)]
    return actual == short[:at] + block * missing + short[at:]
