"""Chooses the next unit of search: stored seeds first, then whatever the scheduler says is due."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence

from tokfuzz.campaign.import_progress import ImportProgress
from tokfuzz.campaign.scheduler import Scheduler
from tokfuzz.campaign.settings import Settings
from tokfuzz.campaign.sweep_progress import SweepProgress
from tokfuzz.campaign.units import SEEDS, VARIANTS, Arm, Ready, Search, Searched
from tokfuzz.engines.seeds import load_seeds
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import case_size
from tokfuzz.store.campaigns import SweepPosition
from tokfuzz.store.corpus import Entry

UNIT_SECONDS = 0.6
"""A unit is cut short after this, which only slow backends reach."""
SWEEP_UNIT_SECONDS = 10.0
"""Longer, since a sweep's unit that is cut short spoils its claim."""
_FIRST_FAMILIES = ("short", "decode", "stream", "segments", "chat", "batch")
"""These have their first turn at once, so that even a short campaign reaches every operation."""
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
        *,
        repeat: bool = False,
    ) -> None:
        """With `repeat`, sweeps that an earlier run has finished start again."""
        arms = _chosen(ready.arms, settings.families)
        sweeps = {family: sweep for family, sweep in ready.sweeps.items() if Arm("sweep", family) in arms}
        self.sweeps = SweepProgress(sweeps, stored, repeat=repeat)
        self._backends = [backend.spec for backend in ready.backends]
        self._losses: Counter[tuple[Arm, int]] = Counter()
        self._only_sweeps = all(arm.engine == "sweep" for arm in arms)
        if self._only_sweeps and self.sweeps.all_done():
            self.sweeps = SweepProgress(sweeps, {})
        imported = [] if settings.families else [entry for entry in corpus if entry.origin == "import"]
        self.imports = ImportProgress(imported, stored)
        others = (entry for entry in corpus if entry.origin != "import")
        seeds = [*(Entry(case) for case in load_seeds()), *self.imports.waiting(), *others]
        self._seeds = deque(() if settings.families else seeds)
        self._scheduler = Scheduler(
            arms | ({SEEDS: _SEEDS_SHARE} if self._seeds else {}),
            first=[arm for arm in arms if arm.family in _FIRST_FAMILIES],
        )
        self._mutates = settings.mutate_tokenizer
        self._turns: dict[tuple[Arm, int], int] = {}

    def is_exhausted(self) -> bool:
        return self._only_sweeps and self.sweeps.all_done() and not self._seeds

    def take(self, seconds_left: float) -> Search | None:
        if leftover := self.sweeps.leftover():
            return Search(Arm("sweep", leftover[0]), leftover[1], SWEEP_UNIT_SECONDS)
        while self._scheduler:
            arm, turn = self._scheduler.take()
            if arm == SEEDS:
                if self._seeds:
                    return Search(arm, turn, UNIT_SECONDS, self._next_seeds())
            elif arm.engine != "sweep":
                if (
                    arm == VARIANTS and not self._mutates
                ):  # The only variant has the file's own padding block.
                    self._scheduler.retire(arm)
                return Search(arm, turn, min(UNIT_SECONDS, seconds_left))
            elif (index := self.sweeps.take(arm.family)) is not None:
                self._turns[arm, index] = turn
                return Search(arm, index, SWEEP_UNIT_SECONDS)
            self._scheduler.retire(arm)
        return None

    def done(self, unit: Search, result: Searched, seconds: float, novelty: int) -> None:
        self._settle(unit, seconds, novelty)
        self.imports.done(unit.entries)
        if unit.arm.engine == "sweep":
            self.sweeps.done(unit.arm.family, unit.index, result.incomplete)

    def lost(self, unit: Search, seconds: float) -> None:
        self._settle(unit, seconds, 0)
        key = (unit.arm, unit.index if unit.arm.engine == "sweep" else 0)
        self._losses[key] += 1
        again = self._losses[key] <= _RETRIES
        self._seeds.extend(unit.entries if again else ())
        if unit.arm.engine == "sweep" and again:
            self.sweeps.give_back(unit.arm.family, unit.index)
        elif unit.arm.engine == "sweep":
            self.sweeps.done(unit.arm.family, unit.index, self._backends)

    def _settle(self, unit: Search, seconds: float, novelty: int) -> None:
        turn = self._turns.pop((unit.arm, unit.index), -1) if unit.arm.engine == "sweep" else unit.index
        self._scheduler.settle(unit.arm, turn, seconds, novelty)

    def _next_seeds(self) -> tuple[Entry, ...]:
        entries: list[Entry] = []
        size = 0
        while self._seeds and len(entries) < _SEEDS_PER_UNIT and size < _SEED_BYTES_PER_UNIT:
            entries.append(self._seeds.popleft())
            size += case_size(entries[-1].case)
        return tuple(entries)


def _chosen(arms: dict[Arm, float], families: Sequence[str]) -> dict[Arm, float]:
    offered = sorted({arm.family for arm in arms})
    for family in families:
        if family not in offered:
            raise TokfuzzError(f"this campaign has no family {family!r}; it has {', '.join(offered)}")
    return {arm: share for arm, share in arms.items() if not families or arm.family in families}
