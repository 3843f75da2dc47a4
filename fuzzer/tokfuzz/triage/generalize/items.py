"""Generalizes a minimal list of several items: what must each be like, and must they stand side by side?"""

from tokfuzz.model.case import Call, Case
from tokfuzz.model.payloads import MESSAGES, SEGMENTS, Item, Segment, map_texts_in
from tokfuzz.triage.experiment import Experiment
from tokfuzz.triage.generalize.generalization import ORDINARY_TEXTS, Generalization, size_trigger
from tokfuzz.triage.generalize.vocabulary_probes import halves_of_tokens
from tokfuzz.triage.symptom import effect
from tokfuzz.triage.triggers.amounts import traits_of
from tokfuzz.triage.triggers.in_text import place_of

_FEW_ITEMS = 4
_EDGES = ("starts with", "ends with")


def generalize_items(call: Call, experiment: Experiment) -> Generalization:
    items, noun = call.items, call.operation.payload_type.name

    def case_of(changed: list[Item]) -> Case:
        return (call.with_payload(changed),)

    distinct = [_with_text(item, f"word {index}") for index, item in enumerate(items)]
    same = [_with_text(items[0], "word")] * len(items)
    are_equal = items == items[:1] * len(items)
    with experiment.without_deadline():
        needs_equal = (
            are_equal and not experiment.diverges(case_of(distinct)) and experiment.diverges(case_of(same))
        )
    if needs_equal:
        trigger = {"type": "items", "traits": [[]] * len(items), "equal": True}
        return Generalization([trigger], f"{len(items):,} equal {noun}")
    if len(items) > _FEW_ITEMS:
        return Generalization([size_trigger("items", len(items))], f"{len(items):,} {noun} or more")
    traits = [_needed_traits(call, index, experiment) for index in range(len(items))]
    if len(items) == 2 and effect(call, experiment.verdict, experiment.tokens) == "resplit":
        for own, edge in zip(traits, _needed_edges(call, experiment), strict=True):
            own.update(edge)
    apart = [items[0], _separator(call), *items[1:]]
    trigger = {"type": "items", "traits": list(map(sorted, traits))}
    trigger["adjacent"] = len(items) == 2 and experiment.shows_a_new_bug(case_of(apart)) is not True
    kinds = "; ".join(", ".join(sorted(own)) or "any" for own in traits)
    subject = f"{len(items)} {noun}" + " in a row" * bool(trigger["adjacent"]) + f" ({kinds})" * any(traits)
    return Generalization([trigger], subject)


def _with_text(item: Item, text: str) -> Item:
    return map_texts_in(item, lambda _: text)


def flipped(segment: Segment) -> Segment:
    return {"text": segment["text"], "allow_special": not segment["allow_special"]}


def _separator(call: Call) -> Item:
    """An item of another role or kind than the first, whose text is unlikely to form a token with its neighbours."""
    if call.holds(MESSAGES):
        return {"role": "user" if call.messages[0]["role"] == "assistant" else "assistant", "content": "7"}
    return _with_text(flipped(call.segments[0]), "7") if call.holds(SEGMENTS) else "7"


def _needed_traits(call: Call, index: int, experiment: Experiment) -> set[str]:
    items = call.items

    def diverges_with(item: Item) -> bool:
        return experiment.diverges((call.with_payload([*items[:index], item, *items[index + 1 :]]),))

    item = items[index]
    traits = {trait for trait in traits_of(item, experiment.tokens) if not trait.startswith(_EDGES)}
    if any(diverges_with(_with_text(item, word)) for word in ORDINARY_TEXTS):
        traits -= {"empty", "marker"}
    if call.holds(SEGMENTS) and diverges_with(flipped(call.segments[index])):
        traits -= {place_of(item)}
    return traits


def _needed_edges(call: Call, experiment: Experiment) -> tuple[set[str], set[str]]:
    """What the first of two wrongly joined texts must end with, and the second start with.

    Joining changes the ids if the texts are the halves of a token, so such pairs are the probes. If most of them
    show the bug, the characters at the joint do not matter.
    """
    pairs = [list(map(_with_text, call.items, halves)) for halves in halves_of_tokens(experiment.tokens)]
    results = experiment.probe_all([(call.with_payload(pair),) for pair in pairs])
    hits = [call.items, *(pair for pair, result in zip(pairs, results, strict=True) if result)]
    if len(hits) > results.count(False) and not experiment.expired:
        return set(), set()
    first, second = (
        set.intersection(*(traits_of(hit[side], experiment.tokens) for hit in hits)) for side in (0, 1)
    )
    return {t for t in first if t.startswith("ends with")}, {t for t in second if t.startswith("starts with")}
