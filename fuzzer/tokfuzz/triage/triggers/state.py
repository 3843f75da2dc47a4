"""Triggers that lie outside the last call: in the calls before it, or in chance."""

import re
import unicodedata
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Call, Case, map_texts
from tokfuzz.model.difference import common_prefix
from tokfuzz.model.payloads import IDS, TEXT
from tokfuzz.model.text import byte_length, utf8
from tokfuzz.triage.observation import Observation
from tokfuzz.triage.triggers.base import Removal, Trigger, fill
from tokfuzz.triage.triggers.slots import Slots

_SENTENCE = "and so the 12 of us went to see it "


class Fold(NamedTuple):
    apply: Callable[[str], str]
    example: tuple[str, str]
    """Two texts that only this fold makes equal. Each can be repeated to any length."""


FOLDS: Mapping[str, Fold] = {
    "outer whitespace": Fold(str.strip, (_SENTENCE, _SENTENCE)),
    "letter case": Fold(str.casefold, (_SENTENCE, _SENTENCE.upper())),
    "whitespace": Fold(lambda text: "".join(text.split()), (_SENTENCE, _SENTENCE.replace(" ", "  "))),
    "normal form": Fold(
        partial(unicodedata.normalize, "NFKC"), ("\xe9 " + _SENTENCE, "e\u0301 " + _SENTENCE)
    ),
    "digits": Fold(partial(re.compile(r"\d").sub, "0"), ("1 " + _SENTENCE, "2 " + _SENTENCE)),
    "order": Fold(lambda text: "".join(sorted(text)), ("conversation", "nonservatioc")),
    "characters beyond ASCII": Fold(
        lambda text: text.encode("ascii", "ignore").decode(), ("\u4e2d" + _SENTENCE, "\u6587" + _SENTENCE)
    ),
}
"""Differences between two texts that the key of a faulty cache may ignore."""
_WORDS = re.compile(r"\w+"), re.compile(r"\S+")
_INDEXED_BATCHES = 4096
_RECENT_CALLS = 16


def content_of(call: Call) -> str:
    """The payload as one string, in which an id is one character."""
    if call.holds(IDS):
        return "".join(chr(0x80 + token % 0x100000) for token in call.ids)
    return "\0".join(call.operation.payload_type.texts(call.payload))


