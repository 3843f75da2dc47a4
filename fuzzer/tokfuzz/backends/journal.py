"""Remembers the calls that a host's warm instance has served, since a cache bug depends on them."""

from collections import deque
from collections.abc import Sequence
from operator import itemgetter

from tokfuzz.model.case import Call, call_size
from tokfuzz.model.operations import OPERATIONS

MAX_CALLS = 150_000
_CHARACTERS_PER_CALL = 100
"""Towards MAX_CALLS, a long text counts as several calls, which bounds the journal's memory."""
_LEAST_WEIGHT = 50
"""A batch counts as at least this many calls, which bounds the number of batches."""
_CHATS = frozenset(name for name, operation in OPERATIONS.items() if operation.uses_template)

Batches = tuple[Sequence[Call], ...]
"""Batches of calls, oldest first."""


class Journal:
    def __init__(self) -> None:
        self._batches: deque[tuple[Sequence[Call], int]] = deque()
        self._total = 0
        self.is_complete = True
        """False once the oldest calls have been forgotten."""

    def note(self, calls: Sequence[Call]) -> None:
        """Remembers a batch, without internal calls such as `cpu_time`, which a stored case cannot hold."""
        ops = set(map(itemgetter(0), calls))
        if not OPERATIONS.keys() >= ops:
            calls = [call for call in calls if call.op in OPERATIONS]
        characters = sum(map(len, map(itemgetter(1), calls)))
        if not ops.isdisjoint(_CHATS):  # The length of a conversation is only its number of messages.
            characters += sum(call_size(call) for call in calls if call.op in _CHATS)
        weight = max(len(calls), characters // _CHARACTERS_PER_CALL, _LEAST_WEIGHT)
        self._batches.append((calls, weight))
        self._total += weight
        while self._total > MAX_CALLS and len(self._batches) > 1:
            _, oldest_weight = self._batches.popleft()
            self._total -= oldest_weight
            self.is_complete = False

    def batches(self) -> Batches:
        return tuple(calls for calls, _ in self._batches)
