"""The trigger for short texts: a row of slots, each of which some characters or markers can fill."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from tokfuzz.model.case import Call
from tokfuzz.model.characters import class_ranges
from tokfuzz.model.text import byte_length
from tokfuzz.triage.triggers.in_text import InText, Span

_LAST_CODE_POINT = 0x10FFFF
_MORE = 200


def character_class(members: Mapping[str, Any], highest: int = _LAST_CODE_POINT) -> str:
    """A regular expression for one character among `chars`, `ranges` of code points, or fine `classes`."""
    ranges = [(ord(char), ord(char)) for char in members.get("chars", "")]
    ranges += map(tuple, members.get("ranges", ()))
    if highest > 0x7F:
        ranges += [span for name in members.get("classes", ()) for span in class_ranges().get(name, ())]
    merged: list[list[int]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1][1] = max(merged[-1][1], high)
        elif low <= highest:
            merged.append([low, high])
    body = "".join(f"\\U{low:08x}-\\U{min(high, highest):08x}" for low, high in merged)
    return f"[{body}]" if body else r"[^\s\S]"


class Slots(InText):
    """Each of the `slots` matches `count` characters (see `character_class`), or `count` of its `markers`, where an
    empty list means any marker. With `or_more`, a slot matches at least that many. With `same`, all that it
    matches are one character.

    - `start`, `end`: the match is at that edge of the text, or with `at_markers` also beside a marker.
    - `not_after`, `not_before`: characters beside which the bug does not show.
    - `also`: a further slot, which must match anywhere in the same text.
    - `bytes`, `items`: the text, or the list that holds it, is at least this large.
    - `anchor`: the slot whose last member is overwritten. Without one, the whole match is.
    """

    def spans(self, text: str) -> Iterator[Span]:
        if "bytes" in self.data and byte_length(text) * 8 < self.data["bytes"] * 7:
            return iter(())
        if "also" in self.data and not any(self._also.spans(text)):
            return iter(())
        pattern = self._ascii_pattern if text.isascii() else self._pattern
        group = "anchor" if "anchor" in self.data else 0
        return (match.span(group) for match in pattern.finditer(text))

    def applies_to(self, call: Call) -> bool:
        return super().applies_to(call) and len(call.payload) >= self.data.get("items", 0)

    @cached_property
    def _also(self) -> "Slots":
        return Slots({"slots": [self.data["also"]]}, self.tokens)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return self._compile(_LAST_CODE_POINT)

    @cached_property
    def _ascii_pattern(self) -> re.Pattern[str]:
        """Classes with hundreds of ranges are slow to match, and most text has no need of them."""
        return self._compile(0x7F)

    def _compile(self, highest: int) -> re.Pattern[str]:
        data, parts = self.data, []
        markers = [marker.text for marker in self.tokens.markers.values()]
        for index, slot in enumerate(data["slots"]):
            if "markers" in slot:
                member = f"(?:{'|'.join(map(re.escape, slot['markers'] or markers))})"
            else:
                member = character_class(slot, highest)
            count = slot.get("count", 1)
            if slot.get("same"):
                parts.append(f"(?=(?P<first{index}>{member}))")
                member = f"(?P=first{index})"
            is_anchor = index == data.get("anchor")
            # Without a limit on repetitions, a search that fails in a long run would take quadratic time.
            limit = "," if data.get("start") and not index else f",{count + _MORE}"
            most = limit if slot.get("or_more") else ""
            parts.append(f"{member}{{{count - is_anchor}{most}}}" + f"(?P<anchor>{member})" * is_anchor)
        edges = list(map(re.escape, markers)) if data.get("at_markers") else []
        if data.get("start"):
            parts.insert(0, "(?:" + "|".join([r"\A", *(f"(?<={edge})" for edge in edges)]) + ")")
        elif "not_after" in data:
            parts.insert(0, f"(?<!{character_class(data['not_after'], highest)})")
        if data.get("end"):
            parts.append("(?=" + "|".join([r"\Z", *edges]) + ")")
        elif "not_before" in data:
            parts.append(f"(?!{character_class(data['not_before'], highest)})")
        return re.compile("".join(parts))
