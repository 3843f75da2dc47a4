"""Families in which length matters. Each function gives one round of cases."""

from collections.abc import Callable, Iterator
from itertools import product

from tokfuzz.engines.hypothesis.generator import CaseGenerator
from tokfuzz.engines.hypothesis.multiply import atoms
from tokfuzz.engines.hypothesis.short_families import of_kind
from tokfuzz.model.case import Case
from tokfuzz.model.operations import OPERATIONS
from tokfuzz_strategies.boundaries import FILLERS, dense_parts, motif, padding, placed_parts
from tokfuzz_strategies.characters import MEMBERS, NEIGHBOURS
from tokfuzz_strategies.mixes import FRAGMENTS, fragment
from tokfuzz_strategies.parts import Parts, join
from tokfuzz_strategies.realistic import document_parts
from tokfuzz_strategies.runs import PLAIN_UNITS, run_parts, run_unit, unbroken_parts
from tokfuzz_strategies.sizes import LADDER, log_uniform, round_size, size
from tokfuzz_strategies.tokens import focused, tokens_of
from tokfuzz_strategies.whitespace import whitespace_parts

SMALL, MEDIUM, LARGE = 1_100, 17_000, 200_000
"""The upper ends of the size classes. Each class has its own families, and so its own share of the time."""
_RUN_UNITS = tuple(dict.fromkeys((*PLAIN_UNITS, *MEMBERS)))
_RUNS_PER_UNIT = 5


def _resized(parts: Parts, change: int) -> str:
    longest = max(range(len(parts)), key=lambda i: parts[i][1], default=0)
    return join((text, count + change * (i == longest)) for i, (text, count) in enumerate(parts))


