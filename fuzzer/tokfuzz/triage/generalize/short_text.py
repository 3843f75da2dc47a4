"""Generalizes a short minimal text: what else may stand in each place, and what may stand beside it?"""

import random
import re
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, takewhile
from typing import Any

from tokfuzz.model.characters import class_members, class_ranges, fine_class, is_unsettled
from tokfuzz.model.payloads import IDS
from tokfuzz.model.text import byte_length, expression, has_surrogate, quote
from tokfuzz.triage.experiment import Experiment, Probed
from tokfuzz.triage.generalize import character_sets
from tokfuzz.triage.generalize.character_sets import ASCII, Members, class_of, family_of
from tokfuzz.triage.generalize.generalization import (
    ORDINARY_TEXTS,
    Generalization,
    Rebuild,
    cures,
    place_in_title,
    size_trigger,
)
from tokfuzz.triage.generalize.unspelled import unspelled_members
from tokfuzz.triage.generalize.vocabulary_probes import hits_of_like_shape, other_stems, shorter_shape
from tokfuzz.triage.order import unusual_characters
from tokfuzz.triage.symptom import effect
from tokfuzz.triage.triggers.forms import FORMS

_FILLERS = ("a", "x", "1", ".", " ")
_FEW_CONTEXTS = "a 1.\n"
_WIDE_CONTEXTS = "é中\xa0😀\u0301"
_SURROGATES = "\ud800\ud83d\udbff\udc00\ude00\udfff"
_MIXED_LETTERS = "understandingeverything"
_FORM_PROBES = 48
_MAX_BLOCKS = 48
_FEW_SLOTS = 4
_MAX_MARKERS = 64


@dataclass
class _Slot:
    atom: str
    """A character or a marker."""
    count: int
    members: Members
    markers: list[str] | None = None
    """The markers that can fill the slot; an empty list means any marker. None for a slot of characters."""
    or_more: bool = False
    same: bool = False
    """The slot holds one of its members several times, and no mixture of them."""
    has_no_token: bool = False
    """Its members are the characters that the vocabulary has no token for."""

    def data(self) -> dict[str, Any]:
        members = self.members.data() if self.markers is None else {"markers": self.markers}
        return (
            members
            | {"count": self.count}
            | {flag: True for flag in ("or_more", "same") if getattr(self, flag)}
        )


def generalize_short(text: str, rebuild: Rebuild, experiment: Experiment) -> Generalization:
    return _as_a_form(text, rebuild, experiment) or ShortText(text, rebuild, experiment).generalize()


