"""Compares the merges of two BPE models by what they do.

Whatever the text around it, a token is always built by the same last merge: the one that builds it from its own
text alone. Any other merge for that token never applies. So a converter may write every pair that spells a token,
in any order, or only the pair that applies, and the result is the same.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import filterfalse, groupby, pairwise

from tokfuzz.model.difference import difference
from tokfuzz.tokenizer.diff.difference import Comparison, Difference, Edit, Item, first, number_of
from tokfuzz.tokenizer.diff.profile import Pair, Profile
from tokfuzz.tokenizer.formats.document import BYTE_PIECE, merged_token

_NEVER = 1 << 62
_LONGEST_TOKEN = 2048
"""Merging takes quadratic time here, so the merges of a longer token are all taken to apply."""


class Merger:
    """Runs a model's merges on the text of its own tokens."""

    def __init__(self, side: Profile) -> None:
        self._priority = {pair: number for number, pair in enumerate(side.merges)}
        self._last: dict[str, Pair | None] = {}

    def last_merge(self, token: str) -> Pair | None:
        """The merge that builds the token, or None if merging its text ends in several tokens."""
        if token not in self._last:
            priority, parts = self._priority.get, list(token)
            ranks = [priority(pair, _NEVER) for pair in pairwise(parts)]
            while len(ranks) > 1 and (best := min(ranks)) != _NEVER:
                at = ranks.index(best)
                parts[at] += parts.pop(at + 1)
                del ranks[at]
                if at:
                    ranks[at - 1] = priority((parts[at - 1], parts[at]), _NEVER)
                if at < len(ranks):
                    ranks[at] = priority((parts[at], parts[at + 1]), _NEVER)
            self._last[token] = (parts[0], parts[1]) if len(ranks) == 1 and ranks[0] != _NEVER else None
        return self._last[token]

    def applies(self, pair: Pair) -> bool:
        token = pair[0] + pair[1]
        return len(token) > _LONGEST_TOKEN or self.last_merge(token) == pair


def starts_from_characters(side: Profile) -> bool:
    """Whether merging starts from a text's characters and has no chance in it, which `Merger` assumes."""
    model = side.model
    if any(model.get(name) for name in ("dropout", "continuing_subword_prefix", "end_of_word_suffix")):
        return False
    if not (model.get("byte_fallback") or model.get("unk_token")):
        return True
    parts = {part for pair in side.merges for part in pair}
    return str(model.get("unk_token")) not in parts and not any(map(BYTE_PIECE.fullmatch, parts))


def touching(side: Profile, tokens: set[str]) -> list[Pair]:
    """The merges that use or build one of the tokens."""
    if not tokens:
        return []
    prefix = side.model.get("continuing_subword_prefix") or ""
    return [
        (x, y) for x, y in side.merges if x in tokens or y in tokens or x + y.removeprefix(prefix) in tokens
    ]


def compare_merges(a: Profile, b: Profile, result: Comparison) -> None:
    """A merge that involves a token which only one side has is part of that difference, and is left out here."""
    if a.model.get("merges") == b.model.get("merges") or a.merges == b.merges:
        return
    unshared = a.vocab.keys() ^ b.vocab.keys()
    merges_a, merges_b = (_without(side.merges, touching(side, unshared)) for side in (a, b))
    _, rest_a, rest_b = difference(merges_a, merges_b)
    if not rest_a and not rest_b:
        return
    only_a, only_b = set(rest_a).difference(rest_b), set(rest_b).difference(rest_a)
    if starts_from_characters(a) and starts_from_characters(b):
        if not (only_a or only_b) and _differ_only_within_tokens(rest_a, rest_b):
            return
        live_a, live_b = list(filter(Merger(a).applies, rest_a)), list(filter(Merger(b).applies, rest_b))
        if live_a == live_b:
            idle = f"{len(rest_a) - len(live_a):,} in A and {len(rest_b) - len(live_b):,} in B"
            result.ignored.append(f"The merges differ only in some that can never apply ({idle}).")
            return
        # A merge that applies on one side alone counts as missing, or else as moved if the other side lists it.
        applying = {*live_a, *live_b}
        rest_a, rest_b = ([pair for pair in rest if pair in applying] for rest in (rest_a, rest_b))
    for name, side, only, rest in (("A", a, only_a, rest_a), ("B", b, only_b, rest_b)):
        if pairs := [pair for pair in rest if pair in only]:
            summary = f"only {name} has {number_of(pairs, 'merge')}"
            found = _difference(a, b, summary, pairs, _taking(pairs))
            result.differences.append(replace(found, focus=_texts(side, pairs)))
    result.differences += _reordered(a, b, _without(rest_a, only_a), _without(rest_b, only_b))


