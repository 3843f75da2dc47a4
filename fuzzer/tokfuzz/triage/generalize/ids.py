"""Generalizes a minimal list of ids: is it about the text that they spell, about kinds of id, or their number?"""

from collections.abc import Sequence
from functools import cache
from itertools import compress
from typing import Any

from tokfuzz.model.case import Call, Case
from tokfuzz.model.results import unpack
from tokfuzz.model.text import expression, has_surrogate
from tokfuzz.triage.experiment import Experiment
from tokfuzz.triage.generalize.generalization import Generalization, cures, place_in_title, size_trigger
from tokfuzz.triage.generalize.short_text import generalize_short
from tokfuzz.triage.symptom import LONG
from tokfuzz.triage.triggers.ids import id_test

CLASS_NAMES = {
    "special": "special ids",
    "added": "markers that are not flagged special",
    "reserved": "reserved ids",
    "unknown": "ids outside the vocabulary",
    "partial": "ids that hold part of a character",
    "ordinary": "ordinary ids",
}
_LONGEST_SEQUENCE = 6
_SAMPLE, _FEW = 1200, 6
_RARE_CHARACTERS = "\u07c0\u0f40\u3400\ua000\U00010400\U0001f9a0"
"""Most vocabularies need several ids for each of these characters."""


def generalize_ids(call: Call, experiment: Experiment) -> Generalization:
    ids, plain = call.ids, experiment.plain_id
    if set(ids) == {plain} and len(ids) > 1:
        return _by_number(call, experiment)
    if not ids:
        return Generalization([], "an empty list of ids")
    return _by_spelling(call, experiment) or _by_ids(call, experiment, plain)


def _by_number(call: Call, experiment: Experiment) -> Generalization:
    """For a row of the plain id: is it about their number, their being equal, or ids like the plain one?"""
    count, plain = len(call.ids), experiment.plain_id
    others = (plain + 1, experiment.id_of("x"))
    rows = ([(plain, other)[index % 2] for index in range(count)] for other in others)
    with experiment.without_deadline():
        results = [experiment.diverges((call.with_payload(row),)) for row in rows]
    if all(results):
        boundary = f"Agrees up to {count - 1:,} ids, differs from {count:,}."
        return Generalization([size_trigger("ids", count)], f"{count:,} ids or more", boundary)
    if any(results) and count <= _LONGEST_SEQUENCE:
        return _by_ids(call, experiment, others[results.index(False)])
    return Generalization([{"type": "repeated ids", "count": count}], f"the same id {count:,} times in a row")


def _by_spelling(call: Call, experiment: Experiment) -> Generalization | None:
    """Generalizes the text that the ids spell, if the bug does not depend on how that text is cut into tokens."""
    tokens, judge = experiment.tokens, experiment.judge
    text = tokens.join(call.ids).decode(errors="surrogateescape")
    classes = set(map(tokens.id_class, call.ids))
    encoder = judge.bench.oracle(judge.spec, "encode")
    if not encoder or not classes <= {"ordinary", "partial"} or has_surrogate(text) or len(text) >= LONG:
        return None

    @cache
    def encode(piece: str) -> list[int]:
        (ids,) = encoder.run([Call("encode", piece)])
        return unpack(ids) if isinstance(ids, bytes) else []

    def rebuild(new: str) -> Case:
        # A lossless tokenizer encodes each character separately here, because a bug that needs the id of one
        # character would not show on a longer token that contains this character.
        pieces = new if tokens.lossless else [new]
        return (call.with_payload([token for piece in pieces for token in encode(piece)]),)

    respelled = rebuild(text)
    if tokens.join(respelled[-1].ids) != tokens.join(call.ids) or not experiment.diverges(respelled):
        return None
    if "partial" in classes and sum(map(experiment.diverges, map(rebuild, _RARE_CHARACTERS))) > 4:
        return None
    # If the bug goes away when the same text is spelled with more ids, it is about a token and not about the text.
    spread = [token for char in text for token in rebuild(char)[-1].ids]
    if spread != call.ids and not experiment.diverges((call.with_payload(spread),)):
        return None
    found = generalize_short(text, rebuild, experiment)
    if found.type not in ("slots", "form"):
        return None
    found.triggers = [trigger | {"plain_id": experiment.plain_id} for trigger in found.triggers]
    found.subject = f"the ids of {found.subject}"
    return found


