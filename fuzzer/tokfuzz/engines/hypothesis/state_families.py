"""Families for what a tokenizer keeps between texts: caches, batches and threads."""

from collections.abc import Iterator
from itertools import combinations

from tokfuzz.engines.hypothesis.generator import CaseGenerator
from tokfuzz.engines.hypothesis.multiply import atoms, splices
from tokfuzz.model.case import Call, Case
from tokfuzz_strategies.markers import marker, whole_marker
from tokfuzz_strategies.mixes import FRAGMENTS, fragment, mixed_text
from tokfuzz_strategies.parts import join
from tokfuzz_strategies.prefixes import original, prefix_parts, tails, twin
from tokfuzz_strategies.realistic import document_parts
from tokfuzz_strategies.runs import run_parts
from tokfuzz_strategies.sizes import log_uniform, size

_PREFIX_BYTES = 32_000


def _salted(unit: CaseGenerator, prefix: str) -> str:
    """With a start of its own, a case does not hit what the one before it left in a cache."""
    return "".join(unit.dice.picks("etaoinshrdlu", 4)) + prefix[4:] if len(prefix) > 8 else prefix


def prefixes(low: int, high: int, unit: CaseGenerator) -> Iterator[Case]:
    dice = unit.dice
    prefix = join(unit.roll(prefix_parts, *unit.sizes(low, high)))[: max(0, unit.max_size - 16)]
    if dice.chance(0.15):
        prefix += unit.roll(whole_marker) + dice.pick(("", "a", "\n"))
    endings = unit.draw(tails)
    # A shorter prefix is tried with more tails, so that every size gets about the same time.
    more = [unit.roll(tails) for _ in range(min(12, _PREFIX_BYTES // (len(prefix) + 1)))]
    for options in (endings, *more):
        pairs = list(combinations(options, 2))
        # In the first pair, one text ends where the other goes on.
        for pair in pairs if len(prefix) < 1000 else pairs[:1] + dice.picks(pairs, dice.below(2)):
            start, (first, second) = _salted(unit, prefix), dice.shuffled(pair)
            yield unit.sequence([start + first, start + second, start + first])
    if dice.chance(0.15):
        growing = [_salted(unit, prefix)]
        for _ in range(4):
            growing.append(growing[-1] + unit.roll(fragment))
        yield unit.sequence(growing)
    if dice.chance(0.1):
        yield unit.sequence([ending + prefix for ending in endings])


def twins(unit: CaseGenerator) -> Iterator[Case]:
    dice = unit.dice
    for make in (unit.draw, *[unit.roll] * 20):
        text = make(original, min(unit.max_size, dice.pick((100, 100, 600, 600, 10_000))))
        others = [twin(dice, text) for _ in range(8 if len(text) < 600 else 3)]
        for other in others:
            yield unit.sequence([text, other, text] if dice.chance(0.7) else [other, text])
        yield from unit.singles([dice.pick(" \n").join([text, *others, text])])
        # The same text by another operation, for a cache whose key leaves out the flags.
        marked = text + unit.roll(marker)
        yield tuple(unit.sequence([marked], way)[0] for way in dice.shuffled(unit.distinct_ways) * 2)
        # What a long call leaves in a reused buffer.
        yield unit.sequence([text, text[: dice.below(4)], unit.roll(fragment)])


def batches(op: str, unit: CaseGenerator) -> Iterator[Case]:
    dice = unit.dice
    pool = [unit.draw(mixed_text), "", *splices(dice, atoms(unit, dice.picks(FRAGMENTS, 2), 20), 60)]
    for _ in range(12):
        count = size(dice, 1, 300) if dice.chance(0.25) else dice.between(2, 8)
        texts = dice.picks(pool[: log_uniform(dice, 2, len(pool))] if dice.chance(0.3) else pool, count)
        match dice.below(8):
            case 0 | 1:
                long = unit.roll(dice.pick((run_parts, document_parts)), *unit.sizes(100, 70_000))
                texts[dice.below(count)] = join(long)
            case 2:
                prefix = join(unit.roll(prefix_parts, *unit.sizes(16, 10_000)))
                texts = [prefix + ending for ending in unit.roll(tails)] * 2
            case 3:
                texts += [twin(dice, text) for text in texts[:8]]
            case 4:
                texts.insert(dice.below(count + 1), "")
        if op == "encode_batch" and dice.chance(0.02):
            texts = []
        yield (Call(op, [text[: unit.max_size] for text in texts]),)