def _without(merges: Iterable[Pair], dropped: Iterable[Pair]) -> list[Pair]:
    return list(filterfalse(set(dropped).__contains__, merges))


def _differ_only_within_tokens(a: Iterable[Pair], b: Iterable[Pair]) -> bool:
    """A quick test for lists that hold each token's merges side by side, and the tokens in the same order."""
    tokens_a, tokens_b = ([token for token, _ in groupby(map("".join, merges))] for merges in (a, b))
    return tokens_a == tokens_b and len(tokens_a) == len(set(tokens_a))


def _reordered(a: Profile, b: Profile, order_a: list[Pair], order_b: list[Pair]) -> Iterator[Difference]:
    if order_a == order_b:
        return
    place = {pair: number for number, pair in enumerate(order_b)}
    staying = _longest_rising([place[pair] for pair in order_a])
    moved = [pair for pair in order_a if place[pair] not in staying]
    focus: list[str] = []
    start, passed, _ = difference(order_a, order_b)
    for pair in moved[:20]:
        # The order of two merges matters where they compete for the same token.
        at = order_a.index(pair, start) - start
        rivals = [other for n, other in enumerate(passed) if (n < at) != (place[other] < place[pair])]
        overlaps = [(*pair, o[1]) for o in rivals if o[0] == pair[1]]
        overlaps += [(o[0], *pair) for o in rivals if o[1] == pair[0]]
        focus += _texts(a, [pair, *overlaps[:20]])
    summary = f"{number_of(moved, 'merge')} {'has' if len(moved) == 1 else 'have'} another priority"
    yield replace(_difference(a, b, summary, moved, _taking_order), focus=tuple(focus))


def _longest_rising(numbers: list[int]) -> set[int]:
    """A longest increasing subsequence. What lies outside it is the least that must have moved."""
    ends: list[int] = []
    before: dict[int, int | None] = {}
    for number in numbers:
        length = bisect_left(ends, number)
        before[number] = ends[length - 1] if length else None
        ends[length : length + 1] = [number]
    rising: set[int] = set()
    last: int | None = ends[-1]
    while last is not None:
        rising.add(last)
        last = before[last]
    return rising


def _difference(a: Profile, b: Profile, summary: str, pairs: list[Pair], edit: Edit) -> Difference:
    listed = set(first(pairs))
    place_a, place_b = (
        {pair: f"merge {number:,}" for number, pair in enumerate(side.merges, 1) if pair in listed}
        for side in (a, b)
    )
    items = tuple(Item(" + ".join(map(a.show, p)), place_a.get(p), place_b.get(p)) for p in first(pairs))
    return Difference("merges", summary, items, len(pairs), edit)


def _texts(side: Profile, rows: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(text for row in first(rows) for text in texts_holding(b"".join(map(side.bytes_of, row))))


def texts_holding(data: bytes) -> list[str]:
    """Texts whose UTF-8 holds these bytes, which may start or end in the middle of a character."""
    heads = (b"", b"\xc3", b"\xd0", b"\xe4", b"\xe4\xb8", b"\xf0\x9f", b"\xf0\x9f\x98", b"\xf0")
    tails = (b"", b"\xa0", b"\xa0\xa0", b"\x80\x80", b"\x9f\x98\x80", b"\x80\x80\x80")
    whole = (head + data + tail for head in heads for tail in tails)
    if data.decode(errors="ignore").encode() == data:
        return [data.decode()]
    return [text for one in whole if (text := one.decode(errors="ignore")).encode() == one][:3]


def with_merges_from(into: Profile, source: Profile, pairs: Iterable[Pair]) -> Profile:
    """Each of the pairs is dropped, or put behind the merge that it follows in `source`."""
    taken, kept = set(pairs), _without(into.merges, pairs)
    known, anchor = set(kept), None
    following: dict[Pair | None, list[Pair]] = {}
    for pair in source.merges:
        if pair in taken:
            following.setdefault(anchor, []).append(pair)
        elif pair in known:
            anchor = pair
    merges = following.get(None, []) + [p for pair in kept for p in (pair, *following.get(pair, ()))]
    vocab = into.vocab
    valid = (
        p for p in merges if p[0] in vocab and p[1] in vocab and merged_token(into.document, *p) in vocab
    )
    return into.with_model(merges=list(map(list, valid)))


def _taking(pairs: list[Pair]) -> Edit:
    return lambda into, source: with_merges_from(into, source, pairs)


def _taking_order(into: Profile, source: Profile) -> Profile:
    shared = set(into.merges).intersection(source.merges)
    reordered = (pair for pair in source.merges if pair in shared)
    return into.with_model(merges=[list(next(reordered) if p in shared else p) for p in into.merges])
