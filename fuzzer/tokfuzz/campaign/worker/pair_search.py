"""Searches for wrong splits on a vocabulary of byte pairs, and tries each one on the model's own vocabulary.

What differs on the pairs is only a lead, and is not counted. It becomes a divergence when it shows on the model's
vocabulary. If it does not, it is latent, and is reported only when variants of the tokenizer were asked for.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from tokfuzz.campaign.units import BYTE_PAIRS, Assignment, Search, Searched
from tokfuzz.campaign.worker.divergence_filter import DivergenceFilter
from tokfuzz.campaign.worker.searcher import Searcher
from tokfuzz.compare.batch import Comparer
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.judge import Judge
from tokfuzz.engines.split_shapes import Shape, Tokens, dense_texts, literals_in, shape_of, smallest
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Call, Case
from tokfuzz.tokenizer.variants.byte_pairs import MUTATION
from tokfuzz_strategies.dice import Dice
from tokfuzz_strategies.vocabulary import Vocabulary

_ALPHABETS_PER_UNIT, _LEADS_PER_UNIT = 80, 3
_SHAPES_KEPT = 64


class PairSearch:
    def __init__(
        self, assignment: Assignment, real: Bench, vocabulary: Vocabulary, divergence_filter: DivergenceFilter
    ) -> None:
        self._assignment, self._real, self._vocabulary = assignment, real, vocabulary
        self._filter = divergence_filter
        self._literals = literals_in(real.tokenizer.pattern or "")
        self._shapes: defaultdict[str, list[Shape]] = defaultdict(list)
        """For each backend, the latest shapes that were tried on the model's vocabulary."""
        self._comparer: Comparer | None = None
        self._has_loaded = False

    @cached_property
    def _tokens(self) -> Tokens:
        return Tokens(self._vocabulary)

    def close(self) -> None:
        if self._comparer is not None:
            self._comparer.bench.close()

    def search(self, unit: Search, searcher: Searcher) -> Searched:
        began = time.monotonic()
        if not self._has_loaded:
            self._has_loaded, self._comparer = True, self._load()
        if self._comparer is None:
            return Searched(is_exhausted=True)
        loading_seconds = time.monotonic() - began
        searcher.begin(BYTE_PAIRS.name, unit.seconds)
        self._search(Dice(f"{self._assignment.seed}/{BYTE_PAIRS.family}/{unit.index}"), searcher)
        return replace(searcher.finish(), loading_seconds=loading_seconds)

    def _load(self) -> Comparer | None:
        """Start the hosts for the pairs. None if the model has no such variant, or no backend reads it."""
        lineup = self._assignment.lineup
        running = tuple(b for b in lineup.backends if b.spec in self._real.candidates and not b.slow_calls)
        if not running:
            return None
        try:
            bench = Bench.of_variant(replace(lineup, backends=running), MUTATION)
        except TokfuzzError:
            return None
        bench.ready().follow(self._real)
        for spec in list(bench.candidates):
            # A backend that ignores the files it is given would differ on everything.
            if Judge(bench, spec, "reference").verdict((Call("encode", "Hello world"),)).result != "agreed":
                bench.set_aside(spec, "it does not read the pairs")
        if bench.candidates:
            return Comparer(bench)
        bench.close()
        return None

    def _search(self, dice: Dice, searcher: Searcher) -> None:
        rounds = (dense_texts(dice, self._vocabulary, self._literals) for _ in range(_ALPHABETS_PER_UNIT))
        texts = [text for texts in rounds for text in texts]
        leads: defaultdict[str, list[str]] = defaultdict(list)
        for spec, text in self._differing(texts):
            leads[spec].append(text)
        searcher.compare(_cases(texts))
        specs = sorted(leads.keys() & self._real.candidates.keys())
        for spec in dice.picks(specs, _LEADS_PER_UNIT) if specs else ():
            if searcher.expired():
                break
            self._carry_back(spec, leads[spec], dice, searcher)

    def _carry_back(self, spec: str, leads: list[str], dice: Dice, searcher: Searcher) -> None:
        """Follow one lead, if possible one that has none of the shapes that were tried before."""
        shapes, differs = self._shapes[spec], partial(self._differs, spec)
        fresh = (text for text in sorted(leads, key=len) if not any(shape.search(text) for shape in shapes))
        shape = shape_of(smallest(next(fresh, dice.pick(leads)), differs), differs, dice)
        shapes[:] = [shape, *shapes[:_SHAPES_KEPT]]
        shows = spec in searcher.diverging(_cases(self._tokens.fitted_into(shape, dice)))
        if self._assignment.mutate_tokenizer and not shows:
            self._report_as_latent(spec, shape, searcher)

    def _report_as_latent(self, spec: str, shape: Shape, searcher: Searcher) -> None:
        assert self._comparer is not None
        self._comparer.compare(_cases([shape.text]), {}, thorough=True)
        mismatches, self._comparer.mismatches = self._comparer.mismatches, []
        own = [mismatch for mismatch in mismatches if mismatch.backend == spec]
        self._filter.add(self._comparer.bench, own, BYTE_PAIRS.name, private=False)

    def _differs(self, spec: str, texts: Sequence[str]) -> list[bool]:
        differing = {text for backend, text in self._differing(texts) if backend == spec}
        return [text in differing for text in texts]

    def _differing(self, texts: Sequence[str]) -> list[tuple[str, str]]:
        """The backend and the text, wherever the ids differ. Crashes and errors are left to the other families."""
        assert self._comparer is not None
        self._comparer.compare(_cases(texts), {})
        mismatches, self._comparer.mismatches = self._comparer.mismatches, []
        return [(each.backend, each.case[-1].text) for each in mismatches if each.verdict.kind == "ids"]


def _cases(texts: Sequence[str]) -> list[Case]:
    return [(Call("encode", text),) for text in texts]
