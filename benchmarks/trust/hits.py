"""Counts how often a campaign set off the bug that was planted last, without asking tokfuzz.

A false pass with hits means that the bug was swallowed. With none, the search never reached it.
"""

from collections.abc import Callable
from functools import wraps
from pathlib import Path

# Counting runs each call twice, so a process stops once it has seen this many hits.
MOST_HITS = 100


def _outcome(method: Callable, arguments: tuple, options: dict) -> object:
    try:
        return method(*arguments, **options)
    except RuntimeError as error:
        return error


class HitCounter:
    """Gives each call to a twin that lacks that bug, and adds a byte to a file if the twin differs."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._hits = 0

    def watch(self, method: Callable, twin_method: Callable) -> Callable:
        # tokfuzz reads a method's parameters to learn which options it supports, so they must stay visible.
        @wraps(method)
        def watched(*arguments, **options):
            if self._hits >= MOST_HITS:
                return method(*arguments, **options)
            outcome = _outcome(method, arguments, options)
            twin_outcome = _outcome(twin_method, arguments, options)
            both_raised = isinstance(outcome, RuntimeError) and isinstance(twin_outcome, RuntimeError)
            if outcome != twin_outcome and not both_raised:
                self._hits += 1
                with self._path.open("ab") as file:
                    file.write(b".")
            if isinstance(outcome, RuntimeError):
                raise outcome
            return outcome

        return watched


def count_hits(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
