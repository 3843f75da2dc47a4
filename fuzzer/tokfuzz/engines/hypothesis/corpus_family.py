"""Mutates the cases that earlier work found interesting."""

from collections.abc import Iterator

from tokfuzz.engines.hypothesis.generator import CaseGenerator
from tokfuzz.engines.hypothesis.multiply import in_contexts, variants
from tokfuzz.engines.hypothesis.short_families import short
from tokfuzz.model.case import Call, Case, case_size, map_texts, texts_of
from tokfuzz.model.text import without_surrogate_pairs
from tokfuzz_strategies.ids import known_id
from tokfuzz_strategies.mixes import fragment, mixed_text
from tokfuzz_strategies.sizes import log_uniform, size

_SHORT = 200
_MAX_GROWTH = 5_000


def _mutated_text(unit: CaseGenerator, text: str, donor: str) -> str:
    dice = unit.dice
    start = dice.below(len(text) + 1)
    stop = start + log_uniform(dice, 1, 16)
    head, middle, tail = text[:start], text[start:stop], text[stop:]
    match dice.below(7):
        case 0:
            text = head + tail
        case 1:
            text = head + unit.roll(fragment) + middle + tail
        case 2:
            text = head + unit.roll(fragment) + tail
        case 3:
            text = head + middle * (size(dice, 2, _MAX_GROWTH) // (len(middle) or 1) + 1) + tail
        case 4:
            text = head + donor[dice.below(len(donor) + 1) :]
        case 5:
            text = dice.pick((head + middle, middle + tail))
        case _:
            text = head + middle.swapcase() + tail
    return without_surrogate_pairs(text)[: unit.max_size]


def _mutated(unit: CaseGenerator, case: Case, donor: str) -> Case:
    """Equal texts change alike, so that calls that repeat each other still do."""
    dice = unit.dice
    texts = [text for call in case for text in texts_of(call)]
    if not texts:
        return tuple(_mutated_ids(unit, call) if call.op.startswith("decode") else call for call in case)
    old = dice.pick(texts)
    new = _mutated_text(unit, old, donor)
    return tuple(map_texts(call, lambda text: new if text == old else text[: unit.max_size]) for call in case)


def _mutated_ids(unit: CaseGenerator, call: Call) -> Call:
    dice, ids = unit.dice, call.payload
    at = dice.below(len(ids) + 1)
    inserted = dice.pick(([], [unit.roll(known_id)], ids[at : at + 3] * log_uniform(dice, 1, 40)))
    return call._replace(payload=(ids[:at] + inserted + ids[at + dice.below(2) :])[: unit.max_size])


def _offered(unit: CaseGenerator, call: Call) -> bool:
    operations = unit.context.operations
    return call.op in operations and (
        "add_special_tokens" in operations or not call.option("add_special_tokens")
    )


def corpus(unit: CaseGenerator) -> Iterator[Case]:
    dice, cases = unit.dice, unit.context.corpus
    # The newest cases have been mutated least.
    case = (
        cases[-log_uniform(dice, 1, len(cases))] if cases and dice.chance(0.5) else dice.pick(cases or [()])
    )
    case = tuple(call for call in case if _offered(unit, call))
    if not case:
        yield from unit.singles(variants(dice, unit.roll(mixed_text))) if cases else short(unit)
        return
    donor = dice.pick([text for call in dice.pick(cases) for text in texts_of(call)] or [""])
    for _ in range(max(1, min(12, 20_000 // (case_size(case) + 1)))):
        yield _mutated(unit, case, donor)
    if isinstance(text := case[-1].payload, str):
        start = dice.below(len(text)) if len(text) > _SHORT else 0
        text = text[start : start + _SHORT]
        yield from unit.singles(map(without_surrogate_pairs, variants(dice, text) + in_contexts(dice, text)))
