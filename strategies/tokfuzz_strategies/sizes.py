"""Sizes: log-uniform, and around the numbers that programmers choose for buffers and limits."""

from functools import lru_cache

from tokfuzz_strategies.dice import Dice

_POWERS = [2**power for power in range(2, 25)]
_DECIMAL = [digits * 10**power // 10 for power in range(1, 8) for digits in (10, 10, 20, 25, 30, 40, 50)]
_ROUND = sorted([*_POWERS * 4, *(3 * power for power in _POWERS), *_DECIMAL])
_NUDGES = (0, 0, 1, 1, -1, -1, 2, -2, 3, -3, 4, -4)
_STEPS = 4096
LADDER = tuple(2**power + 2**power // 32 for power in (12, 14, 16, 18))
"""Sizes for a search that must pass every threshold up to 256 KB. Each leaves room after a power of two."""


@lru_cache(maxsize=256)
def round_numbers(low: int, high: int) -> tuple[int, ...]:
    """The round numbers in the range, ascending. Those that are likelier to be limits are listed several times."""
    return tuple(number for number in _ROUND if low <= number <= high)


def log_uniform(dice: Dice, low: int, high: int) -> int:
    low = max(1, min(low, high))
    return min(high, int(low * ((high + 1) / low) ** (dice.below(_STEPS) / _STEPS)))


def round_size(dice: Dice, low: int, high: int) -> int:
    numbers = round_numbers(low, high)
    return dice.pick(numbers) if numbers else log_uniform(dice, low, high)


def size(dice: Dice, low: int, high: int) -> int:
    """A size from `low` to `high`, half of the time near a round number. If `low` is the greater, it is `high`."""
    if dice.chance(0.5):
        return min(high, max(low, round_size(dice, low, high) + dice.pick(_NUDGES)))
    return log_uniform(dice, low, high)


def repeats(dice: Dice, unit: str, length: int) -> int:
    """How often `unit` fits into `length`, counted in characters or in bytes."""
    width = len(unit) if unit.isascii() or dice.chance(0.5) else len(unit.encode())
    return max(1, length // max(1, width))