def runs(gen: CaseGenerator) -> Iterator[Case]:
    dice, (low, high) = gen.dice, gen.sizes(4, SMALL)
    shapes = [gen.roll(run_parts, low, high), gen.roll(whitespace_parts, high)]
    for shape in shapes + [gen.roll(run_parts, low, high) for _ in range(8)]:
        texts = [_resized(shape, change) for change in (0, 1, -1, dice.between(2, 9))]
        texts += [dice.pick(NEIGHBOURS) + texts[0] + after for after in dice.picks(NEIGHBOURS, 3)]
        yield from gen.singles(texts)
    repeated, before, after = gen.roll(run_unit), dice.pick(NEIGHBOURS), dice.pick(NEIGHBOURS)
    yield from gen.singles(before + repeated * count + after for count in range(1, 72 // len(repeated) + 4))


def pieces(gen: CaseGenerator) -> Iterator[Case]:
    dice = gen.dice
    for _ in range(16):
        text = join(gen.roll(unbroken_parts, *gen.sizes(6, SMALL)))
        yield from gen.singles([text, text[1:], text + dice.pick(NEIGHBOURS), text + gen.roll(fragment)])


def alignment(gen: CaseGenerator) -> Iterator[Case]:
    """A motif at each byte offset around the size of a machine word, a vector register or a small buffer."""
    dice = gen.dice
    text, filler = gen.roll(motif), dice.pick((*FILLERS, *PLAIN_UNITS))
    edge = round_size(dice, 8, SMALL) if dice.chance(0.5) else dice.pick((8, 16, 32, 64))
    after = dice.pick(("", filler, filler * 4, join(padding(filler, edge, in_bytes=True))))
    offsets = range(max(0, edge - min(len(text.encode()), 16) - 2), edge + 3)
    yield from gen.singles(join(padding(filler, offset, in_bytes=True)) + text + after for offset in offsets)


def documents(gen: CaseGenerator) -> Iterator[Case]:
    dice = gen.dice
    text = join(gen.roll(document_parts, *gen.sizes(2000, 6000)))
    for _ in range(60):
        start = dice.below(len(text))
        excerpt = text[start : start + log_uniform(dice, 10, 3000)]
        cut = dice.below(len(excerpt) + 1)
        extra = gen.roll(fragment) if dice.chance(0.5) else ""
        yield from gen.singles([excerpt[:cut] + extra + excerpt[cut:]])


def _varied(gen: CaseGenerator, low: int, high: int) -> str:
    """A text of many different words, which fills a cache, followed by its own beginning, which hits the cache."""
    dice, length = gen.dice, size(gen.dice, low, high)
    if dice.chance(0.5):
        text = " ".join(dice.picks(tokens_of(gen.vocabulary), length // 6 + 1))
    else:
        text = "".join(dice.picks([*atoms(gen, dice.picks(FRAGMENTS, 2), 100), *" " * 30], length // 3 + 1))
    return (text[: length - length // 8] + text)[:length]


def _sized(gen: CaseGenerator, recipes: list[Callable[..., Parts]], low: int, high: int) -> Iterator[Case]:
    dice, sizes = gen.dice, gen.sizes(low, high)
    text = _varied(gen, *sizes) if dice.chance(0.1) else join(gen.roll(dice.pick(recipes), *sizes))
    if dice.chance(0.3):
        # Add odd fragments, since a library's separate code for long input may lack features of its usual code.
        extra = "".join([gen.roll(fragment) for _ in range(dice.pick((1, 1, 8)))])
        cut = dice.pick((0, len(text), dice.below(len(text) + 1)))
        text = text[:cut] + extra + text[cut:]
    yield from gen.singles([text])


def medium(gen: CaseGenerator) -> Iterator[Case]:
    recipes: list[Callable[..., Parts]] = [run_parts, run_parts, unbroken_parts, dense_parts, document_parts]
    return _sized(gen, recipes, SMALL // 2, MEDIUM)


def _plain_run(gen: CaseGenerator, unit: str, length: int, *, in_every_way: bool) -> Case:
    # Each class gets few turns, so its run must stay plain: an ending that joins it would make it another piece.
    endings = [ending for ending in NEIGHBOURS if not (unit + ending[:1]).isspace() or not ending]
    text = unit * (min(length, gen.max_size - 2) // len(unit)) + gen.dice.pick(endings)
    plain = [(op, options) for op, options in gen.call_kinds if OPERATIONS[op].plain_encode and not options]
    kinds = (plain or gen.call_kinds)[: None if in_every_way else 1]
    return tuple(gen.sequence([text], call_kind)[0] for call_kind in reversed(kinds))


def long_runs(gen: CaseGenerator) -> Iterator[Case]:
    """Long pieces, for narrow counters and limits on a piece's length. A run passes every such limit below its own
    length, so the first units of work have one of each class. Later ones are random, and include documents."""
    classes = _RUN_UNITS[gen.index * _RUNS_PER_UNIT :][:_RUNS_PER_UNIT]
    for length, unit in product((SMALL, LADDER[2]), classes):
        yield _plain_run(gen, unit, length + gen.dice.below(64), in_every_way=False)
    while True:
        yield from _sized(gen, [run_parts, run_parts, unbroken_parts, document_parts], MEDIUM, LARGE)


def limits(gen: CaseGenerator) -> Iterator[Case]:
    """Megabyte texts. There is time for only a few, so half are plain runs, of each class in turn."""
    turn, is_random = divmod(gen.index, 2)
    if is_random:
        yield from _sized(gen, [run_parts, dense_parts, placed_parts, document_parts], LARGE, gen.max_size)
        return
    length = gen.max_size // 2 if turn < len(_RUN_UNITS) else size(gen.dice, gen.max_size // 2, gen.max_size)
    # Each way of encoding may fail differently at a limit.
    yield _plain_run(gen, _RUN_UNITS[turn % len(_RUN_UNITS)], length, in_every_way=True)


def focus(gen: CaseGenerator) -> Iterator[Case]:
    """Text aimed at a variant's changed setting. Some of it is long, since the setting may be a limit on length."""
    yield from of_kind(focused, gen)
    text = join(gen.roll(document_parts, *gen.sizes(64, MEDIUM)))
    yield from gen.singles([text + gen.roll(focused), gen.roll(focused) * size(gen.dice, 2, 300)])
