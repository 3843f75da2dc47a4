"""The divergences that wait for triage. Each is stored as soon as it arrives, so a killed campaign loses none."""

import hashlib
import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from importlib import metadata

from tokfuzz.backends.registry import needs_naming
from tokfuzz.compare.size_limit import fits
from tokfuzz.model.case import case_size
from tokfuzz.model.finding import Divergence
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.report import BackendReport
from tokfuzz.model.verdict import DEADLY
from tokfuzz.store.findings import FindingStore

GROUP_LIMIT = 3
"""Once this many divergences of one group wait in the backlog, workers hold back the others of that group."""
Group = tuple[str, ...]


class Backlog:
    def __init__(
        self,
        store: FindingStore | None,
        digest: str,
        running: Sequence[BackendReport],
        strict: bool,
        max_size: int | None = None,
    ) -> None:
        """Without a store, the backlog takes up nothing from earlier runs, and leaves nothing to later ones."""
        self._store, self._digest, self._running = store, digest, running
        self._rules = (strict, metadata.version("tokfuzz"))
        self._waiting: dict[Group, dict[str, Divergence]] = {}
        self._taken: dict[str, Divergence] = {}
        self._fruitless: Counter[Group] = Counter()
        """Milliseconds of triage that each group has had since it last gave a new finding."""
        self.perhaps_mended: set[str] = set()
        """The keys of the divergences that an earlier campaign left, on backends that may have changed since."""
        for key, divergence in store.pending(digest).items() if store else ():
            # A divergence above `max_size` stays stored for a campaign that may send it.
            if divergence.backend in (involved := self._involved(divergence)) and fits(
                divergence.case, max_size
            ):
                # The version of a file, a checkout or a server does not tell whether its code has changed.
                if not key.startswith(self._stamp(divergence)) or any(map(needs_naming, involved)):
                    # What the backend answered then is no evidence against it now.
                    divergence = replace(divergence, expected=None, actual=None)
                    self.perhaps_mended.add(key)
                self._waiting.setdefault(divergence.group, {})[key] = divergence

    def _involved(self, divergence: Divergence) -> dict[str, str]:
        """The versions of the backends that a divergence depends on. A crash or a hang depends on no reference."""
        spec, compared = divergence.backend, divergence.kind not in DEADLY
        return {b.spec: b.version for b in self._running if b.spec == spec or (compared and b.is_reference)}

    def _stamp(self, divergence: Divergence) -> str:
        """A stored key begins with this hash, from which a later campaign can tell whether anything has changed."""
        facts = (sorted(self._involved(divergence).items()), divergence.kind in DEADLY or self._rules)
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]

    def __len__(self) -> int:
        return self.uncounted().total()

    def uncounted(self) -> Counter[str]:
        """For each backend, how many of its divergences here are not yet counted as explained."""
        groups = (self._taken, *self._waiting.values())
        return Counter(d.backend for group in groups for d in group.values() if not d.counted)

    def has_rechecks(self) -> bool:
        """Whether a case waits that a finding explains in part, and that may hold a second bug."""
        return any(d.counted for group in (self._taken, *self._waiting.values()) for d in group.values())

    def full_groups(self) -> frozenset[Group]:
        return frozenset(
            name
            for name, group in self._waiting.items()
            if len(group) >= GROUP_LIMIT or sum(len(d.history) > 64 for d in group.values()) > 1
        )

    def add(self, divergences: Iterable[Divergence]) -> None:
        added = {}
        for divergence in divergences:
            key = f"{self._stamp(divergence)}-{uuid.uuid4().hex}"
            self._waiting.setdefault(divergence.group, {})[key] = added[key] = divergence
        if added and self._store:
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
        # Among equals the simplest operation goes first, since a bug in `encode` may explain what chats show too.
        order = list(OPERATIONS)
        group = self._waiting[
            min(groups, key=lambda name: (self._fruitless[name], order.index(name[2]), name[-1]))
        ]
        key = min(group, key=lambda k: (-group[k].attempts, group[k].counted, case_size(group[k].case)))
        self._taken[key] = group.pop(key)
        return key, self._taken[key]

    def finish(self, key: str, seconds: float, *, fruitful: bool) -> None:
        group = self._taken.pop(key).group
        self._fruitless[group] = 0 if fruitful else self._fruitless[group] + 1 + int(seconds * 1000)
        self._forget([key])

    def drop(self, backend: str) -> None:
        groups = [self._waiting.pop(name) for name in list(self._waiting) if name[0] == backend]
        self._forget([key for group in groups for key in group])

    def _forget(self, keys: Sequence[str]) -> None:
        if self._store:
            self._store.change_pending(self._digest, {}, keys)
