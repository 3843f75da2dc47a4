"""Drives one audit: hands out the records, has the changes triaged as they come, and writes the report."""

import math
import re
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable
from dataclasses import replace

from tokfuzz.campaign import units
from tokfuzz.campaign.pools.base import Pool
from tokfuzz.campaign.pools.worker_states import WorkerStates
from tokfuzz.campaign.results.recorder import Recorder
from tokfuzz.errors import TokfuzzError
from tokfuzz.events import AuditProgressed, InternalListener, Notice
from tokfuzz.model.audit import AuditedBackend, AuditReport, Skipped
from tokfuzz.store.audits import RecordLog
from tokfuzz.store.findings import FindingStore
from tokfuzz.triage.triage import Triaged
from tokfuzz.workflows.audit.stretches import Stretches
from tokfuzz.workflows.audit.units import Audit, Audited
from tokfuzz.workflows.readers.left_out import left_out_note

PATIENCE_SECONDS = 20.0
"""A group of changes that has had this much triage without a new finding gets no more, and stays unexplained."""
_MAX_FAILED_UNITS = 25
_SKIP_GROUPS = 20
_TRACEBACK_TAIL = re.compile(r"^(?!Traceback| )([\w.]+).*", re.MULTILINE | re.DOTALL)


class Coordinator:
    def __init__(
        self,
        assignment: units.Assignment,
        pool: Pool,
        stretches: Stretches,
        stores: tuple[FindingStore, RecordLog],
        emit: InternalListener,
        on_progress: Callable[[AuditProgressed], None],
        interrupted: Callable[[], bool],
    ) -> None:
        """Waits until the first worker has loaded the backends."""
        self._tokenizer, self._stretches, self._log = assignment.lineup.tokenizer.ref, stretches, stores[1]
        self._emit, self._on_progress, self._interrupted = emit, on_progress, interrupted
        self._workers = WorkerStates(pool, self._update_since, emit)
        while (ready := self._workers.ready) is None:
            if interrupted():
                raise TokfuzzError("interrupted before any record was compared")
            self._workers.assign(lambda: None)
            list(self._workers.results(0.1))
        self._backends = ready.backends
        for backend in (b for b in ready.backends if b.problem):
            emit(Notice(f"{backend.spec}: {backend.problem}", "warning"))
        self._results = Recorder(assignment, ready.backends, stores[0], emit, resumable=False)
        self._replays = deque(self._results.replays(with_variants=False))
        self._notes = set(ready.notices)
        self._left_out: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._compared: Counter[str] = Counter()
        self._found: set[str] = set()
        """The ids of the findings that triage has made or met in this audit."""
        self._records = self._changes = self._triaged_units = self._failed_units = 0
        self._started, self._began = time.time(), time.monotonic()

    def run(self, files: tuple[str, ...], named_backends: Collection[str]) -> AuditReport:
        findings, shown = self._results.findings, 0.0
        while not (gap := self._reason_to_stop()):
            self._workers.assign_each(self._next_unit)
            self._workers.assign_settling(
                units.Settle(math.inf), (len(findings.changes), self._triaged_units)
            )
            if not self._workers.units() and self._workers.any_ready:
                break
            for unit, result, seconds in self._workers.results(0.1):
                self._take(unit, result, seconds)
            if (elapsed := self._elapsed()) - shown > 0.2:
                shown = elapsed
                self._show_progress()
        findings.save()
        return self._report(files, named_backends, gap)

    def _reason_to_stop(self) -> str:
        if self._interrupted():
            return f"interrupted after {self._records:,} records; any others were not compared"
        if not self._workers.pool.workers() or self._failed_units > _MAX_FAILED_UNITS:
            return f"the workers kept failing after {self._records:,} records; any others were not compared"
        left = [b for b in self._backends if b.operations and b.spec not in self._results.set_aside]
        if {backend.is_reference for backend in left} != {False, True}:
            return f"no backend was left after {self._records:,} records; any others were not compared"
        return ""

    def _next_unit(self, worker: Hashable, is_crowded: bool) -> units.Unit | None:
        under_way = self._workers.units()
        # The stored findings may explain the changes, but they are replayed only once there is a change.
        if self._replays and len(self._results.backlog):
            return self._replays.popleft()
        is_replaying = any(isinstance(unit, units.Replay) for unit in under_way)
        if not is_replaying and (triage := self._results.next_triage(PATIENCE_SECONDS)):
            return triage
        # A worker's memory for unexplained changes is limited, so it waits for the finding that explains them.
        if is_crowded and any(isinstance(unit, units.Triage | units.Replay) for unit in under_way):
            return None
        return self._stretches.take(worker)

    def _update_since(self, findings_sent: int, _: int) -> units.Update:
        results = self._results
        findings = results.findings.changes[findings_sent:]
        return units.Update(findings, (), dict(results.set_aside), results.backlog.full_groups())

    def _take(self, unit: units.Unit, result: units.Result, seconds: float) -> None:
        if isinstance(result, units.Failed):
            self._take_failure(unit, result, seconds)
        elif isinstance(result, units.ReplayDone):
            for replayed in result.results:
                self._results.findings.add_replay(replayed)
        elif isinstance(result, units.Filtered):
            self._results.add_divergences(result, self._elapsed())
            self._explain(result.explained_records)
        elif isinstance(unit, Audit) and isinstance(result, Audited):
            self._stretches.done(unit, seconds)
            self._take_audited(result)
        elif isinstance(unit, units.Triage) and isinstance(result, Triaged):
            self._take_triaged(unit, result, seconds)

    def _take_audited(self, result: Audited) -> None:
        self._records += result.cases
        self._changes += len(result.changes)
        self._compared.update(result.compared)
        self._notes |= result.notes
        for (file, name), count in result.left_out.items():
            self._left_out[file][name] += count
        self._log.add_changes(result.changes)
        self._log.add_skipped(result.skipped)
        self._results.add_compared(result, self._elapsed())
        self._explain(result.divergences.explained_records)

    def _take_triaged(self, unit: units.Triage, triaged: Triaged, seconds: float) -> None:
        self._triaged_units += 1
        # Other bugs that the experiments came upon are in none of the user's records, so they are not followed.
        finding_id = self._results.add_triaged(unit, replace(triaged, strays=()), seconds)
        if finding_id:
            self._found.add(self._results.findings.listed_as(finding_id))
            self._explain([(unit.divergence.backend, unit.divergence.record, finding_id)])

    def _explain(self, explained: list[tuple[str, int, str]]) -> None:
        listed_as = self._results.findings.listed_as
        self._log.explain((spec, position, listed_as(finding)) for spec, position, finding in explained)

    def _take_failure(self, unit: units.Unit, result: units.Failed, seconds: float) -> None:
        self._failed_units += 1
        if result.expected:
            self._emit(Notice(result.message, "warning"))
        elif not result.worker_lost:
            # An exception's message may quote a prompt, so only its type is shown.
            trace = _TRACEBACK_TAIL.sub(r"\1", result.message)
            self._emit(Notice(f"internal error, please report it: {trace}", "warning"))
        if isinstance(unit, units.Triage):
            self._results.retry_triage(unit, seconds, worker_lost=result.worker_lost)
        elif isinstance(unit, Audit) and not self._stretches.retry(unit):
            reason = "a worker failed on the records around it"
            names = [each for piece in unit.pieces for each in piece.names()]
            self._records += len(names)
            self._log.add_skipped((position, Skipped(name, None, reason)) for position, name in names)

    def _elapsed(self) -> float:
        return time.monotonic() - self._began

    def _show_progress(self) -> None:
        share, read = self._stretches.share_read, self._stretches.records_read
        done = share * self._records / read if read else None
        pending = len(self._results.backlog)
        self._on_progress(AuditProgressed(self._elapsed(), self._records, done, self._changes, pending))

    def _report(self, files: tuple[str, ...], named: Collection[str], stopped: str) -> AuditReport:
        backends, gaps = [], [stopped] * bool(stopped)
        for b in self._backends:
            problem = self._results.set_aside.get(b.spec, b.problem)
            is_due = b.operations or b.spec in named or b.has_set_up_fault
            if b.spec in self._results.set_aside:
                gaps.append(f"{b.spec}: {problem}")
            elif not b.is_reference and not self._compared[b.spec] and is_due:
                gaps.append(f"{b.spec}: {problem or 'no record was compared'}")
            if not b.is_reference:
                groups = self._log.change_groups(b.spec)
                backends.append(AuditedBackend(b.spec, b.version, self._compared[b.spec], groups, problem))
        wanted = self._found.union(group.finding or "" for backend in backends for group in backend.groups)
        left_out = (left_out_note(file, names) for file, names in self._left_out.items())
        return AuditReport(
            tokenizer=self._tokenizer,
            files=files,
            records=self._records,
            started=self._started,
            seconds=round(self._elapsed(), 2),
            references={b.spec: b.version for b in self._backends if b.is_reference and b.operations},
            backends=tuple(backends),
            skipped=self._log.skip_groups(_SKIP_GROUPS),
            notes=(*sorted(self._notes), *left_out),
            gaps=tuple(dict.fromkeys(gaps)),
            findings=tuple(f for f in self._results.findings.listed() if f.id in wanted),
        )