def _by_ids(call: Call, experiment: Experiment, plain: int) -> Generalization:
    """`plain` is the id that overwrites others."""
    ids = call.ids
    is_long = len(ids) > _LONGEST_SEQUENCE
    # In a long list only the first unusual id is studied, and all its occurrences are replaced together.
    studied = [next(token for token in ids if token != plain)] if is_long else ids

    def swapped(index: int, new: int) -> Case:
        payload = [new if (t == studied[0] if is_long else i == index) else t for i, t in enumerate(ids)]
        return (call.with_payload(payload),)

    edges = {"start": [plain, plain, *ids], "end": [*ids, plain, plain]}
    needed = {
        edge: True
        for edge, more in edges.items()
        if not experiment.shows_a_new_bug((call.with_payload(more),))
    }
    sequence = []
    for index, own in enumerate(studied):
        probes = _probes(own, experiment, few=experiment.is_costly or is_long)
        with experiment.overtime():
            answers = experiment.probe_all([swapped(index, new) for new in probes])
            is_cut_short = experiment.expired and None in answers
        results = dict(zip(probes, answers, strict=True))
        slot = _slot(own, results | {own: True}, experiment)
        if is_cut_short:
            slot = {"classes": [], "ids": sorted({own, *compress(probes, answers)})}
        if len(slot.get("ids", ())) > _FEW and not experiment.is_costly:
            # Many ids show the bug and no rule describes them (as with WordPiece's ## tokens), so every id is tried.
            others = [token for token in range(len(experiment.tokens)) if token not in results]
            more = experiment.probe_all([swapped(index, new) for new in others])
            slot["ids"] = sorted([*slot["ids"], *compress(others, more)])
        sequence.append(slot)
    trigger: dict[str, Any] = {"type": "ids", "sequence": sequence, "plain_id": plain}
    trigger |= {"items": len(ids)} if is_long else needed
    narrowest = sorted(range(len(studied)), key=lambda i: "ordinary" in sequence[i].get("classes", ()))
    anchor = next((i for i in narrowest if cures(trigger | {"anchor": i}, (call,), experiment)), None)
    if anchor is None:
        if experiment.diverges((call.with_payload([plain] * len(ids)),)):
            if plain == experiment.plain_id:  # Perhaps the filler sets the bug off, and another one does not.
                return _by_ids(call, experiment, plain + 1)
            return Generalization([{"type": "any"}], "nearly any ids")
        return Generalization([trigger], _describe(call, sequence[0], experiment))
    subject = _describe(call, sequence[anchor], experiment)
    subject += f", {len(ids):,} ids in a row" if len(ids) > 3 else ""
    subject += place_in_title(trigger, "list")
    return Generalization([trigger | {"anchor": anchor}], subject)


def _probes(own: int, experiment: Experiment, *, few: bool) -> list[int]:
    tokens = experiment.tokens
    size, markers = len(tokens), list(tokens.markers)
    odd = [*markers[: _FEW if few else 300], *markers[-2:], size, size + 7, size * 2]
    ordinary = range(0, size, max(1, size // (_FEW if few else _SAMPLE)))
    partial = [token for token in range(min(size, 600)) if tokens.id_class(token) == "partial"]
    return [
        t
        for t in dict.fromkeys(
            [*odd, *ordinary, *partial[:: 40 if few else 1], *sorted(tokens.byte_tokens)[:: 40 if few else 4]]
        )
        if t != own
    ]


def _slot(own: int, results: dict[int, bool | None], experiment: Experiment) -> dict[str, Any]:
    """Describes the ids that show the bug in the place of `own`: by whole classes if possible, else by a simple
    rule within a class, else by listing them. See `id_test` for the format."""
    tokens = experiment.tokens
    hits = sorted(token for token, result in results.items() if result)
    misses = [token for token, result in results.items() if result is False]

    def is_borne_out(slot: dict[str, Any], among: Sequence[int]) -> bool:
        fits = id_test(slot, tokens)
        return all(map(fits, among)) and sum(map(fits, misses)) * 6 <= sum(map(fits, hits))

    # A decoder treats a row of byte tokens as one, so which of them show the bug depends on their neighbours.
    if own in tokens.byte_tokens and tokens.byte_tokens.issuperset(hits) and len(hits) > _FEW:
        return {"classes": [], "byte_token": True}
    by_class = {name: [t for t in hits if tokens.id_class(t) == name] for name in CLASS_NAMES}
    whole = [name for name, found in by_class.items() if found and is_borne_out({"classes": [name]}, found)]
    own_class = tokens.id_class(own)
    classmates = [result for t, result in results.items() if t != own and tokens.id_class(t) == own_class]
    if own_class in whole and classmates and not any(classmates):
        whole.remove(own_class)  # None of them agreed, but none was seen to show this bug either.
    # Ids that hold part of a character always count as a whole class. Most probes with them make invalid UTF-8,
    # which a policy excuses, so the hits say little about which of them set off the bug.
    if own_class in (*whole, "partial"):
        return {"classes": sorted({own_class, *whole}), "ids": []}
    alike = by_class[own_class]
    shortest = min(len(tokens.bytes_of(token)) for token in alike)
    rules = ({"spaced": True}, {"spaced": False}, {"shortest": shortest}, {"lowest": alike[0]})
    for rule in rules if len(alike) > 3 else ():
        if is_borne_out(slot := {"classes": sorted({own_class, *whole}), **rule}, alike):
            return slot
    return {"classes": [], "ids": alike}


def _describe(call: Call, slot: dict[str, Any], experiment: Experiment) -> str:
    tokens = experiment.tokens
    if slot.get("byte_token"):
        return "byte tokens"
    if slot["classes"] and slot.keys() <= {"classes", "ids"}:
        markers = set(map(tokens.id_class, tokens.markers))
        is_any_marker = len(markers) > 1 and markers <= set(slot["classes"])
        names = ["markers" if is_any_marker and c in markers else CLASS_NAMES[c] for c in slot["classes"]]
        return " or ".join(dict.fromkeys(names))
    # The reference's text shows what the tokens' bytes do not, such as WordPiece's ##.
    text = experiment.verdict.expected
    if not isinstance(text, str) or not text:
        text = tokens.join(call.ids).decode(errors="replace")
    others = bool(slot["classes"]) or len(slot["ids"]) > 1
    return f"the ids of {expression(text, limit=40)}" + " and the like" * others
