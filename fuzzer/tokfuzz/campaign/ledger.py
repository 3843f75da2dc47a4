"""A campaign's findings: what is stored, what workers are told, and what is announced."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from tokfuzz.events import Found, InternalListener, Notice, Stored
from tokfuzz.model.finding import Cause, Finding, Status, joined, same_cause
from tokfuzz.model.outcome import behaviour_of
from tokfuzz.store.findings import FindingStore, ranked
from tokfuzz.store.life_cycle import record_replay
from tokfuzz.store.pins import pin_of, with_pin
from tokfuzz.triage.record import finding_id
from tokfuzz.triage.replay import Replayed

_MAX_TRIGGERS = 64


class Ledger:
    def __init__(self, store: FindingStore, digest: str, seed: int, listener: InternalListener) -> None:
        self._store, self._digest, self._seed, self._emit = store, digest, seed, listener
        stored, self._revision = store.changed_since(digest, 0)
        self._stored = {finding.id: finding for finding in stored}
        self._active: dict[str, Finding] = {}
        self._hits: Counter[str] = Counter()
        self._pins = list(store.pins)
        """Without those whose own case no longer behaves as it was pinned."""
        self.versions: Mapping[str, str] = {}
        self.news: list[Finding] = []
        """Every change to an active finding, in order, without the evidence that workers do not need."""

    @property
    def count(self) -> int:
        return sum(finding.merged_into not in self._active for finding in self._active.values())

    def findings(self) -> tuple[Finding, ...]:
        """A merged finding stands for itself only while the one that it was merged into does not diverge."""
        shown = [finding for finding in self._active.values() if finding.merged_into not in self._active]
        return tuple(ranked(shown))

    def has_new(self) -> bool:
        return any(finding.status != "pinned" for finding in self.findings())

    def backend_of(self, finding_id: str) -> str:
        return self._active[finding_id].backend

    def fixtures(self, libraries: Mapping[str, str]) -> list[tuple[Finding, str]]:
        """What to replay on these backends: their stored findings, and pins that no finding stands for."""
        fixtures = [(f, f.backend) for f in self._stored.values() if f.backend in libraries]
        for pin in self._store.pins:
            for spec, library in libraries.items():
                applies = (pin.tokenizer.digest, pin.library) == (self._digest, library)
                if applies and not any(on == spec and same_cause(pin, f) for f, on in fixtures):
                    fixtures.append((pin, spec))
        return sorted(fixtures, key=lambda fixture: str(fixture[0].mutation))

    def replayed(self, result: Replayed) -> None:
        finding, stored = result.finding, self._stored.get(result.finding.id)
        diverges = result.result in ("reproduced", "changed")
        pin = pin_of(finding, self._pins)
        if pin and pin.rate < 1 and not diverges:
            # A replay may miss what shows only now and then, and the pin must still accept it in the search.
            result, diverges = replace(result, finding=replace(finding, backend=result.backend)), True
            result, finding = (
                replace(result, result="reproduced", reference=finding.reference),
                result.finding,
            )
        elif pin and pin.rate == 1 and diverges and behaviour_of(finding.actual) != behaviour_of(pin.actual):
            self._pins.remove(pin)
            self._emit(Notice(f"{pin.id} is not accepted: its behaviour is not the pinned one", "warning"))
        if stored is None or stored.backend != result.backend:
            if diverges:
                own_id = finding_id(finding)
                self.add(replace(finding, id=own_id, status="new", original=finding.case), replayed=True)
            return
        before = stored.versions.get(stored.backend, "")
        if result.version and result.version != before and stored.status != "fixed":
            self._emit(
                Notice(
                    f"{stored.id} was found on {stored.backend} {before}; on {result.version}: {result.result}"
                )
            )
        finding = self._stored[stored.id] = record_replay(self._store, stored, result, self._emit)
        if diverges:
            finding = self._activate(finding)
            if not finding.merged_into:
                self._emit(Found(finding, replayed=True))
        elif result.result == "agrees" and stored.status != "fixed":
            self._emit(Notice(f"{stored.id} no longer reproduces: {stored.title}"))

    def add(self, finding: Finding, *, replayed: bool = False) -> bool:
        """Returns whether it is new."""
        twins = (f for f in (*self._active.values(), *self._stored.values()) if f.backend == finding.backend)
        old = next((f for f in twins if same_cause(f, finding)), None)
        if old is None:
            stored = self._store.add(replace(finding, seed=self._seed), self._revision)
        elif old.id in self._active:
            stored = old
        else:
            status: Status = "regressed" if old.status == "fixed" else old.status
            stored = replace(finding, id=old.id, status=status, seed=self._seed, hits=old.hits)
            self._store.update(stored)
        if stored.id in self._active:
            self.explained(stored.id, finding.cause)
            return False
        self._emit(Stored(stored))
        self._emit(Found(self._activate(stored), replayed))
        return True

    def explained(self, finding_id: str, cause: Cause | None, hits: int = 1) -> None:
        finding = self._active[finding_id]
        if (
            cause
            and not self._is_accepted(finding)
            and (wider := _widened(finding.cause, cause)) != finding.cause
        ):
            self._activate(replace(finding, cause=wider))
            self._store.update(self._active[finding_id])
        counted = self._active.get(finding.merged_into) or self._active[finding_id]
        self._active[counted.id] = replace(counted, hits=counted.hits + hits)
        self._hits[counted.id] += hits

    def save(self) -> None:
        """Write the hit counts, and take up what another campaign in this folder has found meanwhile."""
        if self._hits:
            backends = {key: self._active[key].backend for key in self._hits}
            self._store.count_hits(
                {(k, b, self.versions.get(b, "")): self._hits[k] for k, b in backends.items()}
            )
            self._hits.clear()
        changed, self._revision = self._store.changed_since(self._digest, self._revision)
        for finding in changed:
            is_ours = self.versions.get(finding.backend) == finding.versions.get(finding.backend, "")
            if is_ours and finding.id not in self._active and finding.id not in self._stored:
                self._emit(Found(self._activate(finding)))

    def _is_accepted(self, finding: Finding) -> bool:
        return self._active.get(finding.merged_into, finding).status == "pinned"

    def _activate(self, finding: Finding) -> Finding:
        """A pinned finding explains only what its pin does, whatever the database has learned since."""
        if pin := pin_of(finding, self._pins):
            finding = replace(with_pin(finding, [pin]), cause=pin.cause)
        elif finding.status == "pinned":
            finding = with_pin(replace(finding, status="new"), self._pins)
        self._active[finding.id] = finding
        status = "pinned" if self._is_accepted(finding) else finding.status
        self.news.append(replace(finding, original=(), outcomes={}, tokens={}, status=status))
        return finding


def _widened(cause: Cause, more: Cause) -> Cause:
    return joined(cause, more) if len(cause.triggers) < _MAX_TRIGGERS else cause