class History(Trigger):
    """The bug needs earlier calls. There are three forms:

    - `calls`: at least this many calls come before the last one.
    - `earlier`: an earlier call holds this `Slots` trigger.
    - `key`: an earlier call has another text with the same key as the last call's, as in a faulty cache.

    A key is made of a `prefix` and a `suffix` of so many bytes, the `length` in bytes or characters, and the text
    without what it `ignores` (see `FOLDS`). With `ends_at`, the key is the text up to that character. With `same`,
    the whole `call` is repeated, or its `text` in another kind of call. Texts of fewer than `least` characters
    have no key. If the trigger has `words`, each word of a text has a key of its own.
    """

    removal = Removal.FORGET

    def __init__(self, data: dict[str, Any], tokens: TokenTable) -> None:
        super().__init__(data, tokens)
        self._earlier = Slots(data["earlier"], tokens) if "earlier" in data else None
        self._indexes: OrderedDict[int, tuple[Sequence[Call], dict[Hashable, set[str]]]] = OrderedDict()

    def _key(self, text: str) -> Hashable:
        key = self.data["key"]
        if "ends_at" in key:
            return text.partition(key["ends_at"])[0]
        prefix, suffix, length = key.get("prefix", 0), key.get("suffix", 0), key.get("length")
        return (
            utf8(text[:prefix])[:prefix],
            suffix and utf8(text[-suffix:])[-suffix:],
            length and (byte_length if length == "bytes" else len)(text),
            FOLDS[key["ignores"]].apply(text) if "ignores" in key else "same" in key and text,
        )

    def _counts(self, text: str) -> bool:
        return len(text) >= int(self.data["key"].get("least", 0))

    def _words(self, text: str) -> set[str]:
        return set(filter(self._counts, {word for pattern in _WORDS for word in pattern.findall(text)}))

    def _entries(self, call: Call) -> list[tuple[Hashable, str]]:
        """The entries that a cache would make for the call: each key, with the text or call that it stands for."""
        text = content_of(call)
        if self.data.get("words"):
            return [(self._key(word), word) for word in self._words(text)]
        if "same" in self.data["key"]:
            rest = call.options if call.holds(TEXT) else call
            return [(self._key(text), f"{call.op} {rest}")] * self._counts(text)
        return [(self._key(text), text)] * self._counts(text)

    def _clashes(self, entries: list[tuple[Hashable, str]], index: Mapping[Hashable, set[str]]) -> bool:
        if self.data["key"].get("same") == "call":
            return any(value in index.get(key, ()) for key, value in entries)
        return any(key in index and index[key] != {value} for key, value in entries)

    def _index(self, batch: Sequence[Call]) -> dict[Hashable, set[str]]:
        index: dict[Hashable, set[str]] = {}
        for call in batch:
            for key, value in self._entries(call):
                index.setdefault(key, set()).add(value)
        return index

    def _cached_index(self, batch: Sequence[Call]) -> dict[Hashable, set[str]]:
        """Like `_index`, but cached, because many divergences have the same earlier batches."""
        if id(batch) not in self._indexes:
            self._indexes[id(batch)] = (batch, self._index(batch))
            if len(self._indexes) > _INDEXED_BATCHES:
                self._indexes.popitem(last=False)
        return self._indexes[id(batch)][1]

    def _follows(self, seen: Observation, calls: Sequence[Call]) -> bool:
        if self._earlier is not None:
            return any(self._earlier.matches(seen._replace(case=(call,))) for call in calls)
        return self._clashes(self._entries(seen.call), self._index(calls))

    def _is_in(self, seen: Observation) -> bool:
        before = seen.case[:-1]
        if "calls" in self.data:
            return (len(before) + sum(map(len, seen.earlier))) * 8 >= int(self.data["calls"]) * 7
        if self._follows(seen, (*seen.recent(_RECENT_CALLS), *before)):
            return True
        if self._earlier is not None:
            return False
        if self.data.get("words") and self._follows(seen, [seen.call]):
            return True
        entries = self._entries(seen.call)
        return any(self._clashes(entries, self._cached_index(batch)) for batch in reversed(seen.earlier))

    def without(self, seen: Observation, filler: str | None = None) -> list[Case]:
        before = seen.case[:-1]
        if "calls" in self.data:
            return [seen.case[-max(1, self.data["calls"] // 2) :]]
        last = map_texts(seen.call, self._without_clashing_words) if self.data.get("words") else seen.call
        return [(*(call for call in before if not self._follows(seen, (call,))), last)]

    def _without_clashing_words(self, text: str) -> str:
        """Overwrites with filler each word that the backend's suspected cache would confuse with a different,
        earlier word, because both have the same key in that cache."""
        first: dict[Hashable, str] = {}

        def overwrite(match: re.Match[str]) -> str:
            stays = not self._counts(match[0]) or first.setdefault(self._key(match[0]), match[0]) == match[0]
            return match[0] if stays else fill("a ", byte_length(match[0]))

        for pattern in _WORDS:
            text = pattern.sub(overwrite, text)
        return text


class Chance(Trigger):
    """The bug shows now and then, on any input. It explains a divergence that does not show when repeated."""

    removal = Removal.REPEAT

    def _is_in(self, seen: Observation) -> bool:
        return True

    def without(self, seen: Observation, filler: str | None = None) -> list[Case]:
        # The preceding calls are repeated too. Without them a cache bug would vanish, and be put down to chance.
        return [(*seen.recent(_RECENT_CALLS), *seen.case)]


def shared_key(first: Call, second: Call) -> dict[str, Any]:
    """The start, end and length that two calls have in common, as the `key` of a `History` trigger."""
    one, other = content_of(first), content_of(second)
    # The sizes are a little under those seen, because shrinking may have stopped above the real threshold.
    key: dict[str, Any] = {"least": min(len(one), len(other)) * 3 // 4}
    if one == other:
        return key | {"same": "call" if first == second else "text"}
    prefix = common_prefix(utf8(one), utf8(other))
    suffix = common_prefix(utf8(one)[prefix:][::-1], utf8(other)[prefix:][::-1])
    key |= {name: size - size // 8 for name, size in (("prefix", prefix), ("suffix", suffix)) if size}
    if len(one) == len(other) or byte_length(one) == byte_length(other):
        key["length"] = "characters" if len(one) == len(other) else "bytes"
    return key
