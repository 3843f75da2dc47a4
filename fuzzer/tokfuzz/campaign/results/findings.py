"""Keeps a campaign's findings: stores them, announces them in events, and lists their changes for the workers."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from tokfuzz.events import Found, InternalListener, Notice, Stored
from tokfuzz.model.finding import Cause, Finding, Reach, Status, joined, same_cause, widened
from tokfuzz.model.outcome import outcome_digest
from tokfuzz.model.report import fails
from tokfuzz.store.findings import FindingStore, ranked
from tokfuzz.store.life_cycle import record_replay, unmerged_if_changed
from tokfuzz.store.pins import pin_of, with_pin
from tokfuzz.triage.record import finding_id
from tokfuzz.triage.replay import Replayed

_MAX_TRIGGERS = 64


class CampaignFindings:
    def __init__(
        self, store: FindingStore, digest: str, seed: int, versions: Mapping[str, str], emit: InternalListener
    ) -> None:
        self._store, self._digest, self._seed = store, digest, seed
        self._versions, self._emit = versions, emit
        stored, self._revision = store.changed_since(digest, 0)
        self._stored = {finding.id: finding for finding in stored}
        self._active: dict[str, Finding] = {}
        """The findings that have shown in this campaign, in the search or in a replay."""
        self._hits: Counter[tuple[str, str, str]] = Counter()
        self._pins = list(store.pins)
        """The pins that still hold. A pin is removed once its own case no longer behaves as it was pinned."""
        self.changes: list[Finding] = []
        """A copy of an active finding for each time that it changed, in order. Workers are sent these."""

    def listed(self) -> tuple[Finding, ...]:
        """The active findings, worst first, without those that count for another."""
        listed = {f.id: f for f in self._active.values() if self._counts_for(f) is f}
        for merged in self._active.values():
            if merged.id not in listed and merged.merged_into in listed:
                listed[merged.merged_into] = widened(listed[merged.merged_into], merged.reach.without_text())
        return tuple(ranked(list(listed.values())))

    def listed_as(self, finding_id: str) -> str:
        """The id under which an active finding is listed: its own, or that of the one it was merged into."""
        return self._counts_for(self._active[finding_id]).id

    def has_new(self, backend: str | None = None) -> bool:
        return any(f.status != "pinned" and backend in (None, f.backend) for f in self.listed())

    def any_fails(self, fail_on: str, candidates: Collection[str]) -> bool:
        return any(fails(finding, fail_on, candidates) for finding in self.listed())

    def fixtures(self, libraries: Mapping[str, str]) -> list[tuple[Finding, str]]:
        """The stored findings and the other pins to replay. `libraries` maps each running backend to its library."""
        fixtures = [(f, f.backend) for f in self._stored.values() if f.backend in libraries]
        for pin in self._store.pins:
            for spec, library in libraries.items():
                applies = (pin.tokenizer.digest, pin.library) == (self._digest, library)
                if applies and not any(on == spec and same_cause(pin, f) for f, on in fixtures):
                    fixtures.append((pin, spec))
        return sorted(fixtures, key=lambda fixture: str(fixture[0].mutation))

    def add_replay(self, result: Replayed) -> None:
        finding, stored = result.finding, self._stored.get(result.finding.id)
        diverges = result.result in ("reproduced", "changed")
        pin = pin_of(finding, self._pins)
        if pin and pin.rate < 1 and not diverges:
            # A replay may miss a bug that shows only now and then. Its pin must still accept the bug in the search.
            finding, diverges = replace(finding, backend=result.backend), True
            result = replace(result, finding=finding, result="reproduced", reference=finding.reference)
        elif (
            pin
            and pin.rate == 1
            and diverges
            and outcome_digest(finding.actual) != outcome_digest(pin.actual)
        ):
            self._pins.remove(pin)
            self._emit(Notice(f"{pin.id} is not accepted: its behaviour is not the pinned one", "warning"))
        if stored is None or stored.backend != result.backend:
            if diverges:
                own_id = finding_id(finding)
                self.add(replace(finding, id=own_id, status="new", original=finding.case), replayed=True)
            return
        before = stored.versions.get(stored.backend, "")
        if result.version and result.version != before and stored.status != "fixed":
            found_on = f"{stored.id} was found on {stored.backend} {before}"
            self._emit(Notice(f"{found_on}; on {result.version}: {result.result}"))
        finding = self._stored[stored.id] = record_replay(self._store, stored, result, self._emit)
        if diverges:
            # A replay against another reference is not stored, but what it has shown counts in this campaign.
            finding = unmerged_if_changed(finding, result, self._store.pins)
            finding = self._activate(widened(finding, result.finding.reach))
            if not finding.merged_into:
                self._emit(Found(finding, replayed=True))
        elif result.result == "agrees" and stored.status != "fixed":
            # A notice is shown even with --no-text, and a title may quote the input.
            self._emit(
                Notice(f"{stored.id} no longer reproduces" + f": {stored.title}" * (not stored.private))
            )

    def add(self, finding: Finding, *, replayed: bool = False) -> tuple[str, bool]:
        """Store and announce a finding, or only count a hit if its cause is active already.

        Returns the id under which it is stored, and whether it is new to this campaign.
        """
        known = (*self._active.values(), *self._stored.values())
        old = next((f for f in known if f.backend == finding.backend and same_cause(f, finding)), None)
        if old is None:
            stored = self._store.add(replace(finding, seed=self._seed), self._revision)
        elif old.id in self._active:
            stored = old
        else:
            status: Status = "regressed" if old.status == "fixed" else old.status
            stored = replace(finding, id=old.id, status=status, seed=self._seed, hits=old.hits)
            if old.reach.level == "ordinary":
                stored = widened(stored, old.reach.without_text())
            self._store.update(stored)
        if stored.id in self._active:
            self.count_hits(stored.id, 1, finding.cause, private=finding.private)
            self.widen_reach(stored.id, finding.reach.without_text() if finding.private else finding.reach)
            return stored.id, False
        self._emit(Stored(stored))
        self._emit(Found(self._activate(stored), replayed))
        return stored.id, True

    def count_hits(
        self, finding_id: str, hits: int, cause: Cause | None = None, *, private: bool = False
    ) -> Finding:
        """Count divergences that a finding explains. Unless it is pinned, it gains the triggers of `cause`.

        Triggers can spell out text, so a finding that gains them from a `private` case becomes private itself.
        """
        finding = self._active[finding_id]
        can_grow = not self._is_accepted(finding) and len(finding.cause.triggers) < _MAX_TRIGGERS
        if cause and can_grow and (wider := joined(finding.cause, cause)) != finding.cause:
            self._activate(replace(finding, cause=wider, private=finding.private or private))
            self._store.update(self._active[finding_id])
        counted = self._counts_for(self._active[finding_id])
        self._active[counted.id] = replace(counted, hits=counted.hits + hits)
        self._hits[counted.id, counted.backend, self._versions.get(counted.backend, "")] += hits
        return finding

    def widen_reach(self, finding_id: str, reach: Reach) -> None:
        """Notes that more people are hit by an active finding than was known, and so by the one it is listed as."""
        for each in dict.fromkeys((finding_id, self.listed_as(finding_id))):
            old = self._active[each]
            if (finding := widened(old, reach)) is not old:
                self._store.update(self._activate(finding))
                self._emit(Stored(finding))
                if reach.level == "ordinary":
                    self._emit(Notice(f"{each} is ordinary: it is set off by {reach.source}"))

    def save(self) -> None:
        """Write the hit counts, and take up what another campaign in this folder has found meanwhile."""
        if self._hits:
            self._store.count_hits(self._hits)
            self._hits.clear()
        changed, self._revision = self._store.changed_since(self._digest, self._revision)
        for finding in changed:
            same_version = self._versions.get(finding.backend) == finding.versions.get(finding.backend, "")
            if same_version and finding.id not in self._active and finding.id not in self._stored:
                self._emit(Found(self._activate(finding)))

    def _counts_for(self, finding: Finding) -> Finding:
        """The active finding that this one was merged into, or else itself.

        A merge across backends hides nothing here, or the second backend would seem to agree.
        """
        other = self._active.get(finding.merged_into, finding)
        return other if other.backend == finding.backend else finding

    def _is_accepted(self, finding: Finding) -> bool:
        return self._active.get(finding.merged_into, finding).status == "pinned"

    def _activate(self, finding: Finding) -> Finding:
        """Make a finding active. A pinned one gets its pin's triggers, whatever the database has learned since."""
        if pin := pin_of(finding, self._pins):
            finding = replace(with_pin(finding, [pin]), cause=pin.cause)
        elif finding.status == "pinned":
            finding = with_pin(replace(finding, status="new"), self._pins)
        self._active[finding.id] = finding
        status = "pinned" if self._is_accepted(finding) else finding.status
        reach = finding.reach.without_text()
        self.changes.append(replace(finding, original=(), outcomes={}, tokens={}, status=status, reach=reach))
        return finding
