"""A campaign's running counts of cases and calls, and its timeline of progress."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from tokfuzz.campaign.units import Searched
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.report import BackendReport, Sample, Tally
from tokfuzz.model.threshold import Threshold

_MAX_SAMPLES = 240
_WRONG_CALLS, _WRONG_SHARE = 40, 0.9


class Totals:
    def __init__(self) -> None:
        self.cases = 0
        self.edges = 0
        self.thresholds: list[Threshold] = []
        self.policies: Counter[str] = Counter()
        self.timeline: list[Sample] = []
        self._tallies: Counter[tuple[str, str, str]] = Counter()
        self._invariants: Counter[tuple[str, str]] = Counter()
        self._on_short_texts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._interval = 0.25

    def add(self, result: Searched, *, short_texts: bool) -> None:
        self.cases += result.cases
        self.edges = max(self.edges, result.edges)
        self.thresholds += [new for new in result.thresholds if not any(map(new.is_like, self.thresholds))]
        self.policies += result.policies
        self._tallies += result.tallies
        self._invariants += result.invariants
        if short_texts:
            for (spec, _, outcome), calls in result.tallies.items():
                self._on_short_texts[spec][outcome] += calls

    def calls(self, spec: str) -> int:
        return sum(calls for (backend, _, _), calls in self._tallies.items() if backend == spec)

    def nearly_always_wrong(self) -> list[str]:
        """Backends that get nearly every short text wrong."""
        return [
            spec
            for spec, counts in self._on_short_texts.items()
            if counts["diverged"] >= max(_WRONG_CALLS, _WRONG_SHARE * (counts["diverged"] + counts["agreed"]))
        ]

    def sample(self, sample: Sample, *, last: bool = False) -> None:
        """Add a point to the timeline. A full timeline drops every other point, so it stays small over days."""
        if last or not self.timeline or sample.seconds - self.timeline[-1].seconds >= self._interval:
            self.timeline.append(sample)
        if len(self.timeline) > _MAX_SAMPLES:
            self.timeline = self.timeline[::2]
            self._interval *= 2

    def with_tallies(self, backends: Sequence[BackendReport]) -> list[BackendReport]:
        counts: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        for (spec, op, outcome), calls in self._tallies.items():
            counts[spec, op][outcome] = calls
        return [
            replace(
                b,
                tallies={op: Tally(**counts[b.spec, op]) for op in OPERATIONS if counts[b.spec, op]},
                invariants={
                    check: n for (s, check), n in self._invariants.items() if b.alone and s == b.spec
                },
            )
            for b in backends
        ]
