"""Divergences that wait for triage. Each is on disk from the moment that it arrives."""

import uuid
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

from tokfuzz.model.case import case_size
from tokfuzz.model.finding import Divergence
from tokfuzz.store.findings import FindingStore

GROUP_LIMIT = 3
"""Workers keep further divergences of a group that has this many waiting."""
Group = tuple[str, ...]


class Backlog:
    def __init__(self, store: FindingStore, digest: str, backends: Collection[str]) -> None:
        self._store, self._digest = store, digest
        self._waiting: dict[Group, dict[str, Divergence]] = {}
        self._taken: dict[str, Divergence] = {}
        self._fruitless: Counter[Group] = Counter()
        """Milliseconds of triage that each group has had since it last gave a new finding."""
        self.inherited: dict[str, Divergence] = {}
        """Those that an earlier campaign left, by key."""
        for key, divergence in store.pending(digest).items():
            if divergence.backend in backends:
                # The backend may have been mended since, so what it answered then is no evidence now.
                fresh = replace(divergence, expected=None, actual=None)
                self._waiting.setdefault(divergence.group, {})[key] = fresh
                self.inherited[key] = divergence

    def __len__(self) -> int:
        everything = (*self._taken.values(), *(d for group in self._waiting.values() for d in group.values()))
        return sum(not divergence.counted for divergence in everything)

    def full_groups(self) -> frozenset[Group]:
        return frozenset(
            name
            for name, group in self._waiting.items()
            if len(group) >= GROUP_LIMIT or sum(len(d.history) > 64 for d in group.values()) > 1
        )

    def add(self, divergences: Iterable[Divergence]) -> None:
        added = {}
        for divergence in divergences:
            key = uuid.uuid4().hex
            self._waiting.setdefault(divergence.group, {})[key] = added[key] = divergence
        if added:
            self._store.change_pending(self._digest, added)

    def take(self, fruitless_seconds: float, skipped: Collection[str] = ()) -> tuple[str, Divergence] | None:
        """The smallest case of the most promising group that has been fruitless for no longer than this.

        A backend has one divergence in triage at a time, or two workers would each report the same cause.
        """
        busy = {divergence.backend for divergence in self._taken.values()}.union(skipped)
        groups = [
            name
            for name, group in self._waiting.items()
            if group and name[0] not in busy and self._fruitless[name] <= fruitless_seconds * 1000
        ]
        if not groups:
            return None
        group = self._waiting[min(groups, key=lambda name: (self._fruitless[name], name[-1]))]
        key = min(group, key=lambda k: (-group[k].attempts, group[k].counted, case_size(group[k].case)))
        self._taken[key] = group.pop(key)
        return key, self._taken[key]

    def settle(self, key: str, seconds: float, *, fruitful: bool) -> None:
        group = self._taken.pop(key).group
        self._fruitless[group] = 0 if fruitful else self._fruitless[group] + 1 + int(seconds * 1000)
        self._store.change_pending(self._digest, {}, [key])

    def drop(self, backend: str) -> None:
        groups = [self._waiting.pop(name) for name in list(self._waiting) if name[0] == backend]
        self._store.change_pending(self._digest, {}, [key for group in groups for key in group])
