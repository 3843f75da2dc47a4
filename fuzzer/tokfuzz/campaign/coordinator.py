"""Runs one campaign: hands out units of work, and is the only writer of what comes back."""

import hashlib
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tokfuzz.backends.registry import needs_naming
from tokfuzz.campaign.accounts import Accounts
from tokfuzz.campaign.backlog import Backlog
from tokfuzz.campaign.gaps import gaps_of
from tokfuzz.campaign.ledger import Ledger
from tokfuzz.campaign.pools.local import Pool
from tokfuzz.campaign.search_plan import SearchPlan
from tokfuzz.campaign.settings import Settings
from tokfuzz.campaign.totals import Totals
from tokfuzz.campaign.units import (
    Assignment,
    Failed,
    News,
    Ready,
    Replay,
    ReplayDone,
    Result,
    Search,
    Searched,
    Settle,
    Sorted,
    Triage,
    Unit,
)
from tokfuzz.campaign.worker_states import Cursor, WorkerStates
from tokfuzz.errors import TokfuzzError
from tokfuzz.events import InternalListener, Notice, Progressed, Started
from tokfuzz.model.case import case_size
from tokfuzz.model.excuses import GONE
from tokfuzz.model.finding import Finding
from tokfuzz.model.report import BackendReport, Report, Sample
from tokfuzz.store.campaigns import CampaignLog
from tokfuzz.store.corpus import MAX_COVERAGE_ENTRIES, Corpus, Entry
from tokfuzz.store.findings import FindingStore
from tokfuzz.triage.triage import MAX_ATTEMPTS, Background, Excused, Explained, Triaged, Unfinished

SETTLING_SECONDS = 28.0
"""For the divergences that are still open when the search ends."""
TRIAGE_SECONDS = 5.0
"""One turn at shrinking."""
TRIAGE_SHARE = 0.3
"""Of all workers' time, for groups of divergences that have stopped giving new findings."""
_FRESH_SECONDS, _OVERTIME_FRUITLESS_SECONDS = 0.3, 2.0
_SAVE_SECONDS = 1.0
_HURRY_SECONDS = 1.0
_INTERRUPT_SECONDS = 3.0
"""An interrupted campaign that could still pass waits this long for its calls, which is enough to see a hang."""
_RECHECK_SIZE = 1 << 15
_MAX_FAULTS = 25
_NO_WORKER_SECONDS = 30.0
"""A cluster that has lost its last worker gets this long to bring another."""
_MAX_NEW_FINDINGS = 60
"""For one backend in one campaign. Beyond that, its divergences stay open."""


