"""Families in which length matters. Each function gives one round of cases."""

from collections.abc import Callable, Iterator

from tokfuzz.engines.hypothesis.generator import CaseGenerator
from tokfuzz.engines.hypothesis.multiply import atoms
from tokfuzz.engines.hypothesis.short_families import of_kind
from tokfuzz.model.case import Case
from tokfuzz_strategies.boundaries import FILLERS, dense_parts, filled, motif, padding, placed_parts
from tokfuzz_strategies.characters import NEIGHBOURS
from tokfuzz_strategies.mixes import FRAGMENTS, fragment
from tokfuzz_strategies.parts import Parts, join
from tokfuzz_strategies.realistic import document_parts
from tokfuzz_strategies.runs import PLAIN_UNITS, run_parts, run_unit, unbroken_parts
from tokfuzz_strategies.sizes import log_uniform, round_size, size
from tokfuzz_strategies.tokens import focused, seams_by_pair, tokens_of
from tokfuzz_strategies.whitespace import whitespace_parts

SMALL, MEDIUM, LARGE = 1_100, 17_000, 200_000
"""The upper ends of the size classes. Each is a family, so that time is shared out among them."""
_BLANKS = " \t\x0b\x0c\xa0"


def _resized(parts: Parts, change: int) -> str:
    longest = max(range(len(parts)), key=lambda i: parts[i][1], default=0)
    return join((text, count + change * (i == longest)) for i, (text, count) in enumerate(parts))


