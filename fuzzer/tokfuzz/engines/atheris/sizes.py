"""Chooses the lengths of repeated text on a log scale, and limits how often long inputs are run."""

from collections.abc import Sequence
from random import Random

from tokfuzz.engines.atheris.inputs import Draft, size_of

FREE_BITS = 7
"""Inputs shorter than 2**FREE_BITS bytes cost little more than an empty one, so they are never limited."""
_STALL_SECONDS = 0.25
_INPUTS_PER_SECOND = 5000
_REWARD_BYTES = 1 << 20
_MOST_FREE_TURNS = 16


class Sizes:
    """A budget of bytes for each size class. A class is the sizes with the same number of bits.

    Every input adds the same number of bytes to each budget, and an input may run only if its class has saved
    enough. So each class gets about the same time. Counting bytes instead of seconds keeps a seed repeatable.
    """

    def __init__(self, max_size: int, bytes_per_input: int, random: Random) -> None:
        self._max_size = max_size
        self._bytes_per_input = bytes_per_input
        self._random = random
        self._inputs = 0
        self._paid_until = [0.0] * (max(max_size.bit_length(), FREE_BITS) + 1)
        self._free_turns = [0] * len(self._paid_until)
        self._last_bits = 0

    def draw(self, notable_lengths: Sequence[int]) -> int:
        """A length: anywhere on a log scale, or close to a power of two, a round number or a notable length."""
        random = self._random
        bits = random.choice(self._affordable())
        length = random.randrange(1 << bits >> 1, 1 << bits)
        draw = random.random()
        if draw < 0.3:
            length = 1 << bits - 1
        elif draw < 0.4:
            length = round(length, 1 - len(str(length)))
        elif draw < 0.55 and notable_lengths:
            length = random.choice(notable_lengths) * random.choice((1, 1, 1, 2, 3))
        return max(1, length + random.choice((0, 0, 0, 1, 1, -1, -1, 2, -2, -3)))

    def ration(self, drafts: list[Draft]) -> None:
        """Charge an input to its size class. If the class cannot afford it, shorten the input first."""
        self._inputs += 1
        sizes = [size_of(draft.parts) for draft in drafts]
        longest = max(sizes)
        if longest > self._max_size or not self._can_afford(longest.bit_length()):
            bits = self._random.choice(self._affordable())
            target = min(self._max_size, self._random.randrange(1 << bits >> 1, 1 << bits))
            for draft in drafts:
                draft.parts = _shorten(draft, target, longest)
            sizes = [size_of(draft.parts) for draft in drafts]
        self._last_bits = min(max(sizes).bit_length(), len(self._paid_until) - 1)
        if self._free_turns[self._last_bits]:
            self._free_turns[self._last_bits] -= 1
        else:
            self._paid_until[self._last_bits] = self._inputs + sum(sizes) / self._bytes_per_input

    def reward(self, drafts: list[Draft]) -> None:
        """Give free turns to the size class of an input that reached new code.

        Otherwise the class would have just spent its budget, and every mutation of that input would be shortened.
        """
        bits = min(max(size_of(draft.parts) for draft in drafts).bit_length(), len(self._paid_until) - 1)
        self._free_turns[bits] = min(_MOST_FREE_TURNS, _REWARD_BYTES >> bits)

    def took(self, seconds: float) -> None:
        """If the last input was slow, postpone its size class and all larger ones: a backend may be quadratic."""
        if seconds > _STALL_SECONDS and self._last_bits > FREE_BITS:
            for bits in range(self._last_bits, len(self._paid_until)):
                start = max(self._paid_until[bits], self._inputs)
                self._paid_until[bits] = start + seconds * _INPUTS_PER_SECOND
                self._free_turns[bits] = 0

    def _can_afford(self, bits: int) -> bool:
        # Budgets start empty, so that even the first long input waits until many short ones have run.
        first_turn = (1 << bits >> 1) / self._bytes_per_input
        is_free = bits <= FREE_BITS or self._free_turns[bits] > 0
        return is_free or self._inputs >= max(self._paid_until[bits], first_turn)

    def _affordable(self) -> list[int]:
        return [bits for bits in range(2, len(self._paid_until)) if self._can_afford(bits)]


def _shorten(draft: Draft, target: int, longest: int) -> list[tuple[bytes, int]]:
    """Scale every count by the same factor, so that calls which shared a prefix still share it."""
    parts = [(unit, max(min(count, 1), count * target // longest)) for unit, count in draft.parts]
    room = max(target, (1 << FREE_BITS) - 1)
    for index, (unit, count) in enumerate(parts):
        if len(unit) * count > room:
            return [*parts[:index], (unit[:room], 1)]
        room -= len(unit) * count
    return parts
