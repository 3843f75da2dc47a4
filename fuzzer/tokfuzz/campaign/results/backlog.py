"""The divergences that wait for triage. Each is stored as soon as it arrives, so a killed campaign loses none."""

import uuid
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

from tokfuzz.model.case import case_size
from tokfuzz.model.finding import Divergence
from tokfuzz.store.findings import FindingStore

GROUP_LIMIT = 3
"""Once this many divergences of one group wait in the backlog, workers hold back the others of that group."""
Group = tuple[str, ...]


class Backlog:
    def __init__(self, store: FindingStore, digest: str, backends: Collection[str]) -> None:
        self._store, self._digest = store, digest
        self._waiting: dict[Group, dict[str, Divergence]] = {}
        self._taken: dict[str, Divergence] = {}
        self._fruitless: Counter[Group] = Counter()
        """Milliseconds of triage that each group has had since it last gave a new finding."""
        self.inherited: set[str] = set()
        """The keys of the divergences that an earlier campaign left."""
        for key, divergence in store.pending(digest).items():
            if divergence.backend in backends:
                # The backend may have been mended since, so what it answered then is no evidence now.
                fresh = replace(divergence, expected=None, actual=None)
                self._waiting.setdefault(divergence.group, {})[key] = fresh
                self.inherited.add(key)

    def __len__(self) -> int:
        return self.uncounted().total()

    def uncounted(self) -> Counter[str]:
        """For each backend, how many of its divergences here are not yet counted as explained."""
        groups = (self._taken, *self._waiting.values())
        return Counter(d.backend for group in groups for d in group.values() if not d.counted)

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
        """The next divergence to triage, with its key, from the group that has wasted the least time so far.

        Groups that have had more than `fruitless_seconds` of triage without a new finding are passed over.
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

    def finish(self, key: str, seconds: float, *, fruitful: bool) -> None:
        group = self._taken.pop(key).group
        self._fruitless[group] = 0 if fruitful else self._fruitless[group] + 1 + int(seconds * 1000)
        self._store.change_pending(self._digest, {}, [key])

    def drop(self, backend: str) -> None:
        groups = [self._waiting.pop(name) for name in list(self._waiting) if name[0] == backend]
        self._store.change_pending(self._digest, {}, [key for group in groups for key in group])
