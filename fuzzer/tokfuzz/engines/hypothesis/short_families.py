"""Families of short texts. Each function gives one round of cases."""

from collections.abc import Iterator, Sequence
from itertools import product

from tokfuzz.engines.hypothesis.generator import ENCODE, CallKind, CaseGenerator
from tokfuzz.engines.hypothesis.multiply import atoms, in_contexts, splices, variants
from tokfuzz.model.case import Case
from tokfuzz_strategies.boundaries import motif
from tokfuzz_strategies.characters import CLASSES, NEIGHBOURS, POPULATED, REVEALING, group_list, span
from tokfuzz_strategies.dice import Dice, Fragment
from tokfuzz_strategies.mixes import FRAGMENTS, mixed_parts
from tokfuzz_strategies.parts import Parts, join, spliced
from tokfuzz_strategies.tokens import seam, tokens_of
from tokfuzz_strategies.unicode import PLANES, oddity, surrogate_parts

_POOLS = 4
"""For each shape that Hypothesis draws."""
_CLASSES = tuple(CLASSES.values())
_BLOCK = 128


def _multiplied(
    unit: CaseGenerator, shape: Parts, kinds: list[Fragment], way: CallKind | None = None
) -> Iterator[Case]:
    dice, text = unit.dice, join(shape)
    yield from unit.singles(in_contexts(dice, text) + variants(dice, text), way)
    for _ in range(_POOLS):
        pool = atoms(unit, kinds or dice.picks(FRAGMENTS, 2), dice.pick((6, 16, 32)))
        pool.append(dice.pick(shape)[0] if shape else "")
        yield from unit.singles(pool + splices(dice, pool, 160), way)


def short(unit: CaseGenerator) -> Iterator[Case]:
    return _multiplied(unit, unit.draw(mixed_parts), [], ENCODE)


def of_kind(kind: Fragment, unit: CaseGenerator) -> Iterator[Case]:
    yield from _multiplied(unit, unit.draw(spliced, kind), [kind])
    for _ in range(3):
        yield from unit.singles(in_contexts(unit.dice, unit.roll(kind)))


def unicode(unit: CaseGenerator) -> Iterator[Case]:
    yield from of_kind(oddity, unit)
    dice = unit.dice
    chars = [char for group in dice.picks(group_list(), 8) for char in dice.picks(group, 4)]
    contexts = (*REVEALING, ("", ""), (dice.pick(NEIGHBOURS), dice.pick(NEIGHBOURS)))
    yield from unit.singles([before + char + after for char in chars for before, after in contexts])
    yield from unit.singles([join(unit.roll(surrogate_parts))])


def classes(unit: CaseGenerator) -> Iterator[Case]:
    """Every string over a few characters: a hand-written splitter is a small state machine."""
    dice = unit.dice
    letters, length = dice.pick(((3, 5), (4, 4), (6, 3)))
    common = dice.picks(_CLASSES[:9], letters - 1)
    alphabet = dict.fromkeys(dice.pick(members) for members in (*common, dice.pick(_CLASSES)))
    if dice.chance(0.5):
        alphabet[unit.roll(motif)] = None
    before = dice.pick(("", "", "the", "a "))
    yield from unit.singles([before + "".join(chars) for chars in product(alphabet, repeat=length)])
    yield from unit.singles(variants(dice, unit.roll(seam)) + in_contexts(dice, unit.roll(seam)))


def _dealt(unit: CaseGenerator, starts: Sequence[int], count: int) -> list[int]:
    """This unit's share of a shuffle, so that a few units miss nothing, as draws with replacement would."""
    order = Dice(unit.context.seed).shuffled(starts)
    return [order[(unit.index * count + i) % len(order)] for i in range(min(count, len(order)))]


def code_points(unit: CaseGenerator) -> Iterator[Case]:
    """A block of code points in each call, for a wrong entry in a table that no property singles out."""
    dice = unit.dice
    for start in _dealt(unit, [start for codes in POPULATED for start in codes[::_BLOCK]], 420):
        yield from unit.singles([dice.pick("   a\n").join(span(start, start + _BLOCK))])
    while True:
        plane = dice.below(17) if dice.chance(0.3) else dice.pick(PLANES)
        start = plane * 0x10000 + dice.below(0x10000 // _BLOCK) * _BLOCK
        glue = dice.pick(("", *[after + before for before, after in REVEALING]))
        yield from unit.singles([glue.join(span(start, start + _BLOCK))])


def token_blocks(unit: CaseGenerator) -> Iterator[Case]:
    """Many tokens in each call, for a wrong entry in a vocabulary or a merge table."""
    dice, tokens = unit.dice, tokens_of(unit.vocabulary)
    for start in _dealt(unit, range(0, len(tokens), _BLOCK), 140):
        yield from unit.singles([dice.pick("\n1").join(tokens[start : start + _BLOCK])])
    while True:
        yield from unit.singles([dice.pick(("", "", " ")).join(dice.picks(tokens, _BLOCK))])
