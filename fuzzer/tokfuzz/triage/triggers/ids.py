"""Triggers for particular ids in a call that decodes."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import groupby, islice
from typing import Any

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Case, ids_of
from tokfuzz.model.payloads import ID_LISTS, IDS
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.triggers.base import Trigger


def id_test(slot: Mapping[str, Any], tokens: TokenTable) -> Callable[[int], bool]:
    """A test of whether an id fits the slot. It fits if it is among `ids`, or if it is of one of `classes` and meets
    the optional limits: the `lowest` id, the `shortest` length in bytes, and whether a space leads (`spaced`).
    With `byte_token`, every token of a byte fallback fits."""
    ids, classes = frozenset(slot.get("ids", ())), frozenset(slot.get("classes", ()))
    ids |= tokens.byte_tokens if slot.get("byte_token") else frozenset()
    lowest, shortest, spaced = slot.get("lowest", 0), slot.get("shortest", 0), slot.get("spaced")

    def fits(token: int) -> bool:
        if token in ids:
            return True
        if token < lowest or tokens.id_class(token) not in classes:
            return False
        spelling = tokens.bytes_of(token)
        return len(spelling) >= shortest and spaced in (None, spelling.startswith(b" "))

    return fits


class Ids(Trigger):
    """Consecutive ids that fit a `sequence` of slots (see `id_test`). They may have to stand at the `start` or `end`
    of the list, or in a list of at least `items` ids.

    The trigger is taken out by putting `plain_id` in the slot whose index is `anchor`.
    """

    @cached_property
    def _tests(self) -> list[Callable[[int], bool]]:
        return [id_test(slot, self.tokens) for slot in self.data["sequence"]]

    def _anchors(self, ids: list[int]) -> Iterator[int]:
        anchor, last = self.data.get("anchor", 0), len(ids) - len(self._tests)
        first = last if self.data.get("end") else 0
        fitting = set(filter(self._tests[anchor], set(ids)))
        for start in range(max(0, first), (min(0, last) if self.data.get("start") else last) + 1):
            if ids[start + anchor] in fitting and all(f(ids[start + i]) for i, f in enumerate(self._tests)):
                yield start + anchor

    def _is_in(self, seen: Observation) -> bool:
        call = seen.call
        if not call.holds(IDS) or len(call.ids) * 8 < self.data.get("items", 0) * 7:
            return False
        return next(self._anchors(call.ids), None) is not None

    def without(self, seen: Observation, filler: str | None = None) -> list[Case]:
        ids, plain = list(seen.call.ids), self.data["plain_id"]

        def is_partial(index: int) -> bool:
            return 0 <= index < len(ids) and self.tokens.id_class(ids[index]) == "partial"

        for index in list(self._anchors(ids)):
            # The other ids of a partial character are replaced too. Left behind, they would be invalid UTF-8,
            # on which a policy excuses differences.
            for step in (-1, 1) if is_partial(index) else ():
                neighbour = index + step
                while is_partial(neighbour):
                    ids[neighbour], neighbour = plain, neighbour + step
            ids[index] = plain
        return [seen.with_payload(ids)]


class IdsInBatch(Trigger):
    """An id that fits `slot` (see `id_test`), in any list of a batch. It is replaced by `plain_id`."""

    def _is_in(self, seen: Observation) -> bool:
        return seen.call.holds(ID_LISTS) and any(
            map(id_test(self.data["slot"], self.tokens), ids_of(seen.call))
        )

    def without(self, seen: Observation, filler: str | None = None) -> list[Case]:
        fits, plain = id_test(self.data["slot"], self.tokens), self.data["plain_id"]
        batch: Any = seen.call.payload
        return [seen.with_payload([[plain if fits(token) else token for token in ids] for ids in batch])]


class RepeatedIds(Trigger):
    """Any id `count` times in a row. It is taken out by shortening each such row to `count` - 1 ids."""

    def _is_in(self, seen: Observation) -> bool:
        return seen.call.holds(IDS) and self.without(seen) != [seen.case]

    def without(self, seen: Observation, filler: str | None = None) -> list[Case]:
        rows = (islice(same, self.data["count"] - 1) for _, same in groupby(seen.call.ids))
        return [seen.with_payload([token for row in rows for token in row])]
