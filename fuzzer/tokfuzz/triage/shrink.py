"""Shrinks a case: its calls, options, messages, fields, ids and texts."""

import re
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import Any

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.added_tokens import ADDED_TOKENS
from tokfuzz.model.case import Call, Case, case_size
from tokfuzz.model.difference import common_prefix
from tokfuzz.model.payloads import ID_LISTS, IDS, TEXT
from tokfuzz.model.text import byte_length, without_surrogate_pairs
from tokfuzz.triage.json_arguments import object_in, shrink_json
from tokfuzz.triage.order import sort_key
from tokfuzz.triage.shrink_added_tokens import shrink_added_tokens
from tokfuzz.triage.shrink_cut import LEAST_OFFSET, shrink_around
from tokfuzz.triage.shrink_passes import delete, lower, shrink_text, smallest_stretch

_ROUNDS = 3
_LARGE = 1 << 15
_LISTED = 16
"""Only this many items at the start of a list are shrunk one by one."""
Location = tuple[Any, ...]
"""The way to one value within a case: a call's index, then `_PAYLOAD` or `_OPTIONS`, then JSON keys and indexes."""
_PAYLOAD, _OPTIONS = 1, 2


class _OutOfTime(Exception):
    pass


class Shrinker:
    """Owns the best case so far, which only a simpler one replaces (see `order`).

    A pass may go through a case that is no simpler on its way to one that is, as when it swaps a filler for a
    denser one of the same length, and then shortens that.
    """

    def __init__(
        self,
        case: Case,
        test: Callable[[Case], bool],
        deadline: float,
        markers: Sequence[str],
        plain_id: int,
        tokens: TokenTable | None = None,
    ) -> None:
        self.best = case
        self.trail = deque([case], maxlen=64)
        """The most recent values of `best`, oldest first."""
        self._test = test
        self._deadline = deadline
        self._markers = markers
        self._plain_id = plain_id
        self._tokens = tokens
        self._key = sort_key(case, plain_id, tokens)
        self._answers: dict[int, bool] = {}

    def run(self, *, hits_are_costly: bool = False, differs_at: range | None = None) -> bool:
        """Returns False if the deadline cut it short. `differs_at` is where the ids of one long text first differ."""
        with suppress(_OutOfTime):
            if differs_at and self._shrink_cut(differs_at) and case_size(self.best) > _LARGE // 8:
                return True
            if hits_are_costly and len(self.best) == 1 and self.best[0].holds(TEXT):
                smallest_stretch(self.best[0].text, partial(self._try, (0, _PAYLOAD)))
            for _ in range(_ROUNDS):
                before = self.best
                self._shrink_calls()
                self._shrink_together()
                for index in reversed(range(len(self.best))[-8:]):
                    self._shrink_at((index, _OPTIONS))
                    self._shrink_at((index, _PAYLOAD))
                # `shrink_text` repeats its own passes, so another round on one large call would only cost time.
                if self.best == before or (len(before) == 1 and case_size(self.best) > _LARGE):
                    break
            return True
        return False

    def consider(self, case: Case) -> bool:
        """Whether the case still shows the bug."""
        if case == self.best:
            return True
        identity = hash(tuple(c if isinstance(c, str) else repr(c) for call in case for c in call))
        if identity not in self._answers:
            if time.monotonic() > self._deadline:
                raise _OutOfTime
            self._answers[identity] = self._test(case)
            if self._answers[identity] and (key := sort_key(case, self._plain_id, self._tokens)) < self._key:
                self.best, self._key = case, key
                self.trail.append(case)
        return self._answers[identity]

    def _shrink_cut(self, place: range) -> bool:
        text = self.best[0].text
        if len(set(text[place.start - LEAST_OFFSET : place.start])) == 1:
            return False  # The place is within a run, or it has been given its filler already.
        self._shrink_at((0, _OPTIONS))
        return shrink_around(text, place, partial(self._try, (0, _PAYLOAD)))

    def _shrink_calls(self) -> None:
        last = self.best[-1]
        earlier = self.best[:-1]
        # The call that matters is usually a recent one.
        lower(len(earlier), lambda kept: self.consider((*earlier[len(earlier) - kept :], last)))
        if len(self.best) > 8:
            # If only the number of calls matters, they can all be the same trivial call.
            for count in (sum(call.op == last.op for call in self.best), len(self.best)):
                self.consider((Call("encode", "a"),) * count)
        delete(self.best[:-1], lambda kept: self.consider((*kept, last)), finest=max(1, len(self.best) // 64))
        if len(self.best) > 1:
            self.consider(tuple(map(_with_simpler_encode, self.best)))

    def _shrink_together(self) -> None:
        """Shrinks the texts of several calls in step, so that they keep a common start, end or length.

        A cache bug needs two calls that are alike, and would go away if only one of them changed.
        """
        case = self.best
        if not 1 < len(case) <= 8 or not all(call.holds(TEXT) for call in case):
            return
        first = case[0].text
        size = min(common_prefix(first, call.text) for call in case)
        prefix, rests = first[:size], [call.text[size:] for call in case]
        size = min(common_prefix(rests[0][::-1], rest[::-1]) for rest in rests)
        suffix, middles = rests[0][len(rests[0]) - size :], [rest[: len(rest) - size] for rest in rests]

        def test(prefix: str, middles: Sequence[str], suffix: str) -> bool:
            texts = [without_surrogate_pairs(prefix + middle + suffix) for middle in middles]
            return self.consider(tuple(map(Call.with_payload, case, texts)))

        prefix = shrink_text(prefix, lambda text: test(text, middles, suffix))
        suffix = shrink_text(suffix, lambda text: test(prefix, middles, text))
        if len(set(map(len, middles))) == 1:

            def at(kept: Sequence[int]) -> list[str]:
                return ["".join(middle[i] for i in kept) for middle in middles]

            places = list(range(len(middles[0])))
            finest = 1 + len(places) // 64
            middles = at(delete(places, lambda kept: test(prefix, at(kept), suffix), finest=finest))

        def test_one(i: int, text: str) -> bool:
            return test(prefix, [*middles[:i], text, *middles[i + 1 :]], suffix)

        for i in range(len(middles)):
            middles[i] = shrink_text(middles[i], partial(test_one, i))
        for char in sorted(set("".join(middles)[:64]) - {"a"}):
            for simpler in ("a" * byte_length(char), "b" * byte_length(char)):
                if test(prefix, plainer := [middle.replace(char, simpler) for middle in middles], suffix):
                    middles = plainer
                    break

    def _at(self, path: Location) -> Any:
        return reduce(lambda node, step: node[step], path, self.best)

    def _try(self, path: Location, value: Any) -> bool:
        return self.consider(_replaced(self.best, path, value))

    def _shrink_at(self, path: Location) -> None:
        value = self._at(path)
        if path[1:] == (_OPTIONS, ADDED_TOKENS):
            # The text comes first, since shrinking it needs no new copy of the tokenizer.
            self._shrink_at((path[0], _PAYLOAD))
            shrink_added_tokens(self.best, self.consider)
        elif path[1] == _OPTIONS and path[-1] in self.best[path[0]].operation.choices:
            return
        elif path[-1] == "arguments" and (parsed := object_in(value)) is not None:
            self._shrink_json_string(path, value, parsed)
        elif isinstance(value, str):
            self._shrink_string(path, value)
        elif isinstance(value, list):
            self._shrink_list(path, value)
        elif isinstance(value, dict):
            # Some options are valid only together.
            if len(path) == 2 and len(value) > 1 and self._try(path, {}):
                return
            for key in self.best[path[0]].operation.payload_type.deletable_keys(value, path[2:]):
                self._try(path, {k: v for k, v in self._at(path).items() if k != key})
            for key in self._at(path):
                self._shrink_at((*path, key))
        elif type(value) is int and value > 0:
            # A length may matter only at small values that bisection skips, such as those that fit a short text.
            if path[1] == _OPTIONS and any(self._try(path, n) for n in range(1, min(value, 9))):
                return
            lower(value, lambda n: self._try(path, n), least=1)

    def _shrink_json_string(self, path: Location, text: str, parsed: dict[str, Any]) -> None:
        if self._try(path, parsed) and isinstance(self._at(path), dict):
            self._shrink_at(path)
        else:
            self._shrink_string(path, shrink_json(text, partial(self._try, path)))

    def _shrink_string(self, path: Location, text: str) -> None:
        kind = self.best[path[0]].operation.payload_type.string_kind(path[-1])
        if kind == "role":
            self._try(path, "user")
        elif kind == "name":
            if not self._try(path, "a"):
                shrink_text(text, lambda t: bool(t) and self._try(path, without_surrogate_pairs(t)))
        elif kind == "text":
            if len(self.best) > 1 and len(path) == 2 and len(text) > 256 and self._shares_start(path[0]):
                return
            text = self._shrink_by_markers(path, text)
            text = shrink_text(text, lambda t: without_surrogate_pairs(t) == t and self._try(path, t))
            # Try the tokenizer's first few markers in place of a later one.
            self._try_earlier_markers(path, text)

    def _try_earlier_markers(self, path: Location, text: str) -> None:
        """Tries the tokenizer's first three markers in place of a later one."""
        if marker := next((marker for marker in self._markers if marker in text), None):
            earlier = self._markers[: min(self._markers.index(marker), 3)]
            any(self._try(path, text.replace(marker, other)) for other in earlier)

    def _shrink_by_markers(self, path: Location, text: str) -> str:
        """Deletes whole markers, and whole stretches between them. Deleting by position seldom cuts just there."""
        present = [marker for marker in self._markers if marker in text]
        parts = re.split(f"({'|'.join(map(re.escape, present))})", text) if present else []
        if len(parts) < 5:
            return text
        if self._try(path, "".join(parts[1::2])):
            parts = parts[1::2]
        finest = 1 + len(parts) // 64
        return "".join(delete(parts, lambda kept: self._try(path, "".join(kept)), finest=finest))

    def _shares_start(self, index: int) -> bool:
        starts = [call.payload[:256] for call in self.best]
        return starts.count(starts[index]) > 1

    def _shrink_list(self, path: Location, items: list[Any]) -> None:
        call, is_payload = self.best[path[0]], len(path) == 2

        def test(kept: list[Any]) -> bool:
            return (bool(kept) or not is_payload) and self._try(path, kept)

        items = delete(items, test, finest=max(1, len(items) // 256))
        if call.holds(IDS) or (call.holds(ID_LISTS) and not is_payload):
            self._simplify_ids(path, items)
            return
        if path[-1] == "content":
            self._try(path, "".join(part.get("text", "") for part in items))
            if isinstance(self._at(path), str):
                self._shrink_at(path)
                return
        if is_payload and len(items) > _LISTED:
            for simplify in call.operation.payload_type.simplifications():
                self._try(path, simplify(self._at(path)))
        for index in range(min(len(self._at(path)), _LISTED)):
            self._shrink_at((*path, index))

    def _simplify_ids(self, path: Location, ids: list[int]) -> None:
        # A run of the plain id is simpler than a list of particular ids, even if the run is longer.
        plain, longer = self._plain_id, 2 * len(ids)
        if len(ids) > 3 and set(ids) != {plain} and self._try(path, [plain] * longer):
            lower(longer, lambda n: self._try(path, [plain] * n), least=1)
        for token in list(dict.fromkeys(self._at(path)))[:32]:
            for simpler in self._simpler_ids(token, with_parts=len(ids) <= _LISTED):
                if self._try(path, [simpler if t == token else t for t in self._at(path)]):
                    break

    def _simpler_ids(self, token: int, *, with_parts: bool) -> list[int]:
        tokens = self._tokens
        if tokens is None or token == self._plain_id:
            return [self._plain_id]
        if token > len(tokens):
            return [self._plain_id, len(tokens)]
        is_word = with_parts and token not in tokens.markers
        return [self._plain_id, *(tokens.ids_within(token)[:48] if is_word else ())]


def _with_simpler_encode(call: Call) -> Call:
    simpler = call.operation.simpler
    return call._replace(op=simpler) if simpler and call.operation.plain_encode else call


def _replaced(node: Any, path: Location, value: Any) -> Any:
    if not path:
        return value
    step, child = path[0], _replaced(node[path[0]], path[1:], value)
    if isinstance(node, dict):
        return {**node, step: child}
    items = [*node[:step], child, *node[step + 1 :]]
    return Call(*items) if isinstance(node, Call) else type(node)(items)
