"""What a replay does to a stored finding: it is fixed, has regressed, or gets fresh evidence."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tokfuzz.events import Stored
from tokfuzz.model.finding import Finding, with_reach
from tokfuzz.store.findings import FindingStore
from tokfuzz.store.pins import with_pin
from tokfuzz.triage.replay import Replayed


def record_replay(
    store: FindingStore, stored: Finding, result: Replayed, emit: Callable[[Stored], None]
) -> Finding:
    """Store the result of a replay, and return the finding as it now stands.

    Only a replay of the finding's own case, on its own backend and reference, can change the finding.
    """
    if result.result == "not tested":
        return stored
    store.note_replay(stored.id, result.backend, result.version, result.result)
    fresh = result.finding
    if (result.backend, result.reference, fresh.case) != (stored.backend, stored.reference, stored.case):
        return stored
    finding = replace(stored, status="fixed")
    if result.result != "agrees":
        finding = replace(
            stored,
            status="regressed" if stored.status == "fixed" else stored.status,
            kind=fresh.kind,
            expected=fresh.expected,
            actual=fresh.actual,
            outcomes=stored.outcomes | fresh.outcomes,
            versions=stored.versions | fresh.versions,
            tokens=fresh.tokens,
        )
        if stored.reach.level != "ordinary":
            finding = with_reach(finding, fresh.reach)
        finding = unmerged_if_changed(finding, result, store.pins)
    if finding != stored:
        store.update(finding)
        emit(Stored(finding))
    return with_pin(finding, store.pins)


def unmerged_if_changed(finding: Finding, result: Replayed, pins: Sequence[Finding]) -> Finding:
    """A pin covers a finding that was merged into its own only while that finding behaves as it did."""
    if finding.merged_into and result.result == "changed" and with_pin(finding, pins).status == "pinned":
        return replace(finding, status="new", merged_into="", note="")
    return finding
