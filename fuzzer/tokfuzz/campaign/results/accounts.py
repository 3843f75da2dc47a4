"""The account of each backend: its divergences, what became of them, and the calls that were not compared."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from tokfuzz.campaign.units import Searched
from tokfuzz.model.report import Account, BackendReport

LOST_SECONDS = 20.0
"""A backend that gives no answer for this long is given up as lost. A server has this long to restart."""


class Accounts:
    """Counts divergences by backend. A divergence that is seen, and neither explained nor excused, is open."""

    def __init__(self, already_seen: Counter[str]) -> None:
        self.seen = already_seen
        self.explained: Counter[str] = Counter()
        self.excused: Counter[str] = Counter()
        self.away: dict[str, str] = {}
        """The backends that did not answer their latest call, each with the reason."""
        self._away_since: dict[str, float] = {}
        self._not_compared: Counter[tuple[str, str]] = Counter()

    def add(self, result: Searched) -> None:
        for (spec, _, outcome), calls in result.tallies.items():
            if outcome == "policy":
                self.seen[spec] += calls
                self.excused[spec] += calls
        self._not_compared += result.not_compared
        for spec, reason in result.away.items():
            if reason:
                self.away[spec] = reason
                self._away_since.setdefault(spec, time.monotonic())
            elif spec in self.away:
                del self.away[spec], self._away_since[spec]

    def lost(self) -> dict[str, str]:
        now = time.monotonic()
        return {
            spec: self.away[spec] for spec, since in self._away_since.items() if now - since > LOST_SECONDS
        }

    def with_accounts(self, backends: Sequence[BackendReport]) -> tuple[BackendReport, ...]:
        """A backend that is also its own reference has one account, in its row as a candidate."""
        candidates = {backend.spec for backend in backends if not backend.is_reference}
        return tuple(
            backend if backend.is_reference and backend.spec in candidates else self._with_account(backend)
            for backend in backends
        )

    def _with_account(self, backend: BackendReport) -> BackendReport:
        seen, explained, excused = (c[backend.spec] for c in (self.seen, self.explained, self.excused))
        reasons = {why: n for (spec, why), n in self._not_compared.most_common() if spec == backend.spec}
        account = Account(seen, explained, excused, seen - explained - excused)
        return replace(backend, account=account, not_compared=reasons)
