"""Divides search time among the arms: more for those that yield something new, and a floor for each."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from tokfuzz.campaign.units import Arm

FLOOR = 0.7
"""Of its starting share, what an arm keeps however little it yields."""
MAX_BONUS = 1.5
_MEMORY_SECONDS = 2.0
"""An arm's yield is averaged over about this much of its own time."""


@dataclass
class _Account:
    share: float
    clock: float = 0.0
    """Seconds spent, divided by the share that it had then. The arm that is furthest behind goes next."""
    next_index: int = 0
    unit_seconds: float = 0.1
    novelty_per_second: float = 0.0


class Scheduler:
    def __init__(self, shares: Mapping[Arm, float], first: Collection[Arm] = ()) -> None:
        self._accounts = {arm: _Account(share, -1e-9 * (arm in first)) for arm, share in shares.items()}
        self._first = first
        self._charged: dict[tuple[Arm, int], float] = {}

    def __bool__(self) -> bool:
        return bool(self._accounts)

    def take(self) -> tuple[Arm, int]:
        """The next arm and unit index. It is charged at once, so that other workers take other arms."""
        arm = min(self._accounts, key=lambda a: (self._accounts[a].clock, -self._accounts[a].share))
        account = self._accounts[arm]
        index, account.next_index = account.next_index, account.next_index + 1
        self._charged[arm, index] = account.unit_seconds / self._share(account)
        account.clock += self._charged[arm, index]
        return arm, index

    def settle(self, arm: Arm, index: int, seconds: float, novelty: int) -> None:
        charged = self._charged.pop((arm, index), 0.0)
        if (account := self._accounts.get(arm)) is None:
            return
        seconds = max(seconds, 0.01)
        if index == 0 and arm in self._first:
            seconds = min(seconds, account.unit_seconds)  # the rest was the worker and its hosts warming up
        account.clock += seconds / self._share(account) - charged
        account.unit_seconds = seconds
        weight = min(1.0, seconds / _MEMORY_SECONDS)
        account.novelty_per_second += weight * (novelty / seconds - account.novelty_per_second)

    def retire(self, arm: Arm) -> None:
        """Its share goes to the rest of its engine."""
        gone = self._accounts.pop(arm, None)
        siblings = [account for other, account in self._accounts.items() if other.engine == arm.engine]
        total = sum(account.share for account in siblings)
        for account in siblings if gone and arm.engine == "sweep" else ():
            account.share *= 1 + gone.share / total  # type: ignore[union-attr]

    def _share(self, account: _Account) -> float:
        mean = sum(a.novelty_per_second for a in self._accounts.values()) / len(self._accounts)
        # The added 1 keeps a stray behaviour late in a campaign from taking the whole bonus.
        return account.share * (FLOOR + min(MAX_BONUS, (1 - FLOOR) * account.novelty_per_second / (mean + 1)))
