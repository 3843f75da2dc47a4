"""Sweeps for one wrong entry in a library's tables: of ids, markers, normal forms or merges.

Such a fault needs no particular context, so many entries share a call, and a whole table is tried within seconds.
"""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from tokfuzz.engines.engine import Context
from tokfuzz.engines.sweeps.rivals import TURNS, Rivals
from tokfuzz.engines.sweeps.spaces import Space, packed
from tokfuzz.model.case import Call, Case
from tokfuzz.model.text import byte_length
from tokfuzz_strategies.characters import POPULATED, span
from tokfuzz_strategies.dice import Dice

_PER_CALL = 128
_MARKER_SIDES = (("", ""), ("a", "a"), ("a  ", "  a"), ("\n", "\n"), (".", "."))
_MANY_MARKERS = 5_000
"""So many markers in one text pass what eight bits can count, and their offsets pass sixteen bits."""
_HANGUL = range(0xAC00 + 2 * _PER_CALL, 0xD7A4)
"""Syllables are decomposed by arithmetic and not by a table, so the first few stand for the rest."""


def _calls_for(count: int) -> range:
    return range(-(-count // _PER_CALL))


def _id_blocks(count: int) -> Space:
    def cases(item: int) -> list[Case]:
        ids = list(range(item * _PER_CALL, min(count, (item + 1) * _PER_CALL)))
        return [(Call("decode", ids),), (Call("decode", ids, {"skip_special_tokens": True}),)]

    return Space(f"all {count:,} ids, decoded in rows", 4, [_calls_for(count)], 700, cases, _PER_CALL)


def _marker_blocks(markers: Sequence[str], max_size: int) -> Space:
    def cases(item: int) -> Iterator[Case]:
        some = markers[item * _PER_CALL : (item + 1) * _PER_CALL]
        for before, after in _MARKER_SIDES:
            yield from packed(some, before, after, max_size)
        if not item:
            yield from packed([some[i % len(some)] for i in range(_MANY_MARKERS)], "", " and so on", max_size)

    claim = f"all markers ({len(markers):,}), in rows"
    return Space(claim, 4, [_calls_for(len(markers))], 16, cases, max(map(byte_length, markers)) + 10)


def _is_changed(text: str) -> bool:
    return not unicodedata.is_normalized("NFKD", text) or text.lower() != text


def _normalized_characters(max_size: int) -> Space:
    """A normalizer's tables are sparse, so the sweep of all code points takes long to get through them."""
    starts = (start for codes in POPULATED for start in codes[::_PER_CALL] if start not in _HANGUL)
    blocks = filter(_is_changed, (span(start, start + _PER_CALL) for start in starts))
    chars = [char for block in blocks for char in block if _is_changed(char)]

    def cases(item: int) -> list[Case]:
        return packed(chars[item * _PER_CALL : (item + 1) * _PER_CALL], " ", "", max_size)

    claim = "the characters that a normal form or lowercasing changes"
    return Space(claim, 4, [_calls_for(len(chars))], 40, cases, 8)


def _merge_rivals(tokens: Sequence[str], max_size: int) -> Space:
    rivals, calls = Rivals(tokens), len(_calls_for(len(tokens)))

    def cases(item: int) -> list[Case]:
        dice, (call, turn) = Dice(item), divmod(item, TURNS)
        ranks = range(len(tokens))[call * _PER_CALL : (call + 1) * _PER_CALL]
        return packed([rivals.overlap(rank, turn, dice) for rank in ranks], "", "\n", max_size)

    claim = f"all {len(tokens):,} vocabulary entries that are whole text, overlapping {TURNS} others"
    # Early merges make the commonest tokens, so a slip among them does the most harm.
    ends = [TURNS * (calls // part) for part in (32, 8, 3, 1)]
    tiers = [range(start, end) for start, end in pairwise((0, *ends))]
    return Space(claim, 5, tiers, 60, cases, 2 * max(map(byte_length, tokens)) + 2)


def table_spaces(context: Context) -> Mapping[str, Space]:
    vocabulary, max_size, found = context.vocabulary, context.max_size, {}
    if "encode" in context.operations:
        found["normalized_characters"] = _normalized_characters(max_size)
        if vocabulary.markers:
            found["marker_blocks"] = _marker_blocks(vocabulary.markers, max_size)
        if vocabulary.tokens:
            found["merge_rivals"] = _merge_rivals(vocabulary.tokens, max_size)
    if "decode" in context.operations:
        found["id_blocks"] = _id_blocks(vocabulary.size)
    return {name: space for name, space in found.items() if space.min_size <= max_size}
