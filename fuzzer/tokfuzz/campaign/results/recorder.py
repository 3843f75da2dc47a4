"""Turns the results of workers into findings, a backlog for triage, and the counts of a report.

It does not know where the cases came from, so it serves any run that compares cases and triages divergences.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from tokfuzz.campaign.results.accounts import Accounts
from tokfuzz.campaign.results.backlog import Backlog
from tokfuzz.campaign.results.findings import CampaignFindings
from tokfuzz.campaign.results.gaps import gaps_of
from tokfuzz.campaign.results.totals import Totals
from tokfuzz.campaign.units import Assignment, Filtered, Replay, Searched, Triage
from tokfuzz.events import InternalListener, Notice
from tokfuzz.model.case import case_size
from tokfuzz.model.finding import Finding
from tokfuzz.model.report import BackendReport, Report
from tokfuzz.store.findings import FindingStore
from tokfuzz.triage.chance import was_killed
from tokfuzz.triage.triage import MAX_ATTEMPTS, Excused, Explained, Triaged, Unfinished

TRIAGE_SECONDS = 5.0
"""The time that the first attempt at shrinking a divergence may take."""
_MAX_NEW_FINDINGS = 60
"""Once a backend has this many new findings in one campaign, its other divergences stay open."""
_RECHECK_SIZE = 1 << 15
_FIXTURES_PER_UNIT = 16
_KILLED = (
    "its process was killed during a call (from outside, for lack of memory or by itself), "
    "and no replay repeats that; the divergence stays open"
)


class Recorder:
    def __init__(
        self,
        assignment: Assignment,
        backends: Sequence[BackendReport],
        store: FindingStore,
        emit: InternalListener,
        *,
        resumable: bool = True,
    ) -> None:
        """If the run is `resumable`, its backlog is stored, and it takes up what earlier runs have left there."""
        self._tokenizer, self._seed = assignment.lineup.tokenizer.ref, assignment.seed
        self._backends, self._emit = backends, emit
        running = [b for b in backends if b.operations]
        lineup = assignment.lineup
        libraries = {b.spec: b.library for b in (*lineup.backends, lineup.reference) if b}
        self._libraries = {b.spec: libraries.get(b.spec, b.spec) for b in running}
        versions = {b.spec: b.version for b in running}
        self.findings = CampaignFindings(store, self._tokenizer.digest, self._seed, versions, emit)
        self._max_size = lineup.max_size
        self.backlog = Backlog(
            store if resumable else None, self._tokenizer.digest, running, lineup.strict, lineup.max_size
        )
        self.totals = Totals()
        self.set_aside: dict[str, str] = {}
        """The backends that get no more calls, each with the reason."""
        self._accounts = Accounts(self.backlog.uncounted())
        self._new_findings: Counter[str] = Counter()
        self._unreproduced = 0

    def replays(self, *, with_variants: bool = True) -> list[Replay]:
        """The units of work that replay the stored findings and the pins on the running backends."""
        fixtures = [f for f in self.findings.fixtures(self._libraries) if with_variants or not f[0].mutation]
        starts = range(0, len(fixtures), _FIXTURES_PER_UNIT)
        return [Replay(tuple(fixtures[start : start + _FIXTURES_PER_UNIT])) for start in starts]

    def add_compared(self, result: Searched, elapsed: float, *, short_texts: bool = False) -> None:
        self.totals.add(result, short_texts=short_texts)
        self._accounts.add(result)
        self.add_divergences(result.divergences, elapsed)
        for spec in self.totals.nearly_always_wrong():
            if spec not in self.set_aside and self.findings.has_new(spec):
                self._set_aside(spec, "set aside: it fails on nearly everything")
                self.backlog.drop(spec)
        for spec, reason in self._accounts.lost().items():
            if spec not in self.set_aside:
                self._set_aside(spec, f"lost: {reason}")

    def _set_aside(self, spec: str, reason: str) -> None:
        self.set_aside[spec] = reason
        self._emit(Notice(f"{spec}: {reason}", "warning"))

    def add_divergences(self, result: Filtered, elapsed: float) -> None:
        self._accounts.seen += result.seen
        wanted = (d for d in result.for_triage if d.backend not in self.set_aside)
        self.backlog.add(replace(divergence, seen_s=elapsed) for divergence in wanted)
        for finding_id, hits in result.hits.items():
            self._accounts.explained[self.findings.count_hits(finding_id, hits).backend] += hits
        for finding_id, reach in result.reaches.items():
            self.findings.widen_reach(finding_id, reach)

    def next_triage(self, fruitless_seconds: float, *, last: bool = False) -> Triage | None:
        """With `last`, there is no time for a further attempt, so a case is reported as small as it gets."""
        at_limit = [spec for spec, count in self._new_findings.items() if count >= _MAX_NEW_FINDINGS]
        if (taken := self.backlog.take(fruitless_seconds, at_limit)) is None:
            return None
        key, divergence = taken
        # Every attempt starts its search for a run length again, so each gets more time than the one before.
        seconds = TRIAGE_SECONDS * (1 + min(divergence.attempts, MAX_ATTEMPTS) / 2)
        if last:
            divergence, seconds = replace(divergence, attempts=MAX_ATTEMPTS), TRIAGE_SECONDS
        calls = self.totals.calls(divergence.backend)
        return Triage(key, divergence, seconds, calls, key in self.backlog.perhaps_mended)

    def add_triaged(self, unit: Triage, triaged: Triaged, seconds: float) -> str | None:
        """Returns the id of the finding that explains the divergence, if triage has made or met one."""
        result, divergence = triaged.result, unit.divergence
        spec, count, is_new = divergence.backend, int(not divergence.counted), False
        finding_id = None
        if isinstance(result, Finding):
            finding_id, is_new = self.findings.add(result)
            self._new_findings[spec] += is_new
            is_cheap = case_size(divergence.case) < _RECHECK_SIZE and result.kind not in ("timeout", "slow")
            if is_new and is_cheap and count:
                # Shrinking follows one bug. The original case is triaged again, since it may hold another.
                self.backlog.add([replace(divergence, counted=True, attempts=0)])
        elif isinstance(result, Explained):
            finding_id = result.finding_id
            self.findings.count_hits(finding_id, count, result.cause, private=divergence.private)
        elif isinstance(result, Excused):
            self._accounts.excused[spec] += count
            self.totals.policies[result.policy] += count
        elif isinstance(result, Unfinished):
            self.backlog.add([result.divergence])
        else:
            self._unreproduced += count
            if count and was_killed(divergence):
                self._emit(Notice(f"{spec}: {_KILLED}", "warning"))
        for upgraded, reach in triaged.reaches.items():
            self.findings.widen_reach(upgraded, reach)
        self._accounts.explained[spec] += count * isinstance(result, Finding | Explained)
        self.backlog.add(triaged.strays if is_new else ())
        self.backlog.finish(unit.key, seconds, fruitful=is_new or isinstance(result, Unfinished))
        return finding_id

    def retry_triage(self, unit: Triage, seconds: float, *, worker_lost: bool) -> None:
        """Put the divergence of a failed unit back into the backlog. After too many failures it stays open."""
        if unit.divergence.attempts < (4 * MAX_ATTEMPTS if worker_lost else 2):
            self.backlog.add([replace(unit.divergence, attempts=unit.divergence.attempts + 1)])
        self.backlog.finish(unit.key, seconds, fruitful=False)

    def report(self, named_backends: Collection[str], *, encode_is_due: bool) -> Report:
        """The report so far, without the fields that describe the search. `gaps_of` explains the arguments."""
        backends = [replace(b, problem=self.set_aside.get(b.spec, b.problem)) for b in self._backends]
        counted = self._accounts.with_accounts(self.totals.with_tallies(backends))
        return Report(
            tokenizer=self._tokenizer,
            seed=self._seed,
            cases=self.totals.cases,
            backends=counted,
            findings=self.findings.listed(),
            policies=dict(self.totals.policies),
            timeline=tuple(self.totals.timeline),
            edges=self.totals.edges,
            thresholds=tuple(sorted(self.totals.thresholds)),
            pending=len(self.backlog),
            unreproduced=self._unreproduced,
            max_size=self._max_size,
            gaps=tuple(gaps_of(counted, named_backends, self._accounts.away, encode_is_due=encode_is_due)),
        )
