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

_POOLS_PER_SHAPE = 4
_CLASSES = tuple(CLASSES.values())
_BLOCK = 128


def _multiplied(
    gen: CaseGenerator, shape: Parts, kinds: list[Fragment], call_kind: CallKind | None = None
) -> Iterator[Case]:
    dice, text = gen.dice, join(shape)
    yield from gen.singles(in_contexts(dice, text) + variants(dice, text), call_kind)
    for _ in range(_POOLS_PER_SHAPE):
        pool = atoms(gen, kinds or dice.picks(FRAGMENTS, 2), dice.pick((6, 16, 32)))
        pool.append(dice.pick(shape)[0] if shape else "")
        yield from gen.singles(pool + splices(dice, pool, 160), call_kind)


def short(gen: CaseGenerator) -> Iterator[Case]:
    return _multiplied(gen, gen.roll(mixed_parts), [], ENCODE)


def of_kind(kind: Fragment, gen: CaseGenerator) -> Iterator[Case]:
    yield from _multiplied(gen, gen.roll(spliced, kind), [kind])
    for _ in range(3):
        yield from gen.singles(in_contexts(gen.dice, gen.roll(kind)))


def unicode(gen: CaseGenerator) -> Iterator[Case]:
    yield from of_kind(oddity, gen)
    dice = gen.dice
    chars = [char for group in dice.picks(group_list(), 8) for char in dice.picks(group, 4)]
    contexts = (*REVEALING, ("", ""), (dice.pick(NEIGHBOURS), dice.pick(NEIGHBOURS)))
    yield from gen.singles([before + char + after for char in chars for before, after in contexts])
    yield from gen.singles([join(gen.roll(surrogate_parts))])


def classes(gen: CaseGenerator) -> Iterator[Case]:
    """Every string over a few characters. This reaches each state of a small hand-written splitter."""
    dice = gen.dice
    letters, length = dice.pick(((3, 5), (4, 4), (6, 3)))
    common = dice.picks(_CLASSES[:9], letters - 1)
    alphabet = dict.fromkeys(dice.pick(members) for members in (*common, dice.pick(_CLASSES)))
    if dice.chance(0.5):
        alphabet[gen.roll(motif)] = None
    before = dice.pick(("", "", "the", "a "))
    yield from gen.singles([before + "".join(chars) for chars in product(alphabet, repeat=length)])
    yield from gen.singles(variants(dice, gen.roll(seam)) + in_contexts(dice, gen.roll(seam)))


def _next_of_shuffle(gen: CaseGenerator, starts: Sequence[int], count: int) -> list[int]:
    """This unit of work's slice of one fixed shuffle. Successive units cover every start, unlike random picks."""
    order = Dice(gen.context.seed).shuffled(starts)
    return [order[(gen.index * count + i) % len(order)] for i in range(min(count, len(order)))]


def code_points(gen: CaseGenerator) -> Iterator[Case]:
    """A block of code points in each call. This finds a single wrong entry in a library's Unicode tables."""
    dice = gen.dice
    for start in _next_of_shuffle(gen, [start for codes in POPULATED for start in codes[::_BLOCK]], 420):
        yield from gen.singles([dice.pick("   a\n").join(span(start, start + _BLOCK))])
    while True:
        plane = dice.below(17) if dice.chance(0.3) else dice.pick(PLANES)
        start = plane * 0x10000 + dice.below(0x10000 // _BLOCK) * _BLOCK
        glue = dice.pick(("", *[after + before for before, after in REVEALING]))
        yield from gen.singles([glue.join(span(start, start + _BLOCK))])


def token_blocks(gen: CaseGenerator) -> Iterator[Case]:
    """Many tokens in each call. This finds a single wrong entry in a vocabulary or a merge table."""
    dice, tokens = gen.dice, tokens_of(gen.vocabulary)
    for start in _next_of_shuffle(gen, range(0, len(tokens), _BLOCK), 140):
        yield from gen.singles([dice.pick("\n1").join(tokens[start : start + _BLOCK])])
    while True:
        yield from gen.singles([dice.pick(("", "", " ")).join(dice.picks(tokens, _BLOCK))])
