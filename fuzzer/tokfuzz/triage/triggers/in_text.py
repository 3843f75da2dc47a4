"""The base of triggers that are stretches of text: in a payload, in a message, or in the text that ids spell."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Call, Case, map_texts, texts_of
from tokfuzz.model.payloads import IDS, TEXT, Item
from tokfuzz.model.text import byte_length
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.triggers.base import Trigger, fill

Span = tuple[int, int]
_PASSES = 4
"""How often ids are overwritten. One pass may not do, since matches can overlap and filler can form a new match."""
_REACHES = (0, 0, 0, *(4**power for power in range(1, 11)))
"""For each pass over a text, how many characters before each match are overwritten too. If a match is the end of a
long run, overwriting it makes the character before it match. A growing reach clears the run in a few passes."""


def place_of(item: Item) -> str:
    """Where a text stands: the role of its message, or the kind of its segment. A bare text has no place."""
    if not isinstance(item, dict):
        return ""
    return str(item.get("role") or ("special segment" if item.get("allow_special") else "plain segment"))


def spellings(call: Call, tokens: TokenTable) -> list[bytes]:
    """What each id of a call that decodes adds to the text."""
    if not call.options.get("skip_special_tokens"):
        return list(map(tokens.bytes_of, call.ids))
    return [b"" if tokens.id_class(t) in ("special", "reserved") else tokens.bytes_of(t) for t in call.ids]


class InText(Trigger):
    """Texts in the places that `not_in` lists (see `place_of`) are ignored. A trigger with `plain_id` is for calls
    that decode: it is looked for in the text that the ids spell, and overwritten with that id."""

    def spans(self, text: str) -> Iterator[Span]:
        """What to overwrite, in order and without overlaps."""
        raise NotImplementedError

    def _replacement(self, stretch: str, filler: str | None) -> str:
        return fill(filler or self.data.get("filler", "a"), max(1, byte_length(stretch)))

    def _is_in(self, seen: Observation) -> bool:
        call = seen.call
        if call.holds(IDS) != ("plain_id" in self.data):
            return False
        if call.holds(IDS):
            texts = [b"".join(spellings(call, self.tokens)).decode(errors="surrogateescape")]
        else:
            counted = call if call.holds(TEXT) else call.with_payload(list(filter(self._counts, call.items)))
            texts = texts_of(counted)
        return any(next(self.spans(text), None) is not None for text in texts)

    def without(self, seen: Observation, filler: str | None = None) -> list[Case]:
        if "plain_id" in self.data:
            return [seen.with_payload(self._overwrite_ids(seen.call))]
        # The earlier calls change too, so that they keep what they have in common with the last one.
        return [tuple(self._map(call, lambda text: self._overwrite(text, filler)) for call in seen.case)]

    def _counts(self, item: Item) -> bool:
        return place_of(item) not in self.data.get("not_in", ())

    def _map(self, call: Call, change: Callable[[str], str]) -> Call:
        changed = map_texts(call, change)
        if not self.data.get("not_in") or call.holds(TEXT):
            return changed
        pairs = zip(call.items, changed.items, strict=True)
        return changed.with_payload([new if self._counts(old) else old for old, new in pairs])

    def _overwrite(self, text: str, filler: str | None) -> str:
        for reach in _REACHES:
            pieces, done = [], 0
            for first, end in self.spans(text):
                start = max(done, first - reach)
                pieces += [text[done:start], self._replacement(text[start:end], filler)]
                done = end
            if not pieces:
                break
            text = "".join(pieces) + text[done:]
        return text

    def _overwrite_ids(self, call: Call) -> list[int]:
        """Replaces every id that holds a byte of a match by `plain_id`."""
        ids = list(call.ids)
        for _ in range(_PASSES):
            pieces = spellings(call.with_payload(ids), self.tokens)
            text, ends = b"".join(pieces).decode(errors="surrogateescape"), list(accumulate(map(len, pieces)))
            done = position = 0
            for start, end in self.spans(text):
                first = position + len(text[done:start].encode(errors="surrogateescape"))
                position, done = first + len(text[start:end].encode(errors="surrogateescape")), end
                last = bisect_right(ends, position - 1)
                for i in range(bisect_right(ends, first), min(len(ids), last + 1)):
                    ids[i] = self.data["plain_id"]
            if not done:
                break
        return ids
