"""Generalizes a minimal list of several items: what must each be like, and must they stand side by side?"""

from typing import Any

from tokfuzz.model.case import Call, Case, map_texts
from tokfuzz.triage.experiment import Experiment
from tokfuzz.triage.generalize.generalization import Generalization
from tokfuzz.triage.generalize.vocabulary_probes import halves_of_tokens
from tokfuzz.triage.symptom import effect
from tokfuzz.triage.triggers.amounts import traits_of
from tokfuzz.triage.triggers.in_text import place_of

_ORDINARY = ("a", "Two words")
_FEW_ITEMS = 4
_NOUNS = {"chat": "messages", "encode_segments": "segments"}
_EDGES = ("starts with", "ends with")


def generalize_items(call: Call, experiment: Experiment) -> Generalization:
    items, noun = call.payload, _NOUNS.get(call.op, "texts")

    def case_of(changed: list[Any]) -> Case:
        return (call._replace(payload=changed),)

    distinct = [_with_text(item, f"word {index}") for index, item in enumerate(items)]
    same = [_with_text(items[0], "word")] * len(items)
    are_equal = items == items[:1] * len(items)
    if are_equal and not experiment.diverges(case_of(distinct)) and experiment.diverges(case_of(same)):
        trigger = {"type": "items", "traits": [[]] * len(items), "equal": True}
        return Generalization([trigger], f"{len(items):,} equal {noun}")
    if len(items) > _FEW_ITEMS:
        size = {"type": "size", "unit": "items", "amount": len(items)}
        return Generalization([size], f"{len(items):,} {noun} or more")
    traits = [_needed_traits(call, index, experiment) for index in range(len(items))]
    if len(items) == 2 and effect(call, experiment.verdict, experiment.tokens) == "resplit":
        for own, edge in zip(traits, _needed_edges(call, experiment), strict=True):
            own.update(edge)
    apart = [items[0], _unlike(items[0]), *items[1:]]
    trigger = {"type": "items", "traits": list(map(sorted, traits))}
    trigger["adjacent"] = len(items) == 2 and experiment.shows_nothing_new(case_of(apart))
    kinds = "; ".join(", ".join(sorted(own)) or "any" for own in traits)
    subject = f"{len(items)} {noun}" + " in a row" * bool(trigger["adjacent"]) + f" ({kinds})" * any(traits)
    return Generalization([trigger], subject)


def _with_text(item: Any, text: str) -> Any:
    return map_texts(Call("", [item]), lambda _: text).payload[0]


def _unlike(item: Any) -> Any:
    """A separator: an item of another role or kind, whose text is unlikely to form a token with its neighbours."""
    if not isinstance(item, dict):
        return "7"
    if "role" in item:
        return {"role": "user" if item["role"] == "assistant" else "assistant", "content": "7"}
    return {"text": "7", "allow_special": not item["allow_special"]}


def _needed_traits(call: Call, index: int, experiment: Experiment) -> set[str]:
    items = call.payload

    def diverges_with(item: Any) -> bool:
        return experiment.diverges((call._replace(payload=[*items[:index], item, *items[index + 1 :]]),))

    item = items[index]
    traits = {trait for trait in traits_of(item, experiment.tokens) if not trait.startswith(_EDGES)}
    if any(diverges_with(_with_text(item, word)) for word in _ORDINARY):
        traits -= {"empty", "marker"}
    if call.op == "encode_segments" and diverges_with(item | {"allow_special": not item["allow_special"]}):
        traits -= {place_of(item)}
    return traits


def _needed_edges(call: Call, experiment: Experiment) -> tuple[set[str], set[str]]:
    """What the first of two wrongly joined texts must end with, and the second start with.

    Joining changes the ids if the texts are the halves of a token, so such pairs are the probes. If most of them
    show the bug, the characters at the joint do not matter.
    """
    pairs = [list(map(_with_text, call.payload, halves)) for halves in halves_of_tokens(experiment.tokens)]
    results = experiment.probe_all([(call._replace(payload=pair),) for pair in pairs])
    hits = [call.payload, *(pair for pair, result in zip(pairs, results, strict=True) if result)]
    if len(hits) > results.count(False):
        return set(), set()
    first, second = (
        set.intersection(*(traits_of(hit[side], experiment.tokens) for hit in hits)) for side in (0, 1)
    )
    return {t for t in first if t.startswith("ends with")}, {t for t in second if t.startswith("starts with")}
