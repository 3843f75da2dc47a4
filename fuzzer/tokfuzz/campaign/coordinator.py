"""Drives one campaign: replays the stored findings, searches until it is time to stop, and settles what is open.

The coordinator decides which unit of work each worker does next. `results.recorder` records what comes back.
"""

import hashlib
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tokfuzz.backends.registry import needs_naming
from tokfuzz.campaign import units
from tokfuzz.campaign.planning.search_plan import SearchPlan
from tokfuzz.campaign.pools.base import Pool
from tokfuzz.campaign.pools.worker_states import WorkerStates
from tokfuzz.campaign.results.corpus import CampaignCorpus
from tokfuzz.campaign.results.recorder import TRIAGE_SECONDS, Recorder
from tokfuzz.campaign.settings import Settings
from tokfuzz.errors import TokfuzzError
from tokfuzz.events import InternalListener, Notice, Progressed, Started
from tokfuzz.model.finding import Finding
from tokfuzz.model.report import BackendReport, Report, Sample
from tokfuzz.store.campaigns import CampaignLog
from tokfuzz.store.corpus import Corpus
from tokfuzz.store.findings import FindingStore
from tokfuzz.triage.triage import Triaged

SETTLING_SECONDS = 28.0
"""How long a campaign may go on after its search, to explain the divergences that are still open."""
TRIAGE_SHARE = 0.3
"""Once triage has used this share of the workers' time, it takes only groups that still give new findings."""
_PATIENCE_SECONDS, _SETTLING_PATIENCE_SECONDS = 0.3, 2.0
"""When time is short, a group of divergences is passed over after this much triage without a new finding."""
_SAVE_SECONDS = _HURRY_SECONDS = 1.0
_INTERRUPT_SECONDS = 3.0
"""An interrupted campaign that could still pass waits this long for its calls, which is enough to see a hang."""
_MAX_FAILED_UNITS = 25
_NO_WORKER_SECONDS = 30.0
"""A campaign whose cluster has lost its last worker waits this long for another to join."""
_OPERATIONS_IN_KEYS = frozenset({
    "encode", "encode_ordinary", "encode_offsets", "encode_segments", "encode_batch", "encode_threads",
    "decode", "decode_stream", "chat",
})  # fmt: skip
"""Newer operations stay out of a set-up's key, so that a campaign resumes after tokfuzz is upgraded."""


