"""Streams the prompt files, and deals them out so that each worker sees long stretches of neighbouring records."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from tokfuzz.workflows.audit.units import Audit, Piece
from tokfuzz.workflows.readers.records import PromptFile

PIECE_RECORDS, PIECE_BYTES = 250, 1 << 17
STRETCH_PIECES = 40
_MOST_PIECES_IN_A_UNIT = 12
_UNIT_SECONDS = 0.5
_MAX_FAILURES = 3

_Pair = tuple[Piece | None, Piece]
"""A piece, after the one that precedes it."""


class Stretches:
    """A stretch is `STRETCH_PIECES` pieces in a row. Only one for each worker is in memory at a time."""

    def __init__(self, files: Sequence[tuple[str, PromptFile]]) -> None:
        self._files = files
        self._file_index = 0
        self.records_read = 0
        self._unread: Iterator[_Pair] = self._read()
        self._stretches: defaultdict[Hashable, deque[_Pair]] = defaultdict(deque)
        self._again: deque[Audit] = deque()
        self._pieces_in_a_unit = 1

    def _read(self) -> Iterator[_Pair]:
        before = None
        for index, (name, file) in enumerate(self._files):
            self._file_index, offset = index, self.records_read
            for batch in file.batches(PIECE_RECORDS, PIECE_BYTES):
                self.records_read += len(batch)
                piece = Piece(name, offset, batch)
                yield before, piece
                before = piece

    def useful_workers(self, most: int) -> int:
        """Loading the backends is costly, so a small file gets no more workers than it has pieces."""
        first = list(islice(self._unread, most))
        self._unread = chain(first, self._unread)
        return max(1, len(first))

    @property
    def share_read(self) -> float:
        """Every file counts the same, whatever its size."""
        return (self._file_index + self._files[self._file_index][1].progress) / len(self._files)

    def take(self, worker: Hashable) -> Audit | None:
        if self._again:
            return self._again.popleft()
        own = self._stretches[worker]
        if not own:
            own.extend(islice(self._unread, STRETCH_PIECES))
        if not own:
            # The files are read to the end, so this worker takes over the later half of the longest stretch.
            longest = max(self._stretches.values(), key=len)
            own.extendleft([longest.pop() for _ in range((len(longest) + 1) // 2)])
        pairs = [own.popleft() for _ in range(min(len(own), self._pieces_in_a_unit))]
        return Audit(tuple(piece for _, piece in pairs), pairs[0][0]) if pairs else None

    def done(self, unit: Audit, seconds: float) -> None:
        """Fits the size of a unit to the backends' speed. Small units cost more, and large ones delay progress."""
        fitting = int(len(unit.pieces) * _UNIT_SECONDS / max(seconds, 1e-3))
        self._pieces_in_a_unit = max(1, min(fitting, 2 * len(unit.pieces), _MOST_PIECES_IN_A_UNIT))

    def retry(self, unit: Audit) -> bool:
        """Hands a failed unit out again. Returns False once it has failed too often."""
        if unit.failures + 1 < _MAX_FAILURES:
            self._again.append(replace(unit, failures=unit.failures + 1))
        return unit.failures + 1 < _MAX_FAILURES
