"""Where two sequences differ."""

from collections.abc import Sequence
from typing import Any, NamedTuple


def common_prefix(first: Sequence[Any], second: Sequence[Any]) -> int:
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle - 1)
    return low


class Difference(NamedTuple):
    """What is left of two sequences without their common start and end."""

    start: int
    removed: Sequence[Any]
    added: Sequence[Any]


def difference(expected: Sequence[Any], actual: Sequence[Any]) -> Difference:
    start = common_prefix(expected, actual)
    end = common_prefix(expected[start:][::-1], actual[start:][::-1])
    return Difference(start, expected[start : len(expected) - end], actual[start : len(actual) - end])