class Coordinator:
    def __init__(
        self,
        settings: Settings,
        assignment: units.Assignment,
        pool: Pool,
        stores: tuple[FindingStore, Corpus],
        emit: InternalListener,
        interrupted: Callable[[], bool],
    ) -> None:
        """Waits until the first worker has loaded the backends, since everything else depends on its answer."""
        self._settings, self._lineup = settings, assignment.lineup
        self._emit, self._interrupted = emit, interrupted
        self._failed_units = self._triaged_units = 0
        self._triage_seconds = 0.0
        self._lost_work: list[str] = []
        self._replays: deque[units.Replay] = deque()
        self._began = self._saved = self._shown = self._last_had_worker = time.monotonic()
        self._last_new = time.time()
        self._ended: float | None = None
        self._stopped_by = ""
        self._workers = WorkerStates(pool, self._update_since, emit)
        self._workers.assign(lambda: None)  # The workers load their backends while the corpus is read.
        digest = self._lineup.tokenizer.ref.digest
        self._corpus = CampaignCorpus(stores[1], digest)
        while (ready := self._workers.ready) is None:
            self._step_in_set_up()
        self._running = [backend for backend in ready.backends if backend.operations]
        for backend in (b for b in ready.backends if b.problem):
            emit(Notice(f"{backend.spec}: {backend.problem}", "warning"))
        for message in ready.notices:
            emit(Notice(message))
        self._results = Recorder(assignment, ready.backends, stores[0], emit)
        self._log = CampaignLog(stores[0].database)
        set_up = ascii((digest, self._lineup.strict, sorted(map(_identity, self._running))))
        if self._lineup.max_size is not None:
            set_up += f" within {self._lineup.max_size}"  # A sweep covers other inputs under each limit.
        self._key = hashlib.sha256(set_up.encode()).hexdigest()
        # The version of a file, a checkout or a server does not tell whether its code has changed.
        repeat = any(needs_naming(backend.spec) for backend in self._running)
        self._plan = SearchPlan(ready, settings, self._log.sweeps(self._key), self._corpus.entries, repeat)

    def run(self) -> Report:
        self._replay_stored_findings()
        self._log.begin(self._key, self._report(), self._settings.time)
        self._began, self._last_new = time.monotonic(), time.time()
        self._emit(Started(self._report(), self._workers.size, self._settings.time))
        while not (reason := self._reason_to_stop()):
            self._step(self._next_in_search)
        self._stopped_by, self._ended = reason, time.monotonic()
        self._settle(self._ended)
        if self._results.backlog.has_rechecks() and not self._has_failed():
            self._lost_work.append("some cases that may hold a second bug still wait for triage")
        if self._plan.everyday_is_missing:
            self._lost_work.insert(0, "the search ended before everyday input was tried")
        self._results.totals.sample(self._sample(), last=True)
        self._save(finished=True)
        return self._report()

    def _replay_stored_findings(self) -> None:
        self._replays.extend(self._results.replays())
        while self._replays or self._workers.units():
            self._step_in_set_up()

    def _step_in_set_up(self) -> None:
        if self._interrupted():
            raise TokfuzzError("interrupted before the search began")
        self._workers.assign(lambda: self._replays.popleft() if self._replays else None)
        for unit, result, seconds in self._workers.results(0.1):
            self._take(unit, result, seconds)

    def _reason_to_stop(self) -> str:
        settings = self._settings
        if self._interrupted():
            return "interrupt"
        if self._elapsed() >= settings.time and not (self._plan.everyday_is_due and self._workers.size):
            return "time"
        if settings.stop_on_finding and self._has_failed():
            return "finding"
        is_idle = settings.stop_when_idle and time.time() - self._last_new > settings.stop_when_idle
        if is_idle and not self._plan.everyday_is_due:
            return "nothing new"
        if self._workers.size:
            self._last_had_worker = time.monotonic()
        elif settings.scheduler is None and not self._workers.pool.workers():
            raise TokfuzzError("no worker is left; what was found so far is stored")
        elif time.monotonic() - self._last_had_worker > _NO_WORKER_SECONDS:
            return "no worker left"
        if {b.is_reference for b in self._backends_left()} != {b.is_reference for b in self._running}:
            return "no backend left"
        return "sweeps complete" if self._plan.is_exhausted() else ""

    def _settle(self, ended: float) -> None:
        """Wait for the units under way and triage what is still open, so that timing does not decide the verdict."""
        findings = self._results.findings
        if not self._workers.size:
            self._lost_work.append("no worker was left when the search ended")
        while (left := self._settling_seconds() - (time.monotonic() - ended)) > 0:
            if left > _HURRY_SECONDS and not self._interrupted():
                state = (len(findings.changes), self._triaged_units)
                self._workers.assign_settling(units.Settle(_HURRY_SECONDS), state)
            if left > TRIAGE_SECONDS + 3:
                # Once the campaign has failed, more triage only helps if it still gives new findings.
                patience = _SETTLING_PATIENCE_SECONDS if self._has_failed() else math.inf
                # An attempt may take twice `TRIAGE_SECONDS`, and must leave time to start the last one.
                is_last = left < 4 * TRIAGE_SECONDS
                self._workers.assign(partial(self._results.next_triage, patience, last=is_last))
            if not self._workers.units():
                return
            self._step(lambda: None)
        if any(isinstance(unit, units.Search) for unit in self._workers.units()) and not self._has_failed():
            self._lost_work.append("some calls were still under way at the end")

    def _settling_seconds(self) -> float:
        if self._stopped_by != "finding" and not self._interrupted():
            return SETTLING_SECONDS
        cannot_pass = self._has_failed() or len(self._results.backlog)
        return _HURRY_SECONDS if cannot_pass else _INTERRUPT_SECONDS

    def _has_failed(self) -> bool:
        candidates = [backend.spec for backend in self._lineup.backends]
        return self._results.findings.any_fails(self._settings.fail_on, candidates)

    def _step(self, next_unit: Callable[[], units.Unit | None]) -> None:
        self._workers.assign(next_unit)
        for unit, result, seconds in self._workers.results(0.05):
            self._take(unit, result, seconds)
        now, totals = time.monotonic(), self._results.totals
        if now - self._shown > 0.2:
            self._shown, sample = now, self._sample()
            totals.sample(sample)
            counts = (sample.cases, self._corpus.stored_size, sample.behaviours, totals.edges)
            self._emit(Progressed(now - self._began, *counts, sample.findings, len(self._results.backlog)))
        if now - self._saved > _SAVE_SECONDS:
            self._save(finished=False)

    def _next_in_search(self) -> units.Unit | None:
        """Triage never takes more than half of the workers, so that it cannot stall the search."""
        workers, elapsed = self._workers.size, self._elapsed()
        in_triage = sum(isinstance(unit, units.Triage) for unit in self._workers.units())
        share = self._triage_seconds / (workers * (elapsed + 1))
        has_room = in_triage < max(1, workers // 2) and share < 2 * TRIAGE_SHARE
        patience = math.inf if share < TRIAGE_SHARE else _PATIENCE_SECONDS
        if has_room and (unit := self._results.next_triage(patience)):
            return unit
        return self._plan.take(self._settings.time - elapsed)

    def _update_since(self, findings_sent: int, entries_sent: int) -> units.Update:
        results, entries = self._results, self._corpus.entries[entries_sent:]
        findings = results.findings.changes[findings_sent:]
        return units.Update(findings, entries, dict(results.set_aside), results.backlog.full_groups())

    def _take(self, unit: units.Unit, result: units.Result, seconds: float) -> None:
        if isinstance(result, units.Failed):
            self._take_failure(unit, result, seconds)
        elif isinstance(result, units.ReplayDone):
            for replayed in result.results:
                self._results.findings.add_replay(replayed)
        elif isinstance(result, units.Filtered):
            self._results.add_divergences(result, self._elapsed())
        elif isinstance(unit, units.Search) and isinstance(result, units.Searched):
            # Good units slowly make up for failed ones, so that rare failures do not end a long campaign.
            if result.cases and unit.index % 64 == 0:
                self._failed_units = max(0, self._failed_units - 1)
            self._results.add_compared(result, self._elapsed(), short_texts=unit.source.family == "short")
            if new_entries := sum(map(self._corpus.add_if_new, result.entries)):
                self._last_new = time.time()
            self._plan.done(unit, result, seconds, new_entries)
        elif isinstance(unit, units.Triage) and isinstance(result, Triaged):
            self._triage_seconds += seconds
            self._triaged_units += 1
            self._results.add_triaged(unit, result, seconds)
            if isinstance(result.result, Finding):
                self._last_new = time.time()

    def _take_failure(self, unit: units.Unit, result: units.Failed, seconds: float) -> None:
        if not result.worker_lost:
            self._failed_units += 1
            if self._failed_units > _MAX_FAILED_UNITS:
                raise TokfuzzError(f"too many units of work failed; the last said: {result.message}")
            prefix = "" if result.expected else "internal error, please report it: "
            self._emit(Notice(prefix + result.message, "warning"))
            if not isinstance(unit, units.Triage):
                self._lost_work.append(f"a unit of work failed: {result.message.strip().splitlines()[-1]}")
        if isinstance(unit, units.Search):
            self._plan.lost(unit, seconds)
        elif isinstance(unit, units.Replay) and result.worker_lost:
            self._replays.append(unit)
        elif isinstance(unit, units.Triage):
            self._results.retry_triage(unit, seconds, worker_lost=result.worker_lost)

    def _backends_left(self) -> list[BackendReport]:
        return [b for b in self._running if b.spec not in self._results.set_aside]

    def _elapsed(self) -> float:
        return (self._ended or time.monotonic()) - self._began

    def _sample(self) -> Sample:
        cases, findings = self._results.totals.cases, len(self._results.findings.listed())
        return Sample(round(self._elapsed(), 2), cases, len(self._corpus.behaviours), findings)

    def _save(self, *, finished: bool) -> None:
        self._saved = time.monotonic()
        self._results.findings.save()
        self._corpus.save()
        positions = self._plan.sweeps.positions() | self._plan.imports.position()
        self._log.save(self._report(), self._last_new, positions, finished=finished)

    def _report(self) -> Report:
        report = self._results.report(self._settings.backends, encode_is_due=self._plan.encode_is_due)
        candidates = [b.spec for b in self._backends_left() if not b.is_reference]
        alone = all(b.alone for b in report.backends if b.spec in candidates and not b.is_reference)
        return replace(
            report,
            seconds=round(self._elapsed(), 2),
            covered=self._plan.sweeps.sentences(candidates, alone=alone),
            corpus=self._corpus.stored_size,
            stopped_by=self._stopped_by,
            gaps=(*report.gaps, *self._lost_work[:3]) if self._stopped_by else (),
            imports_left=self._plan.imports.left,
            fail_on=self._settings.fail_on,
        )


def _identity(backend: BackendReport) -> str:
    """Names a backend in the key of a set-up. Users' databases hold these keys, so the spelling must not change."""
    backend = replace(backend, operations=tuple(op for op in backend.operations if op in _OPERATIONS_IN_KEYS))
    fields = ("spec", "version", "is_reference", "operations", "problem", "tallies")
    return f"BackendReport({', '.join(f'{name}={getattr(backend, name)!r}' for name in fields)})"
