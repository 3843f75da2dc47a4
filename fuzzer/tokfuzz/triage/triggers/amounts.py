"""Triggers that are about how much a call holds. They are taken out by cutting the call into smaller ones."""

import math
import re
from collections.abc import Sized
from functools import cached_property
from typing import cast

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Call, Case, call_size, map_texts, texts_of
from tokfuzz.model.payloads import ID_LISTS, IDS, MESSAGES, TEXT, Item, texts_in
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.triggers.base import Removal, Trigger
from tokfuzz.triage.triggers.in_text import place_of
from tokfuzz.triage.triggers.slots import character_class

_SHORT_LIST = 8
_MAX_PIECES = 1024
"""A call that falls into more pieces is retested on this many of them, evenly spread."""


class Size(Trigger):
    """The call holds at least `amount` of a `unit`: bytes, characters, tokens, ids, items, markers, or
    occurrences of the characters that the field `of` describes."""

    removal = Removal.CUT

    @cached_property
    def _counted(self) -> re.Pattern[str]:
        if self.data["unit"] == "markers":
            return re.compile("|".join(re.escape(marker.text) for marker in self.tokens.markers.values()))
        return re.compile(character_class(self.data["of"]))

    def _amount(self, seen: Observation) -> int:
        call, unit = seen.call, self.data["unit"]
        if unit == "ids" or call.holds(IDS):
            return len(call.payload) if unit == "ids" and call.holds(IDS) else 0
        if unit == "items":
            return 0 if call.holds(TEXT) else len(call.payload)
        if unit == "tokens" and isinstance(seen.verdict.expected, bytes):
            return len(seen.verdict.expected) // 4
        if unit == "characters":
            return sum(map(len, texts_of(call)))
        if unit in ("markers", "occurrences"):
            return sum(len(self._counted.findall(text)) for text in texts_of(call))
        return call_size(call)

    def _is_in(self, seen: Observation) -> bool:
        amount = int(self.data["amount"])
        # A decoder holds back or skips some ids, so that a short list may reach its limit an id or two sooner.
        slack = max(amount // 8, 2 * (self.data["unit"] == "ids" and amount >= _SHORT_LIST))
        return self._amount(seen) >= amount - slack

    def without(self, seen: Observation, filler: str | None = None) -> list[Case]:
        call = seen.call
        count = math.ceil(self._amount(seen) / max(1, self.data["amount"] * 3 // 4))
        if call.holds(TEXT, IDS) or self.data["unit"] == "items":
            count = min(count, len(call.payload))
            pieces = (call.payload[_piece(call.payload, i, count)] for i in _spread(count))
            return [(call.with_payload(piece),) for piece in pieces]
        if call.holds(ID_LISTS) and len(call.payload) == 1:
            (ids,) = map(list, cast(list[list[int]], call.payload))
            return [(call.with_payload([ids[_piece(ids, i, count)]]),) for i in _spread(count)]
        if len(call.payload) > 1 and not call.holds(MESSAGES):
            return [(call.with_payload([item]),) for item in call.items]
        return [(_piece_of_each_text(call, i, count),) for i in _spread(count)]


def _spread(count: int) -> range:
    return range(0, max(1, count), math.ceil(max(1, count) / _MAX_PIECES))


def _piece(whole: Sized, index: int, count: int) -> slice:
    return slice(len(whole) * index // max(1, count), len(whole) * (index + 1) // max(1, count))


def _piece_of_each_text(call: Call, index: int, count: int) -> Call:
    """The call with piece `index` of `count` in place of each long text. Short texts, such as names, stay whole."""
    longest = max(map(len, texts_of(call)), default=0)
    return map_texts(call, lambda t: t[_piece(t, index, count)] if len(t) * count > longest else t)


def traits_of(item: Item, tokens: TokenTable) -> set[str]:
    """The properties of a text, segment or message that an `Items` trigger can ask for."""
    if isinstance(item, list):
        return set() if item else {"empty"}
    texts = list(texts_in(item))
    traits = {place_of(item)} - {""}
    if not any(texts):
        traits.add("empty")
    elif any(marker.text in text for text in texts for marker in tokens.markers.values()):
        traits.add("marker")
    for text in filter(None, texts[:1]):
        traits |= {f"starts with {text[0]!a}", f"ends with {text[-1]!a}"}
    return traits


class Items(Trigger):
    """The call's list holds one item for each set of `traits` (see `traits_of`), in that order.

    With `adjacent`, those items stand side by side. With `equal`, the list holds two equal items.
    """

    removal = Removal.CUT

    def _is_in(self, seen: Observation) -> bool:
        items = seen.call.payload
        if len(items) < len(self.data["traits"]):
            return False
        if self.data.get("equal") and len(set(map(repr, items))) == len(items):
            return False
        wanted = self.data["traits"]
        traits = [traits_of(item, self.tokens) if any(wanted) else set() for item in items]
        if self.data.get("adjacent"):
            starts = range(len(items) - len(wanted) + 1)
            return any(all(map(set.issuperset, traits[start:], wanted)) for start in starts)
        rest = iter(traits)
        return all(any(own.issuperset(each) for own in rest) for each in wanted)

    def without(self, seen: Observation, filler: str | None = None) -> list[Case]:
        """Cuts the list into the longest stretches that do not hold the trigger."""
        call, cases, start = seen.call, [], 0
        if len(self.data["traits"]) == 1:
            rest = [
                item for item in call.items if not self._is_in(seen._replace(case=seen.with_payload([item])))
            ]
            return [(call.with_payload(rest),)]
        for end in range(2, len(call.payload) + 1):
            if self._is_in(seen._replace(case=(call.with_payload(call.payload[start:end]),))):
                cases.append((call.with_payload(call.payload[start : end - 1]),))
                start = end - 1
        return [*cases, (call.with_payload(call.payload[start:]),)]
