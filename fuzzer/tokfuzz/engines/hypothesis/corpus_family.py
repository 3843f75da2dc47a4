"""Mutates the cases that earlier work found interesting."""

from collections.abc import Iterator

from tokfuzz.engines.hypothesis.generator import CaseGenerator
from tokfuzz.engines.hypothesis.multiply import in_contexts, variants
from tokfuzz.engines.hypothesis.short_families import short
from tokfuzz.model.case import Call, Case, case_size, map_texts, texts_of
from tokfuzz.model.payloads import IDS, TEXT
from tokfuzz.model.text import without_surrogate_pairs
from tokfuzz_strategies.ids import known_id
from tokfuzz_strategies.mixes import fragment, mixed_text
from tokfuzz_strategies.sizes import log_uniform, size

_SHORT = 200
_MAX_GROWTH = 5_000


def _mutated_text(gen: CaseGenerator, text: str, donor: str) -> str:
    dice = gen.dice
    start = dice.below(len(text) + 1)
    stop = start + log_uniform(dice, 1, 16)
    head, middle, tail = text[:start], text[start:stop], text[stop:]
    match dice.below(7):
        case 0:
            text = head + tail
        case 1:
            text = head + gen.roll(fragment) + middle + tail
        case 2:
            text = head + gen.roll(fragment) + tail
        case 3:
            text = head + middle * (size(dice, 2, _MAX_GROWTH) // (len(middle) or 1) + 1) + tail
        case 4:
            text = head + donor[dice.below(len(donor) + 1) :]
        case 5:
            text = dice.pick((head + middle, middle + tail))
        case _:
            text = head + middle.swapcase() + tail
    return without_surrogate_pairs(text)[: gen.max_size]


def _mutated(gen: CaseGenerator, case: Case, donor: str) -> Case:
    """Mutate one of the case's texts wherever it occurs, so that calls that were equal stay equal."""
    dice = gen.dice
    texts = [text for call in case for text in texts_of(call)]
    if not texts:
        return tuple(_mutated_ids(gen, call) if call.holds(IDS) else call for call in case)
    old = dice.pick(texts)
    new = _mutated_text(gen, old, donor)
    return tuple(map_texts(call, lambda text: new if text == old else text[: gen.max_size]) for call in case)


def _mutated_ids(gen: CaseGenerator, call: Call) -> Call:
    dice, ids = gen.dice, call.ids
    at = dice.below(len(ids) + 1)
    inserted = dice.pick(([], [gen.roll(known_id)], ids[at : at + 3] * log_uniform(dice, 1, 40)))
    return call.with_payload((ids[:at] + inserted + ids[at + dice.below(2) :])[: gen.max_size])


def _offered(gen: CaseGenerator, call: Call) -> bool:
    needed = {call.op, "add_special_tokens"} if call.option("add_special_tokens") else {call.op}
    # If a pair grows while its `max_length` stays, the number of windows grows with the square of its length.
    return needed <= gen.context.operations and not call.operation.payload_type.spread


def corpus(gen: CaseGenerator) -> Iterator[Case]:
    dice, cases = gen.dice, gen.context.corpus
    # Half of the picks favour the newest cases, which have been mutated least.
    recent = cases and dice.chance(0.5)
    case = cases[-log_uniform(dice, 1, len(cases))] if recent else dice.pick(cases or [()])
    case = tuple(call for call in case if _offered(gen, call))
    if not case:
        yield from gen.singles(variants(dice, gen.roll(mixed_text))) if cases else short(gen)
        return
    donor = dice.pick([text for call in dice.pick(cases) for text in texts_of(call)] or [""])
    for _ in range(max(1, min(12, 20_000 // (case_size(case) + 1)))):
        yield _mutated(gen, case, donor)
    if case[-1].holds(TEXT):
        text = case[-1].text
        start = dice.below(len(text)) if len(text) > _SHORT else 0
        text = text[start : start + _SHORT]
        yield from gen.singles(map(without_surrogate_pairs, variants(dice, text) + in_contexts(dice, text)))
