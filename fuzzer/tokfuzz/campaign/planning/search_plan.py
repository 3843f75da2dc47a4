"""Makes the next unit of search: stored cases, a part of a sweep, or a round of an input family."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence

from tokfuzz.campaign.planning.progress import ImportProgress, SweepProgress
from tokfuzz.campaign.planning.scheduler import Scheduler
from tokfuzz.campaign.settings import Settings
from tokfuzz.campaign.units import EVERYDAY, SEEDS, VARIANTS, InputSource, Ready, Search, Searched
from tokfuzz.engines.seeds import load_seeds
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import case_size
from tokfuzz.store.campaigns import SweepPosition
from tokfuzz.store.corpus import Entry
from tokfuzz.triage.reach.traffic import ROUNDS as EVERYDAY_ROUNDS

UNIT_SECONDS = 0.6
"""A unit of search is cut short after this long. Only slow backends take that long."""
SWEEP_UNIT_SECONDS = 10.0
"""Sweeps get longer, since after one unit that is cut short we cannot say that the whole sweep agrees."""
_FIRST_FAMILIES = (
    *("short", "decode", "runs", "stream", "segments", "chat", "inputs", "words", "whitespace", "markers"),
    *("controls", "classes", "names", "batch", "id_lookups", "token_lookups", "decode_batch"),
    *("message_places", "long_runs"),
)
"""These families are searched first, in this order, so that even a short campaign reaches every operation and each
main kind of text. A backend that is slow on long text may otherwise use up the time before their turn."""
_RENAMED_FAMILIES = {"boundaries": "thresholds", "chunks": "mixed_cuts", "huge": "limits", "slides": "cuts"}
_RETRIES = 3
_SEEDS_SHARE = 0.5
_SEEDS_PER_UNIT, _SEED_BYTES_PER_UNIT = 500, 1 << 18


class SearchPlan:
    def __init__(
        self,
        ready: Ready,
        settings: Settings,
        stored: Mapping[str, SweepPosition],
        corpus: Sequence[Entry],
        repeat: bool,
    ) -> None:
        """With `repeat`, sweeps that an earlier run has finished start again."""
        sources = _chosen(ready.sources, settings.families)
        sweeps = {s.family: ready.sweeps[s.family] for s in sources if s.is_sweep}
        self.sweeps = SweepProgress(sweeps, stored, repeat=repeat)
        self._backends = [backend.spec for backend in ready.backends]
        self._losses: Counter[tuple[InputSource, int]] = Counter()
        self._only_sweeps = all(source.is_sweep for source in sources)
        if self._only_sweeps and self.sweeps.all_done():
            self.sweeps = SweepProgress(sweeps, {})
        imported = [] if settings.families else [entry for entry in corpus if entry.origin == "import"]
        self.imports = ImportProgress(imported, stored)
        others = (entry for entry in corpus if entry.origin != "import")
        waiting = list(self.imports.waiting())
        seeds = [*(Entry(case) for case in load_seeds()), *waiting, *others]
        self._seeds = deque(() if settings.families else seeds)
        first = [source for family in _FIRST_FAMILIES for source in sources if source.family == family]
        self._scheduler = Scheduler(
            sources | ({SEEDS: _SEEDS_SHARE} if self._seeds else {}), first=[SEEDS] * bool(waiting) + first
        )
        self._scheduler.delay({} if settings.families else ready.delays)
        self._everyday_first = settings.fail_on == "ordinary" and EVERYDAY in sources
        self._everyday = deque(range(EVERYDAY_ROUNDS))
        self._everyday_unfinished = set(self._everyday)
        self._mutates = settings.mutate_tokenizer
        self._is_narrowed = bool(settings.families) or self._only_sweeps
        self._unreached = {s for s in sources if not (s.is_sweep and self.sweeps.is_done(s.family))}
        self._turns: dict[tuple[InputSource, int], int] = {}

    @property
    def encode_is_due(self) -> bool:
        """False if the user chose the input families and each has had its turn, since they may hold no `encode`."""
        return not self._is_narrowed or bool(self._unreached)

    @property
    def everyday_is_due(self) -> bool:
        """Whether the gate rests on everyday input that has not been handed out yet. The search must then go on."""
        return self._everyday_first and bool(self._everyday)

    @property
    def everyday_is_missing(self) -> bool:
        """Whether the gate rests on everyday input that was never handed out, or whose worker was lost."""
        return self._everyday_first and bool(self._everyday_unfinished)

    def is_exhausted(self) -> bool:
        return self._only_sweeps and self.sweeps.all_done() and not self._seeds

    def take(self, seconds_left: float) -> Search | None:
        if leftover := self.sweeps.leftover():
            return Search(InputSource("sweep", leftover[0]), leftover[1], SWEEP_UNIT_SECONDS)
        if self.everyday_is_due:
            return Search(EVERYDAY, self._everyday.popleft(), UNIT_SECONDS)
        while self._scheduler:
            source, turn = self._scheduler.take()
            if source == SEEDS:
                if self._seeds:
                    return Search(source, turn, UNIT_SECONDS, self._next_seeds())
            elif source == EVERYDAY:
                if self._everyday:
                    return Search(source, self._everyday.popleft(), UNIT_SECONDS)
            elif not source.is_sweep:
                if source == VARIANTS and not self._mutates:
                    # There is only one variant to try: the tokenizer with the padding that its file asks for.
                    self._scheduler.retire(source)
                return Search(source, turn, min(UNIT_SECONDS, seconds_left))
            elif (index := self.sweeps.take(source.family)) is not None:
                self._turns[source, index] = turn
                return Search(source, index, SWEEP_UNIT_SECONDS)
            self._scheduler.retire(source)
        return None

    def done(self, unit: Search, result: Searched, seconds: float, novelty: int) -> None:
        self._record_time(unit, seconds - result.loading_seconds, novelty)
        if result.is_exhausted:
            self._scheduler.retire(unit.source)
        self._unreached.discard(unit.source)
        self.imports.done(unit.entries)
        if unit.source == EVERYDAY:
            self._everyday_unfinished.discard(unit.index)
        if unit.source.is_sweep:
            self.sweeps.done(unit.source.family, unit.index, result.incomplete)

    def lost(self, unit: Search, seconds: float) -> None:
        self._record_time(unit, seconds, 0)
        key = (unit.source, unit.index if unit.source.is_sweep else 0)
        self._losses[key] += 1
        again = self._losses[key] <= _RETRIES
        self._seeds.extend(unit.entries if again else ())
        self._everyday.extend([unit.index] * (again and unit.source == EVERYDAY))
        if unit.source.is_sweep and again:
            self.sweeps.give_back(unit.source.family, unit.index)
        elif unit.source.is_sweep:
            self.sweeps.done(unit.source.family, unit.index, self._backends)

    def _record_time(self, unit: Search, seconds: float, novelty: int) -> None:
        turn = self._turns.pop((unit.source, unit.index), -1) if unit.source.is_sweep else unit.index
        self._scheduler.record(unit.source, turn, seconds, novelty)

    def _next_seeds(self) -> tuple[Entry, ...]:
        entries: list[Entry] = []
        size = 0
        while self._seeds and len(entries) < _SEEDS_PER_UNIT and size < _SEED_BYTES_PER_UNIT:
            entries.append(self._seeds.popleft())
            size += case_size(entries[-1].case)
        return tuple(entries)


def _chosen(sources: dict[InputSource, float], families: Sequence[str]) -> dict[InputSource, float]:
    families = [_RENAMED_FAMILIES.get(family, family) for family in families]
    offered = sorted({source.family for source in sources})
    for family in families:
        if family not in offered:
            raise TokfuzzError(f"this campaign has no family {family!r}; it has {', '.join(offered)}")
    return {source: share for source, share in sources.items() if not families or source.family in families}
