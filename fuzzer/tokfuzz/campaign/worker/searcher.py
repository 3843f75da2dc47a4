"""Compares the cases that engines generate, passes divergences on, and picks cases for the corpus."""

import random
import time
from collections.abc import Sequence
from itertools import accumulate, groupby

from tokfuzz.backends.client import Host
from tokfuzz.campaign.units import Searched
from tokfuzz.campaign.worker.divergence_filter import DivergenceFilter
from tokfuzz.compare.batch import Compared, Comparer, Mismatch
from tokfuzz.compare.behaviours import Behaviours
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.invariants import Invariants
from tokfuzz.compare.rendered_prompts import as_encode_cases
from tokfuzz.compare.repetition import RepetitionScreen
from tokfuzz.compare.size_limit import TOO_LARGE, cut_to_fit, fits
from tokfuzz.compare.thresholds import ThresholdSearch
from tokfuzz.model.case import Call, Case, case_size
from tokfuzz.model.finding import EVERYDAY, IMPORTS
from tokfuzz.model.results import unpack
from tokfuzz.model.text import Part
from tokfuzz.store.corpus import Entry
from tokfuzz.triage.reach.traffic import everyday_cases

_BESIDE_EVERYDAY = "checks/other"
_MEASURING_SECONDS = 0.06
MAX_ENTRY_SIZE = 1 << 14
REVISIT_EVERY = 8
"""Cases that set off a known crash or hang are left out, except in one batch in this many: they may hide a bug."""
BEHAVIOUR_SAMPLE = 256
"""Behaviours are computed for only one case in this many, since computing them takes as long as several calls."""


