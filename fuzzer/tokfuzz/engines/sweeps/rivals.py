"""Makes texts in which two tokens overlap, so that their ranks decide which of them is formed.

A merge that has moved in a library's table changes ids only if it has passed a rival: a merge that needs one of its
halves. The first rival that it passes is the nearest in rank, so that one shows a move of any distance.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from tokfuzz_strategies.dice import Dice

TURNS = 4
"""A token has a nearest rival before and after it in rank, for each of its two halves."""
_MOST_TRIED = 24


class _Starts:
    """Finds tokens by how they start. Given the tokens spelled backwards, it finds them by how they end."""

    def __init__(self, spellings: Sequence[str]) -> None:
        self._ranks = sorted(range(len(spellings)), key=spellings.__getitem__)
        self._sorted = [spellings[rank] for rank in self._ranks]
        self._found: dict[str, list[int]] = {}

    def longer_than(self, start: str) -> list[int]:
        """The ranks of the tokens that go on after `start`, in order."""
        if start not in self._found:
            low = bisect_left(self._sorted, start + "\0")
            high = bisect_left(self._sorted, start + "\U0010ffff", low)
            self._found[start] = sorted(self._ranks[low:high])
        return self._found[start]


class Rivals:
    def __init__(self, tokens: Sequence[str]) -> None:
        """The tokens are in the order of their ids, which stands for the order of their merges."""
        self._tokens = tokens
        self._cuts: dict[int, int] = {}

    @cached_property
    def _rank_of(self) -> dict[str, int]:
        return {token: rank for rank, token in enumerate(self._tokens)}

    @cached_property
    def _by_start(self) -> _Starts:
        return _Starts(self._tokens)

    @cached_property
    def _by_end(self) -> _Starts:
        return _Starts([token[::-1] for token in self._tokens])

    def overlap(self, rank: int, turn: int, dice: Dice) -> str:
        """The token of that rank, extended at one end so that one of its halves also belongs to a rival."""
        token, cut = self._tokens[rank], self._cut(rank)
        is_later, wants_first_half = bool(turn % 2), turn >= TURNS // 2
        # A piece ends before a space, so nothing can compete for the first half of a token that starts with one.
        on_the_left = wants_first_half and cut > 0 and token[0] != " "
        half = token[:cut] if on_the_left else token[cut:]
        ranks = self._by_end.longer_than(half[::-1]) if on_the_left else self._by_start.longer_than(half)
        if not ranks:
            return token + token[-1]

        def joined(other: int) -> str:
            rival = self._tokens[other]
            return rival + token[cut:] if on_the_left else token[:cut] + rival

        if wants_first_half == on_the_left:
            for other in islice(_outward(ranks, rank, is_later), _MOST_TRIED):
                shared = self._cut(other) if not on_the_left else len(self._tokens[other]) - self._cut(other)
                # If the whole text is a token, both orders of merging end in it.
                if shared == len(half) and joined(other) not in self._rank_of:
                    return joined(other)
        return joined(dice.pick(ranks))

    def _cut(self, rank: int) -> int:
        """Where the token's last merge probably lies: between the two halves that exist soonest. 0 if it has none."""
        if rank not in self._cuts:
            token, rank_of = self._tokens[rank], self._rank_of
            cuts = [
                (max(rank_of[token[:cut]], rank_of[token[cut:]]), cut)
                for cut in range(1, len(token))
                if token[cut:] in rank_of and token[:cut] in rank_of
            ]
            self._cuts[rank] = min(cuts)[1] if cuts else 0
        return self._cuts[rank]


def _outward(ranks: Sequence[int], rank: int, is_later: bool) -> Iterator[int]:
    """The sorted ranks on one side of `rank`, the nearest first."""
    places = (
        range(bisect_left(ranks, rank + 1), len(ranks))
        if is_later
        else reversed(range(bisect_left(ranks, rank)))
    )
    return map(ranks.__getitem__, places)
