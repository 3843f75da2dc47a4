"""Derives many texts from a few short ones, at about a microsecond for each."""

from collections.abc import Sequence

from tokfuzz.engines.hypothesis.generator import CaseGenerator
from tokfuzz_strategies.characters import MEMBERS, NEIGHBOURS, REVEALING, classmates
from tokfuzz_strategies.dice import Dice, Fragment
from tokfuzz_strategies.mixes import FRAGMENTS
from tokfuzz_strategies.tokens import focused


def atoms(gen: CaseGenerator, kinds: Sequence[Fragment], count: int) -> list[str]:
    """A pool of `count` fragments, of the given kinds and of one or two random other kinds.

    With few kinds in a pool, those kinds often stand side by side. And a bug that one kind sets off easily stays
    out of most texts, where it would hide other bugs.
    """
    dice, vocabulary = gen.dice, gen.vocabulary
    kinds = [*kinds, *kinds, *dice.picks(FRAGMENTS, dice.between(1, 2))]
    if vocabulary.focus:
        kinds += [focused] * (len(kinds) // 2)
    return [kind(dice, vocabulary) for kind in dice.picks(kinds, count)]


def splices(dice: Dice, pool: Sequence[str], count: int) -> list[str]:
    """About `count` texts, each made of two to eight fragments from the pool and ordinary characters."""
    pool = [*pool, *dice.picks(NEIGHBOURS, len(pool) // 2 + 1)]
    texts: list[str] = []
    for width, share in ((2, 0.3), (3, 0.35), (4, 0.2), (dice.between(5, 8), 0.15)):
        picks = iter(dice.picks(pool, int(count * share) * width))
        texts += map("".join, zip(*[picks] * width, strict=True))
    return texts


def in_contexts(dice: Dice, text: str) -> list[str]:
    """The text alone, in each revealing context, and next to one member of every character class."""
    before, after = dice.pick(NEIGHBOURS), dice.pick(NEIGHBOURS)
    return [
        text,
        *[text.join(context) for context in REVEALING],
        *[member + text + after for member in MEMBERS],
        *[before + text + member for member in MEMBERS],
    ]


def variants(dice: Dice, text: str) -> list[str]:
    """Near copies of the text: cut, in another case, or with one character swapped, dropped, repeated or added."""
    texts = [text.upper(), text.lower(), text.title(), text.swapcase(), text + text]
    for at in dict.fromkeys(dice.picks(range(len(text)), 3 if text else 0)):
        head, char, tail = text[:at], text[at], text[at + 1 :]
        others = {*dice.picks(classmates(char), 6), *dice.picks(MEMBERS, 6)}
        texts += [head + other + tail for other in sorted(others)]
        texts += [head + other + char + tail for other in dice.picks(MEMBERS, 4)]
        texts += [head + char * count + tail for count in (0, 2, 3, 4, dice.between(5, 40))]
        texts += [head + char, char + tail, head + char.swapcase() + tail]
    return texts
