"""Where two sequences differ."""

from collections.abc import Sequence
from typing import Any, NamedTuple


def common_prefix(first: Sequence[object], second: Sequence[object]) -> int:
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle - 1)
    return low


class Difference(NamedTuple):
    """The parts of two sequences that remain once their common start and their common end are taken away."""

    start: int
    removed: Sequence[Any]
    added: Sequence[Any]


def difference(expected: Sequence[Any], actual: Sequence[Any]) -> Difference:
    start = common_prefix(expected, actual)
    end = common_prefix(expected[start:][::-1], actual[start:][::-1])
    return Difference(start, expected[start : len(expected) - end], actual[start : len(actual) - end])
