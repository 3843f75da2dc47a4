"""Compares the cases that engines generate, passes divergences on, and picks cases for the corpus."""

import random
import time
from collections.abc import Sequence
from itertools import accumulate

from tokfuzz.campaign.units import Searched
from tokfuzz.campaign.worker.divergence_filter import DivergenceFilter
from tokfuzz.compare.batch import Compared, Comparer, Mismatch
from tokfuzz.compare.behaviours import Behaviours
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.invariants import broken_invariants
from tokfuzz.compare.rendered_prompts import as_encode_cases
from tokfuzz.model.case import Call, Case, case_size
from tokfuzz.model.results import unpack
from tokfuzz.store.corpus import Entry

MAX_ENTRY_SIZE = 1 << 14
REVISIT_EVERY = 8
"""Cases that set off a known crash or hang are left out, except in one batch in this many: they may hide a bug."""
INVARIANTS_EVERY = 8
BEHAVIOUR_SAMPLE = 256
"""Behaviours are computed for only one case in this many, since computing them takes as long as several calls."""


class Searcher:
    """The `Probe` that engines call. Each unit of work starts with `begin` and ends with `finish`."""

    def __init__(self, bench: Bench, seen: set[int], divergence_filter: DivergenceFilter) -> None:
        self.bench = bench
        self._comparer = Comparer(bench)
        self._behaviours = Behaviours(bench.tokens)
        self._seen, self._filter = seen, divergence_filter
        self._random = random.Random(0)
        self._batches = self._mismatches = 0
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
        return result

    def compare_imported(self, cases: Sequence[Case], *, private: bool) -> None:
        """Backends without `chat` encode the prompts that the reference renders of the conversations."""
        rendered = as_encode_cases(self.bench, cases)
        for spec in rendered.backends:
            self._result.not_compared.update({(spec, why): n for why, n in rendered.not_rendered.items()})
        self.compare([*cases, *rendered.cases], private=private)

    def compare(self, cases: Sequence[Case], *, private: bool = False) -> None:
        for compared in self._compare(cases, private):
            ends = None if len(compared.calls) == len(compared.cases) else _last_calls(compared.cases)
            for _ in range(1 + len(compared.cases) // BEHAVIOUR_SAMPLE):
                i = self._random.randrange(len(compared.cases))
                end = ends[i] if ends else i
                if end < len(compared.expected) and case_size(compared.cases[i]) <= MAX_ENTRY_SIZE:
                    behaviours = self._behaviours.of(compared.cases[i], compared.expected[end])
                    self._keep_if_new(compared.cases[i], behaviours, private)

    def observe(self, case: Case) -> Sequence[int]:
        before = self._mismatches
        compared = self._compare([case], False)
        expected = compared[0].expected if compared else ()
        differs = self._mismatches > before
        behaviours = self._behaviours.of(case, expected[-1] if expected else None, differs)
        if case_size(case) <= MAX_ENTRY_SIZE:
            self._keep_if_new(case, behaviours, False)
        return list(behaviours)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        hosts = self.bench.references.values()
        reference = min(hosts, key=lambda host: (host.backend.slow_calls, host.backend.pipeline))
        outcomes = reference.run([Call("encode", text) for text in texts])
        return [unpack(outcome) if isinstance(outcome, bytes) else [] for outcome in outcomes]

    def keep(self, case: Case) -> None:
        if case_size(case) <= MAX_ENTRY_SIZE:
            self._result.entries.append(Entry(case, frozenset(), self._private, "coverage"))

    def count_edges(self, edges: int) -> None:
        self._result.edges = edges

    def expired(self) -> bool:
        if time.monotonic() < self._deadline:
            return False
        self._comparer.incomplete.update(self.bench.candidates)
        return True

    def report(self, mismatches: Sequence[Mismatch], private: bool = False) -> None:
        self._mismatches += len(mismatches)
        self._filter.add(self.bench, mismatches, self._name, private or self._private)

    def _compare(self, cases: Sequence[Case], private: bool) -> list[Compared]:
        self._batches += 1
        avoid = self._avoid if self._random.randrange(REVISIT_EVERY) and not self._thorough else {}
        # A server's late answer to private text would be taken for an answer to the next, public batch.
        waits = private or self._private
        compared = self._comparer.compare(cases, avoid, thorough=self._thorough, waits=waits)
        mismatches, self._comparer.mismatches = self._comparer.mismatches, []
        if self._batches % INVARIANTS_EVERY == 0:
            mismatches += [broken for share in compared for broken in broken_invariants(self.bench, share)]
        if mismatches:
            self.report(mismatches, private)
        return compared

    def _keep_if_new(self, case: Case, behaviours: set[int], private: bool) -> None:
        if not behaviours <= self._seen and self.bench.tokenizer.mutation is None:
            self._seen |= behaviours
            self._result.entries.append(Entry(case, frozenset(behaviours), private or self._private))


def _last_calls(cases: Sequence[Case]) -> list[int]:
    return [end - 1 for end in accumulate(map(len, cases))]