class ShortText:
    def __init__(self, text: str, rebuild: Rebuild, experiment: Experiment) -> None:
        self._text, self._rebuild, self._experiment = text, rebuild, experiment
        self._few = experiment.is_costly
        self._markers = [marker.text for marker in experiment.tokens.markers.values()]
        longest_first = sorted(self._markers, key=len, reverse=True)
        atoms = re.findall("|".join([*map(re.escape, longest_first), "."]), text, re.DOTALL)
        self._slots = [_Slot(atom, len(list(same)), Members({atom})) for atom, same in groupby(atoms)]
        how = effect(rebuild(text)[-1], experiment.verdict, experiment.tokens)
        self._is_split = how in ("resplit", "offsets", "count")
        self._hits: dict[int, list[str]] = {}
        self._found = Generalization([], "")

    def generalize(self, *, overwrites: bool = True) -> Generalization:
        """`overwrites` is False for the text of an earlier call. Retests leave that call out, and need no filler."""
        found, slots, text = self._found, self._slots, self._text
        with self._experiment.overtime():
            edges = self._edges()
            if not text and all(self._probe(ORDINARY_TEXTS)):
                return Generalization([{"type": "any"}], "nearly any text")
        alike, stand_apart = self._hits_in_vocabulary(), self._may_stand_apart()
        for index, slot in enumerate(slots):
            if others := self._marker_slot(index) if slot.atom in self._markers else self._slot(index, alike):
                found.varies.append(f"In place of {quote(slot.atom)}: {others}.")
        self._find_repeats(edges)
        self._find_rows_of_one_character()
        if stand_apart:
            # No row of slots matches all such texts, so the trigger is the rarer character in a text with the other.
            rarer, other = sorted(slots, key=lambda slot: slot.members.breadth)
            slots, edges = [rarer], {"also": other.data()}
            found.varies.append("The two characters may stand anywhere in the text.")
        trigger = self._removable_trigger(slots, text, edges) if overwrites else _trigger(slots) | edges
        if trigger is None:
            if len(text) < 4:
                return Generalization([{"type": "any"}], "nearly any text", varies=found.varies)
            size = byte_length(text)
            return Generalization([size_trigger("bytes", size)], f"text of {size} bytes or more")
        shorter = self._shorter_triggers() if self._is_split and not self._few else ()
        found.triggers = [trigger, *takewhile(lambda _: not self._experiment.expired, shorter)]
        found.triggers += self._other_parts_of_markers(edges)
        shown = expression(text, limit=60, ascii_only=True) + " and the like" * bool(found.varies)
        if len(text) == 1 and slots[0].has_no_token:
            shown = f"a character without a token, such as {expression(text, ascii_only=True)}"
        found.subject = shown + place_in_title(trigger, "text") if text else "empty text"
        needs = [f"It needs {s.count} of {quote(s.atom)} in a row." for s in slots if s.count > 2]
        found.boundary = " ".join(needs if len(slots) < _FEW_SLOTS else ())
        return found

    def _may_stand_apart(self) -> bool:
        """Whether the text is two unusual characters that show the bug in either order, with any text between."""
        if len(self._text) != 2 or len(self._slots) != 2 or len(unusual_characters(self._text)) != 2:
            return False
        texts = [gap.join(pair) for gap in ("a", " one, two ") for pair in (self._text, self._text[::-1])]
        controls = [text.replace(char, "") for text in texts for char in self._text]
        # A text that goes wrong with another symptom gives None, which speaks neither for nor against.
        results = self._probe(texts)
        stand_apart = False not in results and all(results[-2:]) and not any(self._probe(controls))
        return stand_apart and not self._experiment.expired

    def _probe(self, texts: Sequence[str]) -> list[Probed]:
        return self._experiment.probe_all(list(map(self._rebuild, texts)))

    def _with(self, index: int, atom: str, without: int | None = None) -> str:
        """The text with another atom in one slot, and perhaps with one atom fewer in another."""
        return "".join(
            (atom if i == index else slot.atom) * (slot.count - (i == without))
            for i, slot in enumerate(self._slots)
        )

    def _probe_slot(self, index: int, atoms: Sequence[str]) -> list[Probed]:
        results = self._probe([self._with(index, atom) for atom in atoms])
        if len(self._slots) == 1 and self._slots[0].count == 1:
            return results
        # A hit is discarded as another bug if the character diverges all by itself, or if it is of another family
        # than the slot's own character and still diverges when a neighbouring character is removed.
        hits = [atom for atom, result in zip(atoms, results, strict=True) if result]
        controls = [(hit, hit) for hit in hits]
        own = family_of(self._slots[index].atom[0])
        for dropped in range(len(self._slots)) if 2 < len(self._text) <= _FEW_SLOTS and not self._few else ():
            unlike = (hit for hit in hits if dropped != index and family_of(hit[0]) != own)
            controls += [(hit, self._with(index, hit, dropped)) for hit in unlike]
        answers = self._probe([text for _, text in controls])
        doubts = (True, None) if self._experiment.expired else (True,)
        others = {hit for (hit, _), answer in zip(controls, answers, strict=True) if answer in doubts}
        return [None if atom in others else result for atom, result in zip(atoms, results, strict=True)]

    def _reads_alike(self, index: int, chars: Sequence[str]) -> list[Probed]:
        experiment = self._experiment
        if self._few or experiment.tokens.lossless or experiment.verdict.expected is None:
            return [None] * len(chars)
        verdicts = experiment.judge.verdicts([self._rebuild(self._with(index, char)) for char in chars])
        return [verdict == experiment.verdict for verdict in verdicts]

    def _marker_slot(self, index: int) -> str:
        slot, markers = self._slots[index], self._markers
        sample = markers[: 6 if self._few else 300] + markers[-4:]
        others = [marker for marker in dict.fromkeys(sample) if marker != slot.atom]
        with self._experiment.overtime():
            results = self._probe_slot(index, others)
            is_complete = not self._experiment.expired
        hits = [marker for marker, result in zip(others, results, strict=True) if result]
        if hits and is_complete and False not in results:
            slot.markers = []
            return "any marker"
        slot.markers = [slot.atom, *hits]
        return ", ".join([*map(quote, hits[:8]), *["..."] * (len(hits) > 8)])

    def _slot(self, index: int, alike: Sequence[str]) -> str:
        slot, probe = self._slots[index], partial(self._probe_slot, index)
        if has_surrogate(slot.atom) and all(probe(_SURROGATES)) and not any(probe("a\ufffd")):
            slot.members = Members(set(), ranges=[(ord(_SURROGATES[0]), ord(_SURROGATES[-1]))])
            return "any lone surrogate"
        if unspelled := unspelled_members(slot.atom, probe, self._experiment.tokens):
            slot.members, slot.has_no_token = unspelled, True
            return "any character that the vocabulary has no token for"
        probes = character_sets.first_probes(slot.atom, few=self._few)
        results = dict(zip(probes, probe(probes), strict=True))
        hits = self._hits[index] = [char for char, result in results.items() if result]
        if wide := character_sets.almost_any(results):
            slot.members = wide
        elif self._is_split:
            offset = len(_text_of(self._slots[:index]))
            more = "".join(text[offset : offset + slot.count] for text in alike)
            if slot.count > 1:
                # No token spans a row of one rare character, so each probe also replaces just the row's first one.
                texts = [self._text[:offset] + char + self._text[offset + 1 :] for char in probes]
                more += "".join(c for c, result in zip(probes, self._probe(texts), strict=True) if result)
            apart = character_sets.of_another_bug(slot.atom, hits)
            self._found.strays += [self._rebuild(self._with(index, char)) for char in apart[:2]]
            hits = self._hits[index] = [char for char in hits if char not in apart]
            slot.members = character_sets.generous_members({slot.atom, *hits, *more}.difference(apart))
        else:
            alone = len(self._slots) == 1
            if alone and not self._few and not self._rebuild("")[-1].operation.uses_template:
                results |= self._hits_in_blocks()
            with self._experiment.overtime():
                slot.members = character_sets.exact_members(
                    slot.atom, results, probe, partial(self._reads_alike, index), alone=alone, few=self._few
                )
                if self._experiment.expired:
                    # Its classes and ranges would hold characters that were not tried.
                    slot.members = Members({char for char, result in results.items() if result})
            self._found.strays += [self._rebuild(self._with(index, char)) for char in slot.members.strays]
        was_probed = hits or not self._experiment.expired
        if was_probed and _drifts(slot.atom, hits) and not self._experiment.tokens.lacks_a_byte_of(slot.atom):
            self._found.drift = True
            slot.members.classes |= {name for name in class_ranges() if name.endswith("*")}
            return "other characters that are new or changed since Unicode 8.0"
        return slot.members.describe(slot.atom)

    def _hits_in_blocks(self) -> dict[str, Probed]:
        """Finds isolated characters that the first probes missed. Whole blocks of Unicode are tried as one text,
        and only the blocks that diverge are then tried character by character."""
        blocks = character_sets.dense_blocks() if self._slots[0].count == 1 else []
        positive = [block for block, result in zip(blocks, self._probe(blocks), strict=True) if result]
        chars = [char for block in positive[:: 1 + len(positive) // _MAX_BLOCKS] for char in block]
        return dict(zip(chars, self._probe_slot(0, chars), strict=True))

    def _hits_in_vocabulary(self) -> list[str]:
        if not self._is_split or self._few or any(slot.atom in self._markers for slot in self._slots):
            return []
        return hits_of_like_shape(self._text, self._probe, self._experiment.tokens)

    def _edges(self) -> dict[str, Any]:
        """Finds whether the text must stand at the start or the end, or which neighbours stop the bug.

        Each neighbour is tried with filler beyond it, so that the neighbour is not itself at the start or end.
        """
        chars = _FEW_CONTEXTS if self._few else ASCII + _WIDE_CONTEXTS
        text, marker = self._text, self._markers[:1]
        filler = "x" if not text[:1].isalpha() and not text[-1:].isalpha() else "."
        edges: dict[str, Any] = {}
        sides = (("start", "not_after", "{1}{0}{2}"), ("end", "not_before", "{2}{0}{1}"))
        for (edge, beside, layout), own in zip(sides, (self._slots[:1], self._slots[-1:]), strict=True):
            contexts = [(c, filler) for c in chars] + [(m, filler) for m in marker]
            if own and self._few:
                contexts.append((own[0].atom, filler))
            results = self._probe([layout.format(*context, text) for context in contexts])
            by_context = dict(zip((context for context, _ in contexts), results, strict=True))
            at_marker = any(by_context.pop(m) for m in marker)
            if self._experiment.rules_out(by_context.values()):
                edges |= {edge: True} | ({"at_markers": True} if at_marker else {})
            elif not self._is_split and (misses := [c for c, r in by_context.items() if r is False]):
                classes = [fine_class(c) for c in misses if not c.isascii()]
                edges[beside] = {"chars": "".join(c for c in misses if c.isascii()), "classes": classes}
        return edges if text else {"start": True, "end": True}

    def _find_repeats(self, edges: dict[str, Any]) -> None:
        """Sets `or_more` on slots that may repeat. This matters only for a slot with another slot or an edge of
        the text on both sides, since any other slot matches within a longer sequence anyway."""
        last = len(self._slots) - 1
        for index, slot in enumerate(self._slots):
            if (index > 0 or edges.get("start")) and (index < last or edges.get("end")):
                before, after = (_text_of(side) for side in (self._slots[:index], self._slots[index + 1 :]))
                results = self._probe([before + slot.atom * (slot.count + n) + after for n in (1, 2, 5)])
                slot.or_more = any(results) if self._is_split else all(results)

    def _find_rows_of_one_character(self) -> None:
        """Sets `same` on a slot that a row of any one letter fills, but mixed letters do not. Without that, the
        trigger would be in every word, and its finding would explain other bugs."""
        for index, slot in enumerate(self._slots):
            if slot.count > 1 and slot.members.chars.issuperset(_MIXED_LETTERS):
                before, after = (_text_of(side) for side in (self._slots[:index], self._slots[index + 1 :]))
                rows = [(_MIXED_LETTERS * slot.count)[start : start + slot.count] for start in range(16)]
                results = self._probe([before + row + after for row in rows[: 4 if self._few else None]])
                slot.same = self._experiment.rules_out(results)

    def _removable_trigger(
        self, slots: Sequence[_Slot], text: str, edges: dict[str, Any]
    ) -> dict[str, Any] | None:
        """A trigger whose removal makes the bug go away. It overwrites as little as possible: one of the slots
        with the fewest members if that is enough, and otherwise the whole match."""
        narrowest = sorted((s.markers is not None, s.members.breadth, i) for i, s in enumerate(slots))
        for anchor in (*({"anchor": index} for _, _, index in narrowest[:3]), {}):
            for filler in _FILLERS:
                trigger = _trigger(slots) | {"filler": filler} | anchor | edges
                if _cures_text(trigger, text, self._rebuild, self._experiment):
                    return trigger
        return None

    def _other_parts_of_markers(self, edges: dict[str, Any]) -> list[dict[str, Any]]:
        """If the text is how a marker begins or ends, the bug may be about all such parts."""
        text, markers = self._text, self._markers[: 2 if self._few else _MAX_MARKERS]
        if len(text) < 2 or text in self._markers:
            return []
        parts = []
        if any(marker.startswith(text) for marker in self._markers):
            parts += [marker[:size] for marker in markers for size in range(2, len(marker))]
        if any(marker.endswith(text) for marker in self._markers):
            parts += [marker[-size:] for marker in markers for size in range(2, len(marker))]
        parts = [part for part in sorted(set(parts), key=lambda part: (-len(part), part)) if part != text]
        hits = [part for part, result in zip(parts, self._probe(parts), strict=True) if result]
        slot = _Slot(text, 1, Members(set()), hits)
        trigger = self._removable_trigger([slot], hits[0], edges) if len(hits) * 2 > len(parts) else None
        return [trigger] if trigger else []

    def _shorter_triggers(self) -> Iterator[dict[str, Any]]:
        """Further triggers for a wrong split, with fewer slots. The minimal text may need some character only to
        form a token that spans the cut, and other texts show the same bug without that character."""
        if stems := other_stems(self._text, self._probe):
            letters = Members(set(string.ascii_letters))
            sign = _Slot("", 1, Members({self._text[0]}))
            slots = [sign, _Slot("", 1, letters, sorted(stems)), _Slot("", 1, letters)]
            if trigger := self._removable_trigger(slots, min(stems.values()), {}):
                yield trigger
        if shorter := shorter_shape(self._text, self._probe, self._experiment.tokens):
            sets, witness = shorter
            slots = [_Slot("", 1, members) for members in sets]
            if trigger := self._removable_trigger(slots, witness, {}):
                yield trigger
        for index, hits in self._hits.items() if len(self._text) <= _FEW_SLOTS + 1 else ():
            for dropped in (i for i in range(len(self._slots)) if i != index):
                results = self._probe([self._with(index, hit, dropped) for hit in hits])
                if not (still := [hit for hit, result in zip(hits, results, strict=True) if result]):
                    continue
                members = character_sets.generous_members(still)
                slots = [
                    _Slot(s.atom, s.count - (i == dropped), members if i == index else s.members, s.markers)
                    for i, s in enumerate(self._slots)
                ]
                slots = [slot for slot in slots if slot.count]
                witness = self._with(index, still[0], dropped)
                if trigger := self._removable_trigger(slots, witness, {}):
                    yield trigger


def _text_of(slots: Sequence[_Slot]) -> str:
    return "".join(slot.atom * slot.count for slot in slots)


def _trigger(slots: Sequence[_Slot]) -> dict[str, Any]:
    return {"type": "slots", "slots": [slot.data() for slot in slots]}


def _cures_text(trigger: dict[str, Any], text: str, rebuild: Rebuild, experiment: Experiment) -> bool:
    """Like `cures`. If the call decodes, the trigger is looked for in the text that its ids spell."""
    case = rebuild(text)
    spelling = {"plain_id": experiment.plain_id} if case[-1].holds(IDS) else {}
    return cures(trigger | spelling, case, experiment)


def _drifts(char: str, hits: list[str]) -> bool:
    """Whether the bug comes from Unicode tables of another version: it needs a recently assigned character.

    Shrinking has already tried older characters of the same class. If an unassigned code point shows the bug too,
    the cause is the handling of unassigned code points, and not the version of the tables.
    """
    first_unassigned = class_members()["Cn*"][0]
    recent = sum(map(is_unsettled, hits))
    return is_unsettled(char) and first_unassigned not in (char, *hits) and recent * 2 >= len(hits)


def _as_a_form(text: str, rebuild: Rebuild, experiment: Experiment) -> Generalization | None:
    """If a normal form changes the text, the bug may be about all that this form changes."""
    narrower: list[str] = []
    best = None
    for name, form in FORMS.items() if not (text.isascii() or experiment.is_costly) else ():
        trigger = {"type": "form", "form": name}
        if form(text) != text and _cures_text(trigger, text, rebuild, experiment):
            # A form that changes more texts is chosen only if the bug also shows on those additional texts.
            changed = [t for t in _form_samples() if form(t) != t and all(FORMS[n](t) == t for n in narrower)]
            probes = random.Random(0).sample(changed, min(len(changed), _FORM_PROBES))
            results = experiment.probe_all(list(map(rebuild, probes)))
            is_borne_out = results.count(False) * 4 <= len(probes) <= results.count(True) * 4
            if probes and is_borne_out and not experiment.expired:
                subject = f"text that {name} changes, such as {expression(text, limit=40, ascii_only=True)}"
                best = Generalization([trigger], subject)
                narrower.append(name)
    return best


def _form_samples() -> list[str]:
    """Characters from all over Unicode, both composed and decomposed."""
    chars = [chr(code) for area in character_sets.DENSE for code in area[::3] if class_of(chr(code)) != "Cn*"]
    return [*chars, *(apart for char in chars if (apart := FORMS["NFD"](char)) != char)]