class Searcher:
    """The `Probe` that engines call. Each unit of work starts with `begin` and ends with `finish`."""

    def __init__(self, bench: Bench, seen: set[int], divergence_filter: DivergenceFilter) -> None:
        self.bench = bench
        self._comparer = Comparer(bench)
        self._invariants = Invariants(bench)
        self._behaviours = Behaviours(bench.tokens)
        self._screen, self._thresholds = RepetitionScreen(bench), ThresholdSearch(bench)
        self._seen, self._filter = seen, divergence_filter
        self._random = random.Random(0)
        self._diverged: set[str] = set()
        self._real: dict[int, str] = {}
        """While real input is compared, where it came from, by the identity of each of its calls."""
        self.begin("", 0.0)

    def begin(self, name: str, seconds: float, *, thorough: bool = False, private: bool = False) -> None:
        self._name, self._thorough, self._private = name, thorough, private
        self._deadline = time.monotonic() + seconds
        self._result = Searched()
        self._avoid = {}
        for spec, host in self.bench.hosts().items():
            known = self._filter.known(self.bench, spec)
            if avoided := known.avoidance():
                self._avoid[spec] = avoided
            # A known cache bug is recognised by an earlier call, so restart a host whose journal has dropped calls.
            if known.has_history and host.forks and not host.journal.is_complete:
                host.restart()

    def finish(self) -> Searched:
        comparer, result = self._comparer, self._result
        result.cases, result.tallies, result.policies = comparer.cases, comparer.tallies, comparer.policies
        result.incomplete, result.away = comparer.incomplete, comparer.away
        result.not_compared += comparer.not_compared
        comparer.reset_counts()
        result.invariants += self._invariants.counts
        self._invariants.counts.clear()
        return result

    def compare_imported(self, cases: Sequence[Case], *, private: bool) -> None:
        """Backends without `chat` encode the prompts that the reference renders of the conversations."""
        rendered = as_encode_cases(self.bench, cases)
        for spec in rendered.backends:
            self._result.not_compared.update({(spec, why): n for why, n in rendered.not_rendered.items()})
        limit, cases = self.bench.lineup.max_size, [*cases, *rendered.cases]
        fitting = [case for case in cases if fits(case, limit)]
        for spec in self.bench.candidates if len(fitting) < len(cases) else ():
            self._result.not_compared[spec, TOO_LARGE.message] += len(cases) - len(fitting)
        self._compare_real(fitting, IMPORTS, private)

    def compare_everyday(self, index: int) -> None:
        bench = self.bench
        cases = everyday_cases(index, bench, self._encoder())
        self._compare_real([case for case in cases if fits(case, bench.lineup.max_size)], EVERYDAY, False)

    def _compare_real(self, cases: Sequence[Case], found_by: str, private: bool) -> None:
        """Compares input that people really send. A finding that it sets off is ordinary."""
        self._real = {id(call): found_by for case in cases for call in case}
        try:
            self.compare(cases, private=private)
        finally:
            self._real = {}

    def compare(self, cases: Sequence[Case], *, private: bool = False) -> None:
        for compared in self._compare(cases, private):
            ends = None if len(compared.calls) == len(compared.cases) else _last_calls(compared.cases)
            for _ in range(1 + len(compared.cases) // BEHAVIOUR_SAMPLE):
                i = self._random.randrange(len(compared.cases))
                end = ends[i] if ends else i
                if end < len(compared.expected) and case_size(compared.cases[i]) <= MAX_ENTRY_SIZE:
                    behaviours = self._behaviours.of(compared.cases[i], compared.expected[end])
                    self._keep_if_new(compared.cases[i], behaviours, private)

    def diverging(self, cases: Sequence[Case]) -> set[str]:
        """Compare the cases, and name the backends that diverged on any of them."""
        self._diverged.clear()
        self.compare(cases)
        return set(self._diverged)

    def observe(self, case: Case) -> Sequence[int]:
        self._diverged.clear()
        compared = self._compare([case], False)
        expected = compared[0].expected if compared else ()
        behaviours = self._behaviours.of(case, expected[-1] if expected else None, bool(self._diverged))
        if case_size(case) <= MAX_ENTRY_SIZE:
            self._keep_if_new(case, behaviours, False)
        return list(behaviours)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        outcomes = self._encoder().run([Call("encode", text) for text in texts])
        return [unpack(outcome) if isinstance(outcome, bytes) else [] for outcome in outcomes]

    def _encoder(self) -> Host:
        hosts = self.bench.references.values()
        return min(hosts, key=lambda host: (host.backend.slow_calls, host.backend.pipeline))

    def irregular(self, op: str, texts: Sequence[Sequence[Part]]) -> Sequence[int]:
        return self._screen.irregular(op, texts)

    def thresholds(self) -> Sequence[int]:
        self._thresholds.go_on(_MEASURING_SECONDS)
        if self.bench.tokenizer.mutation is None:
            self._result.thresholds = tuple(self._thresholds.found)
        return [threshold.size for threshold in self._thresholds.found]

    def keep(self, case: Case) -> None:
        if case_size(case) <= MAX_ENTRY_SIZE:
            self._result.entries.append(Entry(case, frozenset(), self._private, "coverage"))

    def count_growth_check(self) -> None:
        timed = (spec for spec, host in self.bench.hosts().items() if host.backend.has_cpu_time)
        self._result.invariants.update((spec, "growth") for spec in timed)

    def count_edges(self, edges: int) -> None:
        self._result.edges = edges

    def retire_family(self) -> None:
        self._result.is_exhausted = True

    def expired(self) -> bool:
        if time.monotonic() < self._deadline:
            return False
        self._comparer.incomplete.update(self.bench.candidates)
        return True

    def report(self, mismatches: Sequence[Mismatch], private: bool = False) -> None:
        self._diverged.update(mismatch.backend for mismatch in mismatches)
        # A batch of real input may bring a server's late answers to the batch before it, and broken invariants.
        for found_by, alike in groupby(mismatches, lambda each: self._real.get(id(each.case[-1]))):
            name = found_by or (self._name if self._name != EVERYDAY else _BESIDE_EVERYDAY)
            self._filter.add(self.bench, list(alike), name, private or self._private)

    def _compare(self, cases: Sequence[Case], private: bool) -> list[Compared]:
        if (limit := self.bench.lineup.max_size) is not None:
            cases = cut_to_fit(cases, limit)
        avoid = self._avoid if self._random.randrange(REVISIT_EVERY) and not self._thorough else {}
        # A server's late answer to private text would be taken for an answer to the next, public batch.
        waits = private or self._private or bool(self._real)
        compared = self._comparer.compare(cases, avoid, thorough=self._thorough, waits=waits)
        mismatches, self._comparer.mismatches = self._comparer.mismatches, []
        mismatches += self._invariants.broken(compared)
        if mismatches:
            self._comparer.incomplete.update(mismatch.backend for mismatch in mismatches)
            self.report(mismatches, private)
        return compared

    def _keep_if_new(self, case: Case, behaviours: set[int], private: bool) -> None:
        # In the corpus, each case on a changed tokenizer would cost a copy of its own.
        if case[-1].operation.changed_by:
            return
        if not behaviours <= self._seen and self.bench.tokenizer.mutation is None:
            self._seen |= behaviours
            self._result.entries.append(Entry(case, frozenset(behaviours), private or self._private))


def _last_calls(cases: Sequence[Case]) -> list[int]:
    return [end - 1 for end in accumulate(map(len, cases))]