def runs(unit: CaseGenerator) -> Iterator[Case]:
    dice, (low, high) = unit.dice, unit.sizes(4, SMALL)
    shapes = [unit.draw(run_parts, low, high), unit.roll(whitespace_parts, high)]
    for shape in shapes + [unit.roll(run_parts, low, high) for _ in range(8)]:
        texts = [_resized(shape, change) for change in (0, 1, -1, dice.between(2, 9))]
        texts += [dice.pick(NEIGHBOURS) + texts[0] + after for after in dice.picks(NEIGHBOURS, 3)]
        yield from unit.singles(texts)
    repeated, before, after = unit.roll(run_unit), dice.pick(NEIGHBOURS), dice.pick(NEIGHBOURS)
    yield from unit.singles(before + repeated * count + after for count in range(1, 72 // len(repeated) + 4))


def pieces(unit: CaseGenerator) -> Iterator[Case]:
    dice = unit.dice
    for make in (unit.draw, *[unit.roll] * 15):
        text = join(make(unbroken_parts, *unit.sizes(6, SMALL)))
        yield from unit.singles([text, text[1:], text + dice.pick(NEIGHBOURS), text + unit.roll(fragment)])


def alignment(unit: CaseGenerator) -> Iterator[Case]:
    """A motif at each offset of a word, a vector register or a small buffer."""
    dice = unit.dice
    text, filler = unit.roll(motif), dice.pick((*FILLERS, *PLAIN_UNITS))
    edge = round_size(dice, 8, SMALL) if dice.chance(0.5) else dice.pick((8, 16, 32, 64))
    after = dice.pick(("", filler, filler * 4, join(padding(filler, edge, in_bytes=True))))
    offsets = range(max(0, edge - min(len(text.encode()), 16) - 2), edge + 3)
    yield from unit.singles(join(padding(filler, offset, in_bytes=True)) + text + after for offset in offsets)


def documents(unit: CaseGenerator) -> Iterator[Case]:
    dice = unit.dice
    text = join(unit.draw(document_parts, *unit.sizes(2000, 6000)))
    for _ in range(60):
        start = dice.below(len(text))
        excerpt = text[start : start + log_uniform(dice, 10, 3000)]
        cut = dice.below(len(excerpt) + 1)
        extra = unit.roll(fragment) if dice.chance(0.5) else ""
        yield from unit.singles([excerpt[:cut] + extra + excerpt[cut:]])


def _varied(unit: CaseGenerator, low: int, high: int) -> str:
    """Many different pieces, which fill caches, and then the first ones again."""
    dice, length = unit.dice, size(unit.dice, low, high)
    if dice.chance(0.5):
        text = " ".join(dice.picks(tokens_of(unit.vocabulary), length // 6 + 1))
    else:
        text = "".join(dice.picks([*atoms(unit, dice.picks(FRAGMENTS, 2), 100), *" " * 30], length // 3 + 1))
    return (text[: length - length // 8] + text)[:length]


def _sized(unit: CaseGenerator, recipes: list[Callable[..., Parts]], low: int, high: int) -> Iterator[Case]:
    dice, sizes = unit.dice, unit.sizes(low, high)
    make = unit.draw if low >= MEDIUM or dice.chance(0.2) else unit.roll
    text = _varied(unit, *sizes) if dice.chance(0.1) else join(make(dice.pick(recipes), *sizes))
    if dice.chance(0.3):
        # A path for long input may lack any feature of the ordinary one.
        extra = "".join([unit.roll(fragment) for _ in range(dice.pick((1, 1, 8)))])
        cut = dice.pick((0, len(text), dice.below(len(text) + 1)))
        text = text[:cut] + extra + text[cut:]
    yield from unit.singles([text])


def medium(unit: CaseGenerator) -> Iterator[Case]:
    recipes: list[Callable[..., Parts]] = [run_parts, run_parts, unbroken_parts, dense_parts, document_parts]
    return _sized(unit, recipes, SMALL // 2, MEDIUM)


def boundaries(unit: CaseGenerator) -> Iterator[Case]:
    return _sized(
        unit, [placed_parts, placed_parts, dense_parts], 200, unit.dice.pick((MEDIUM, MEDIUM, MEDIUM, LARGE))
    )


def long_runs(unit: CaseGenerator) -> Iterator[Case]:
    return _sized(unit, [run_parts, run_parts, run_parts, unbroken_parts], MEDIUM, LARGE)


def chunks(unit: CaseGenerator) -> Iterator[Case]:
    """Libraries divide text at whitespace. Units take such places in turn, since chance would need many."""
    seams = seams_by_pair(unit.vocabulary)
    pairs = [pair for pair in seams if pair[0].isspace() or pair[1].isspace()]
    turns = [pair for pair in pairs if pair[0] == "\n"], [pair for pair in pairs if pair[0] != "\n"]
    turn = turns[unit.index % 2]
    spanning = unit.dice.picks(seams[turn[unit.index // 2 % len(turn)]], 8)
    length = size(unit.dice, *unit.sizes(2 * LARGE // 3, LARGE))
    yield from unit.singles([join(filled(unit.dice, [text + "a" for text in spanning], length))])
    while True:
        yield from _sized(unit, [*[dense_parts] * 5, document_parts], 2 * MEDIUM, LARGE)


def focus(unit: CaseGenerator) -> Iterator[Case]:
    """Mostly short, but a changed setting may also be a limit on length."""
    yield from of_kind(focused, unit)
    text = join(unit.roll(document_parts, *unit.sizes(64, MEDIUM)))
    yield from unit.singles([text + unit.roll(focused), unit.roll(focused) * size(unit.dice, 2, 300)])


def huge(unit: CaseGenerator) -> Iterator[Case]:
    """A campaign affords few of these, so every other one is a plain run that passes most limits at once."""
    if unit.index % 2:
        yield from _sized(unit, [run_parts, dense_parts, placed_parts, document_parts], LARGE, unit.max_size)
        return
    # Half of them are blank, since split patterns backtrack over blanks alone.
    turn = unit.context.seed + unit.index // 4
    repeated = PLAIN_UNITS[turn % len(PLAIN_UNITS)] if unit.index % 4 else unit.dice.pick(_BLANKS)
    first_turn = unit.index < 2 * len(PLAIN_UNITS)
    length = unit.max_size // 2 if first_turn else size(unit.dice, unit.max_size // 2, unit.max_size)
    text = repeated * (length // len(repeated)) + unit.dice.pick(NEIGHBOURS)
    # Each entry point has its own way to fail at a limit.
    ways = [way for way in unit.distinct_ways if way[0] != "encode_offsets" and not way[1]]
    yield tuple(unit.sequence([text], way)[0] for way in reversed(ways or unit.distinct_ways))
