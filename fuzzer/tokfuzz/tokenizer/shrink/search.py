"""Reduces a tokenizer to the few tokens, merges and settings that a bug needs."""

import atexit
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.case import Case, map_texts
from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.formats.patterns import alternatives
from tokfuzz.tokenizer.formats.tokenizer_json import CONVERTED_JSON
from tokfuzz.tokenizer.shrink.subsets import DocumentParts, RankParts, Subset
from tokfuzz.tokenizer.snapshot import write_manifest

_ANY_CHARACTER = r"[\s\S]"
_PLAIN_PATTERNS = (r"\S+|\s+", _ANY_CHARACTER + "+")


class _Search:
    """Keeps the smallest subset that is known to show the bug. The files of other candidates are deleted at once."""

    def __init__(
        self,
        parts: RankParts | DocumentParts,
        fails: Callable[[Tokenizer], bool],
        deadline: float,
        folder: Path,
    ) -> None:
        self.parts, self.fails, self.deadline, self.folder = parts, fails, deadline, folder
        self.best = parts.whole
        self.result: Tokenizer | None = None
        self.verdicts: dict[Subset, bool] = {}

    def attempt(self, **changes: Any) -> bool:
        if time.monotonic() >= self.deadline:
            return False
        subset = self.parts.pruned(replace(self.best, **changes))
        if subset in self.verdicts:
            return False
        folder = Path(tempfile.mkdtemp(prefix="tokenizer-", dir=self.folder))
        discarded: Path | None = folder
        try:
            candidate = self._build(subset, folder)
            failed = self.verdicts[subset] = candidate is not None and self.fails(candidate)
            if failed:
                discarded = self.result.folder if self.result else None
                self.best, self.result = subset, candidate
        finally:
            if discarded:
                shutil.rmtree(discarded)
        return failed

    def _build(self, subset: Subset, folder: Path) -> Tokenizer | None:
        try:
            candidate = self.parts.build(subset, folder)
        except TokfuzzError:  # What is left of the pattern is not valid.
            return None
        write_manifest(candidate)
        return candidate

    def start(self) -> bool:
        every_marker = tuple(marker.text for marker in self.parts.tokenizer.markers)
        can_fill = bool(self.parts.ids) and isinstance(self.parts, DocumentParts)
        return self.attempt() or self.attempt(fill_holes=can_fill) or self.attempt(markers=every_marker)

    def run(self) -> None:
        # Later tokens are merged from earlier ones, so first try keeping only the start of the vocabulary.
        length = 0
        while length < len(self.best.tokens) and not self.attempt(tokens=self.best.tokens[:length]):
            length = 2 * length or 1
        for field in ("markers", "settings", "tokens", "merges"):
            self._delete_from(field)
        self._simplify_pattern()
        self._delete_from("tokens")

    def _delete_from(self, field: str) -> None:
        self._delete(lambda: getattr(self.best, field), lambda kept: self.attempt(**{field: kept}))

    def _delete(self, items: Callable[[], Sequence[Any]], keep: Callable[[tuple[Any, ...]], bool]) -> None:
        """Try to delete chunks of the items, last chunk first, and halve the chunks' size after each pass."""
        size = len(items())
        while size and time.monotonic() < self.deadline:
            end = len(items())
            while end > 0:
                current, start = items(), max(0, end - size)
                keep((*current[:start], *current[end:]))
                end = min(start, len(items()))
            size = (size + 1) // 2 if size > 1 else 0

    def _simplify_pattern(self) -> None:
        """Try simpler patterns. All of them match any text, since unmatched text could set off a different bug."""
        pattern = self.best.pattern
        if pattern is None or any(self.attempt(pattern=p) for p in _PLAIN_PATTERNS if len(p) < len(pattern)):
            return

        def branches() -> list[str]:
            return [branch for branch in alternatives(self.best.pattern or "") if branch != _ANY_CHARACTER]

        def keep(kept: tuple[str, ...]) -> bool:
            shorter = "|".join([*kept, _ANY_CHARACTER])
            return len(shorter) < len(self.best.pattern or "") and self.attempt(pattern=shorter)

        self._delete(branches, keep)


def _parts(tokenizer: Tokenizer, case: Case) -> Iterator[RankParts | DocumentParts]:
    if tokenizer.rank_file:
        yield RankParts(tokenizer, case)
    if tokenizer.json_file and not (tokenizer.rank_file and tokenizer.json_file == CONVERTED_JSON):
        yield DocumentParts(tokenizer, case)


def shrink_tokenizer(
    tokenizer: Tokenizer,
    case: Case,
    still_fails: Callable[[Tokenizer], bool],
    *,
    seconds: float,
    folder: Path | None = None,
) -> Tokenizer | None:
    """The smallest tokenizer found on which `still_fails` holds, or None if only the whole one shows the bug.

    Ids are renumbered, except those that the case decodes. The result lies inside `folder`; by default in a
    temporary one that is removed when the process exits. `still_fails` must say False for a candidate that a
    backend cannot load.
    """
    deadline = time.monotonic() + seconds
    if folder is None:
        folder = Path(tempfile.mkdtemp(prefix="tokfuzz-shrink-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    for parts in _parts(tokenizer, case):
        search = _Search(parts, still_fails, deadline, folder.absolute())
        if search.start():
            search.run()
            return search.result
    return None


def shrink_with_case(
    tokenizer: Tokenizer,
    case: Case,
    still_fails: Callable[[Tokenizer, Case], bool],
    *,
    seconds: float,
    folder: Path | None = None,
) -> tuple[Tokenizer, Case] | None:
    """Shrink the tokenizer. Also lengthen the case's longest run by one, and use that case if it needs fewer
    tokens.

    If merges cut a run into equal tokens, merging in the wrong order gives the same ids and the bug is hidden. So
    the shortest case does not always allow the smallest tokenizer.
    """
    deadline = time.monotonic() + seconds
    small = shrink_tokenizer(tokenizer, case, lambda t: still_fails(t, case), seconds=seconds, folder=folder)
    if small is None:
        return None
    longer = tuple(map_texts(call, _lengthen) for call in case)
    if longer == case:
        return small, case
    left = deadline - time.monotonic()
    smaller = shrink_tokenizer(small, longer, lambda t: still_fails(t, longer), seconds=left, folder=folder)
    return (smaller, longer) if smaller and smaller.size < small.size else (small, case)


def _lengthen(text: str) -> str:
    length, character = max(((len(list(run)), c) for c, run in groupby(text)), default=(0, ""))
    return text.replace(character * length, character * (length + 1), 1) if length > 2 else text
