"""Families for what a tokenizer keeps between texts: caches, batches and threads."""

from collections.abc import Iterator
from itertools import combinations

from tokfuzz.engines.hypothesis.generator import CaseGenerator
from tokfuzz.engines.hypothesis.multiply import atoms, splices
from tokfuzz.model.case import Call, Case
from tokfuzz.model.operations import OPERATIONS
from tokfuzz_strategies.markers import marker, whole_marker
from tokfuzz_strategies.mixes import FRAGMENTS, fragment, mixed_text
from tokfuzz_strategies.parts import join
from tokfuzz_strategies.prefixes import original, prefix_parts, tails, twin
from tokfuzz_strategies.realistic import document_parts
from tokfuzz_strategies.runs import run_parts
from tokfuzz_strategies.sizes import log_uniform, size

_PREFIX_BYTES = 32_000


def _with_random_start(gen: CaseGenerator, prefix: str) -> str:
    """Randomize the prefix's first letters, so that a case does not hit what earlier cases left in a cache."""
    return "".join(gen.dice.picks("etaoinshrdlu", 4)) + prefix[4:] if len(prefix) > 8 else prefix


def prefixes(low: int, high: int, gen: CaseGenerator) -> Iterator[Case]:
    dice = gen.dice
    prefix = join(gen.roll(prefix_parts, *gen.sizes(low, high)))[: max(0, gen.max_size - 16)]
    if dice.chance(0.15):
        prefix += gen.roll(whole_marker) + dice.pick(("", "a", "\n"))
    endings = gen.roll(tails)
    # A shorter prefix is tried with more endings, so that every size of prefix gets about the same time.
    more = [gen.roll(tails) for _ in range(min(12, _PREFIX_BYTES // (len(prefix) + 1)))]
    for options in (endings, *more):
        pairs = list(combinations(options, 2))
        # The first pair is always tried, because one of its two texts is a prefix of the other.
        for pair in pairs if len(prefix) < 1000 else pairs[:1] + dice.picks(pairs, dice.below(2)):
            start, (first, second) = _with_random_start(gen, prefix), dice.shuffled(pair)
            yield gen.sequence([start + first, start + second, start + first])
    if dice.chance(0.15):
        growing = [_with_random_start(gen, prefix)]
        for _ in range(4):
            growing.append(growing[-1] + gen.roll(fragment))
        yield gen.sequence(growing)
    if dice.chance(0.1):
        yield gen.sequence([ending + prefix for ending in endings])


def twins(gen: CaseGenerator) -> Iterator[Case]:
    """Texts that barely differ, encoded one after another, which a cache with a weak key would confuse."""
    dice = gen.dice
    for _ in range(20):
        text = gen.roll(original, min(gen.max_size, dice.pick((100, 100, 600, 600, 10_000))))
        others = [twin(dice, text) for _ in range(8 if len(text) < 600 else 3)]
        for other in others:
            yield gen.sequence([text, other, text] if dice.chance(0.7) else [other, text])
        yield from gen.singles([dice.pick(" \n").join([text, *others, text])])
        # Send one text to every operation, in case a cache's key leaves out the operation or its options.
        marked = text + gen.roll(marker)
        yield tuple(gen.sequence([marked], call_kind)[0] for call_kind in dice.shuffled(gen.call_kinds) * 2)
        # Short texts after a longer one show whether its data stays behind in a reused buffer.
        yield gen.sequence([text, text[: dice.below(4)], gen.roll(fragment)])


def batches(op: str, gen: CaseGenerator) -> Iterator[Case]:
    dice = gen.dice
    pool = [gen.roll(mixed_text), "", *splices(dice, atoms(gen, dice.picks(FRAGMENTS, 2), 20), 60)]
    for _ in range(12):
        count = size(dice, 1, 300) if dice.chance(0.25) else dice.between(2, 8)
        texts = dice.picks(pool[: log_uniform(dice, 2, len(pool))] if dice.chance(0.3) else pool, count)
        match dice.below(8):
            case 0 | 1:
                long = gen.roll(dice.pick((run_parts, document_parts)), *gen.sizes(100, 70_000))
                texts[dice.below(count)] = join(long)
            case 2:
                prefix = join(gen.roll(prefix_parts, *gen.sizes(16, 10_000)))
                texts = [prefix + ending for ending in gen.roll(tails)] * 2
            case 3:
                texts += [twin(dice, text) for text in texts[:8]]
            case 4:
                texts.insert(dice.below(count + 1), "")
        if not OPERATIONS[op].threaded and dice.chance(0.02):
            texts = []
        yield (Call(op, [text[: gen.max_size] for text in texts]),)
