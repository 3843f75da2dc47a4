"""Finds whether a bug is about the characters that a vocabulary has no token for.

Those are scattered over all classes and blocks, so probing by class would list one such bug many times.
"""

import string
from functools import lru_cache
from itertools import compress, filterfalse, groupby

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.characters import class_members
from tokfuzz.triage.generalize.character_sets import ASCII, Members, Probe

_SAMPLE = 8
_COMMON = "a1.é中о’😀"
_SCALARS = (range(0x09), range(0x0E, 0x20), range(0x21, 0xD800), range(0xE000, 0x110000))


def unspelled_members(char: str, probe: Probe, tokens: TokenTable) -> Members | None:
    """All characters without a token, if `char` is one, a sample of them shows the bug, and no other does."""
    if not tokens.cannot_spell(char):
        return None
    pool = sorted(filter(tokens.cannot_spell, {*ASCII, *"".join(class_members().values())} - {char}))
    results = probe(pool[:: 1 + len(pool) // _SAMPLE])
    if False in results or results.count(True) * 2 <= len(results):
        return None
    controls = probe(list(filterfalse(tokens.cannot_spell, _COMMON)))
    if any(controls) or False not in controls:
        return None
    # Everyday text is full of whitespace, which libraries often treat apart. So only those that show the bug count.
    blanks = list(filter(tokens.cannot_spell, string.whitespace))
    return Members({char, *compress(blanks, probe(blanks))}, ranges=list(_ranges(tokens)))


@lru_cache(maxsize=2)
def _ranges(tokens: TokenTable) -> list[tuple[int, int]]:
    """The code points that have no token, apart from ASCII whitespace."""
    stretches = (groupby(codes, lambda code: tokens.cannot_spell(chr(code))) for codes in _SCALARS)
    unspelled = (list(codes) for each in stretches for is_unspelled, codes in each if is_unspelled)
    return [(codes[0], codes[-1]) for codes in unspelled]