class Coordinator:
    def __init__(
        self,
        settings: Settings,
        assignment: Assignment,
        pool: Pool,
        stores: tuple[FindingStore, Corpus],
        listener: InternalListener,
        interrupted: Callable[[], bool],
    ) -> None:
        self._settings, self._assignment, self._emit, self._interrupted = (
            settings,
            assignment,
            listener,
            interrupted,
        )
        self._store, self._corpus = stores
        self._ref = assignment.lineup.tokenizer.ref
        self._crew = WorkerStates(pool, self._news_since, listener)
        self._crew.assign(lambda: None)
        self._ledger = Ledger(self._store, self._ref.digest, assignment.seed, listener)
        self._log = CampaignLog(self._store.database)
        self._totals = Totals()
        self._entries = self._corpus.prune(self._ref.digest)
        self._saved_entries = self._corpus_size = len(self._entries)
        self._coverage_entries = sum(entry.origin == "coverage" for entry in self._entries)
        self._behaviours = set[int]().union(*(entry.behaviours for entry in self._entries))
        self._set_aside: dict[str, str] = {}
        self._replays: deque[Replay] = deque()
        self._faults = 0
        self._accounts = Accounts()
        self._new_findings: Counter[str] = Counter()
        self._delays: Counter[str] = Counter()
        self._unreproduced = self._triaged_units = 0
        self._lost_work: list[str] = []
        self._triage_seconds = 0.0
        self._began = self._saved = self._shown = self._last_staffed = time.monotonic()
        self._last_new = time.time()
        self._ended: float | None = None
        self._stopped_by = ""
        self._ready: Ready
        self._backlog: Backlog
        self._plan: SearchPlan

    def run(self) -> Report:
        self._set_up()
        self._began, self._last_new = time.monotonic(), time.time()
        self._emit(Started(self._report(), self._crew.size, self._settings.time))
        while not (reason := self._reason_to_stop()):
            self._step(self._next_in_search)
        self._stopped_by, self._ended = reason, time.monotonic()
        self._settle(self._ended)
        self._save(finished=True)
        return self._report()

    def _set_up(self) -> None:
        while self._crew.ready is None:
            self._wait_in_set_up(lambda: None)
        self._ready = ready = self._crew.ready
        for backend in ready.backends:
            if backend.problem:
                self._emit(Notice(f"{backend.spec}: {backend.problem}", "warning"))
        for notice in ready.notices:
            self._emit(Notice(notice))
        running = [b for b in ready.backends if b.operations]
        self._ledger.versions = {b.spec: b.version for b in running}
        self._backlog = Backlog(self._store, self._ref.digest, self._ledger.versions)
        self._accounts.seen.update(d.backend for d in self._backlog.inherited.values() if not d.counted)
        lineup = self._assignment.lineup
        key = hashlib.sha256(
            ascii((self._ref.digest, lineup.strict, sorted(map(_identity, running)))).encode()
        ).hexdigest()
        # The version of a file, a checkout or a server does not tell whether its code has changed.
        unversioned = any(needs_naming(backend.spec) for backend in running)
        self._plan = SearchPlan(
            ready, self._settings, self._log.sweeps(key), self._entries, repeat=unversioned
        )
        libraries = {b.spec: b.spec for b in running} | {
            b.spec: b.library
            for b in (*lineup.backends, lineup.reference)
            if b and b.spec in self._ledger.versions
        }
        fixtures = self._ledger.fixtures(libraries)
        self._replays.extend(Replay(tuple(fixtures[i : i + 16])) for i in range(0, len(fixtures), 16))
        while self._replays or self._crew.units():
            self._wait_in_set_up(lambda: self._replays.popleft() if self._replays else None)
        self._log.begin(key, self._report(), self._settings.time)

    def _wait_in_set_up(self, next_unit: Callable[[], Unit | None]) -> None:
        if self._interrupted():
            raise TokfuzzError("interrupted before the search began")
        self._crew.assign(next_unit)
        for unit, result, seconds in self._crew.results(0.1):
            self._take(unit, result, seconds)

    def _reason_to_stop(self) -> str:
        settings = self._settings
        if self._interrupted():
            return "interrupt"
        if self._elapsed() >= settings.time:
            return "time"
        if settings.stop_on_finding and self._ledger.has_new():
            return "finding"
        if settings.stop_when_idle and time.time() - self._last_new > settings.stop_when_idle:
            return "nothing new"
        if not self._crew.size and settings.scheduler is None and not self._crew.expects_workers():
            raise TokfuzzError("no worker is left; what was found so far is stored")
        if self._crew.size:
            self._last_staffed = time.monotonic()
        elif time.monotonic() - self._last_staffed > _NO_WORKER_SECONDS:
            return "no worker left"
        references = {b.spec for b in self._ready.backends if b.operations and b.is_reference}
        if any(specs <= set(self._set_aside) for specs in (set(self._candidates()), references) if specs):
            return "no backend left"
        return "sweeps complete" if self._plan.is_exhausted() else ""

    def _settle(self, ended: float) -> None:
        """Collect what is under way, and explain what is still open, so that the verdict does not flake."""
        if not self._crew.size:
            self._lost_work.append("no worker was left when the search ended")
        while (left := self._settling_seconds() - (time.monotonic() - ended)) > 0:
            if left > _HURRY_SECONDS and not self._interrupted():
                state = (len(self._ledger.news), self._triaged_units)
                self._crew.assign_settling(Settle(_HURRY_SECONDS), state)
            if left > TRIAGE_SECONDS + 3:
                # Once the campaign has failed, more triage only helps if it still gives new findings.
                patience = _OVERTIME_FRUITLESS_SECONDS if self._ledger.has_new() else float("inf")
                self._crew.assign(partial(self._next_triage, patience, last=left < 3 * TRIAGE_SECONDS))
            if not self._crew.units():
                return
            self._step(lambda: None)
        if any(isinstance(unit, Search) for unit in self._crew.units()) and not self._ledger.has_new():
            self._lost_work.append("some calls were still under way at the end")

    def _settling_seconds(self) -> float:
        if self._stopped_by != "finding" and not self._interrupted():
            return SETTLING_SECONDS
        return _HURRY_SECONDS if self._ledger.has_new() or len(self._backlog) else _INTERRUPT_SECONDS

    def _step(self, next_unit: Callable[[], Unit | None]) -> None:
        self._crew.assign(next_unit)
        for unit, result, seconds in self._crew.results(0.05):
            self._take(unit, result, seconds)
        now = time.monotonic()
        if now - self._shown > 0.2:
            self._shown, sample = now, self._sample()
            self._totals.sample(sample)
            self._emit(
                Progressed(
                    now - self._began, sample.cases, self._corpus_size, sample.behaviours, self._totals.edges,
                    sample.findings, len(self._backlog),
                )
            )  # fmt: skip
        if now - self._saved > _SAVE_SECONDS:
            self._save(finished=False)

    def _next_in_search(self) -> Unit | None:
        """Triage never takes more than half of the workers, so that it cannot stall the search."""
        workers, elapsed = self._crew.size, self._elapsed()
        in_triage = sum(isinstance(unit, Triage) for unit in self._crew.units())
        used = self._triage_seconds / (workers * (elapsed + 1))
        has_room = in_triage < max(1, workers // 2) and used < 2 * TRIAGE_SHARE
        if has_room and (unit := self._next_triage(float("inf") if used < TRIAGE_SHARE else _FRESH_SECONDS)):
            return unit
        return self._plan.take(self._settings.time - elapsed)

    def _next_triage(self, fruitless_seconds: float, *, last: bool = False) -> Triage | None:
        flooded = [spec for spec, count in self._new_findings.items() if count >= _MAX_NEW_FINDINGS]
        if (taken := self._backlog.take(fruitless_seconds, flooded)) is None:
            return None
        key, divergence = taken
        background = Background(self._totals.calls(divergence.backend), self._delays[divergence.backend])
        if last:
            return Triage(key, replace(divergence, attempts=MAX_ATTEMPTS), TRIAGE_SECONDS, background)
        # A turn starts its search for a count afresh, so each is longer than the one before.
        return Triage(
            key, divergence, TRIAGE_SECONDS * (1 + min(divergence.attempts, MAX_ATTEMPTS) / 2), background
        )

    def _news_since(self, cursor: Cursor) -> tuple[News, Cursor]:
        findings, entries = self._ledger.news, self._entries
        news = News(
            tuple(findings[cursor[0] :]),
            tuple(entries[cursor[1] :]),
            dict(self._set_aside),
            self._backlog.full_groups(),
        )
        return news, (len(findings), len(entries))

    def _take(self, unit: Unit, result: Result, seconds: float) -> None:
        if isinstance(result, Failed):
            self._failed(unit, result, seconds)
        elif isinstance(result, ReplayDone):
            for replayed in result.results:
                self._ledger.replayed(replayed)
        elif isinstance(unit, Search) and isinstance(result, Searched):
            self._searched(unit, result, seconds)
        elif isinstance(result, Sorted):
            self._sorted(result)
        elif isinstance(unit, Triage) and isinstance(result, Triaged):
            self._triaged(unit, result, seconds)

    def _failed(self, unit: Unit, result: Failed, seconds: float) -> None:
        if not result.worker_lost:
            self._faults += 1
            if self._faults > _MAX_FAULTS:
                raise TokfuzzError(f"too many units of work failed; the last said: {result.message}")
            prefix = "" if result.expected else "internal error, please report it: "
            self._emit(Notice(prefix + result.message, "warning"))
            if not isinstance(unit, Triage):
                self._lost_work.append(f"a unit of work failed: {result.message.strip().splitlines()[-1]}")
        if isinstance(unit, Search):
            self._plan.lost(unit, seconds)
        elif isinstance(unit, Replay) and result.worker_lost:
            self._replays.append(unit)
        elif isinstance(unit, Triage):
            if unit.divergence.attempts < (4 * MAX_ATTEMPTS if result.worker_lost else 2):
                self._backlog.add([replace(unit.divergence, attempts=unit.divergence.attempts + 1)])
            self._backlog.settle(unit.key, seconds, fruitful=False)

    def _searched(self, unit: Search, result: Searched, seconds: float) -> None:
        self._faults = max(0, self._faults - (result.cases > 0 and unit.index % 64 == 0))
        self._totals.add(unit.arm, result)
        self._accounts.add(result)
        self._sorted(result.sorted)
        novelty = sum(map(self._keep, result.entries))
        if novelty:
            self._last_new = time.time()
        self._plan.done(unit, result, seconds, novelty)
        for spec in self._totals.hopeless():
            if spec not in self._set_aside and any(
                f.backend == spec and f.status != "pinned" for f in self._ledger.findings()
            ):
                self._set_aside[spec] = "set aside: it fails on nearly everything"
                self._backlog.drop(spec)
                self._emit(Notice(f"{spec}: {self._set_aside[spec]}", "warning"))
        for spec, reason in self._accounts.lost().items():
            if spec not in self._set_aside:
                self._set_aside[spec] = f"lost: {reason}"
                self._emit(Notice(f"{spec}: {self._set_aside[spec]}", "warning"))

    def _sorted(self, result: Sorted) -> None:
        self._accounts.seen += result.seen
        live = (d for d in result.for_triage if d.backend not in self._set_aside)
        self._backlog.add(replace(divergence, seen_s=self._elapsed()) for divergence in live)
        for finding_id, hits in result.hits.items():
            self._ledger.explained(finding_id, None, hits)
            self._accounts.explained[self._ledger.backend_of(finding_id)] += hits

    def _keep(self, entry: Entry) -> bool:
        if entry.origin == "coverage":
            self._coverage_entries += 1
            if self._coverage_entries > 2 * MAX_COVERAGE_ENTRIES:
                return False
        elif entry.behaviours <= self._behaviours:
            return False
        self._behaviours |= entry.behaviours
        self._entries.append(entry)
        return True

    def _triaged(self, unit: Triage, done: Triaged, seconds: float) -> None:
        self._triage_seconds += seconds
        self._triaged_units += 1
        result, divergence = done.result, unit.divergence
        spec, counts, fruitful = divergence.backend, int(not divergence.counted), False
        if unit.key in self._backlog.inherited and result is None:
            result = Excused(GONE)
        if isinstance(result, Finding):
            fruitful = self._ledger.add(result)
            self._new_findings[spec] += fruitful
            self._last_new = time.time()
            is_cheap = case_size(divergence.case) < _RECHECK_SIZE and result.kind not in ("timeout", "slow")
            if fruitful and is_cheap and counts:
                # Shrinking follows one bug, and the case may hold another.
                self._backlog.add([replace(divergence, counted=True, attempts=0)])
        elif isinstance(result, Explained):
            self._ledger.explained(result.finding_id, result.cause, counts)
        elif isinstance(result, Excused):
            self._accounts.excused[spec] += counts
            self._totals.policies[result.policy] += counts
            self._delays[spec] += divergence.kind == "timeout"
        elif isinstance(result, Unfinished):
            self._backlog.add([result.divergence])
        else:
            self._unreproduced += counts
        self._accounts.explained[spec] += counts * isinstance(result, Finding | Explained)
        self._backlog.add(done.strays if fruitful else ())
        self._backlog.settle(unit.key, seconds, fruitful=fruitful or isinstance(result, Unfinished))

    def _candidates(self) -> list[str]:
        return [b.spec for b in self._ready.backends if b.operations and not b.is_reference]

    def _elapsed(self) -> float:
        return (self._ended or time.monotonic()) - self._began

    def _sample(self) -> Sample:
        return Sample(
            round(self._elapsed(), 2), self._totals.cases, len(self._behaviours), self._ledger.count
        )

    def _save(self, *, finished: bool) -> None:
        self._saved = time.monotonic()
        if finished:
            self._totals.sample(self._sample(), last=True)
        self._ledger.save()
        if unsaved := self._entries[self._saved_entries :]:
            self._corpus_size += self._corpus.add(self._ref.digest, unsaved)
            self._saved_entries = len(self._entries)
        positions = self._plan.sweeps.positions() | self._plan.imports.position()
        self._log.save(self._report(), self._last_new, positions, finished=finished)

    def _report(self) -> Report:
        backends = tuple(
            replace(b, problem=self._set_aside.get(b.spec, b.problem)) for b in self._ready.backends
        )
        backends = self._accounts.with_accounts(self._totals.with_tallies(backends))
        gaps = (*gaps_of(backends, self._settings.backends, self._accounts.away), *self._lost_work[:3])
        return Report(
            tokenizer=self._ref,
            seed=self._assignment.seed,
            cases=self._totals.cases,
            seconds=round(self._elapsed(), 2),
            backends=backends,
            findings=self._ledger.findings(),
            policies=dict(self._totals.policies),
            covered=self._plan.sweeps.sentences([s for s in self._candidates() if s not in self._set_aside]),
            timeline=tuple(self._totals.timeline),
            corpus=self._corpus_size,
            edges=self._totals.edges,
            pending=len(self._backlog),
            stopped_by=self._stopped_by,
            unreproduced=self._unreproduced,
            gaps=gaps if self._stopped_by else (),
            imports_left=self._plan.imports.left,
        )


def _identity(backend: BackendReport) -> str:
    """Names a backend in the key of a set-up. Stored keys hold this very spelling, so it must not change."""
    fields = ("spec", "version", "is_reference", "operations", "problem", "tallies")
    return f"BackendReport({', '.join(f'{name}={getattr(backend, name)!r}' for name in fields)})"
