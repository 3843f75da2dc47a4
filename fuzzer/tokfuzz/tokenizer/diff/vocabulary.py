"""Compares the model's tokens, their ids and their scores."""

from array import array
from collections.abc import Callable, Iterable
from dataclasses import replace

from tokfuzz.tokenizer.diff.difference import Comparison, Difference, Edit, Item, first, number_of
from tokfuzz.tokenizer.diff.merges import texts_holding, touching, with_merges_from
from tokfuzz.tokenizer.diff.profile import Profile


def compare_vocabularies(a: Profile, b: Profile, result: Comparison) -> None:
    """A token that is also an added token is compared as such, in `added_tokens`."""
    if a.vocab != b.vocab:
        result.differences += _token_differences(a, b)
    if a.scores is not None and b.scores is not None:
        result.differences += _score_differences(a, b, a.scores, b.scores)
    repeats_a, repeats_b = _repeats(a), _repeats(b)
    if ids := sorted({number for number, _ in repeats_a.items() ^ repeats_b.items()}):
        summary = f"{number_of(ids, 'id')} of repeated tokens, which only decoding meets, differ"
        items = tuple(Item(f"id {i}", repeats_a.get(i), repeats_b.get(i)) for i in first(ids))
        result.differences.append(
            Difference("tokens", summary, items, len(ids), _whole, ids=tuple(first(ids)))
        )


def _token_differences(a: Profile, b: Profile) -> Iterable[Difference]:
    only_a, only_b = (
        sorted(
            (t for t in x.vocab.keys() - y.vocab.keys() if t not in x.added), key=lambda t: (x.vocab[t], t)
        )
        for x, y in ((a, b), (b, a))
    )
    by_id = {b.vocab[token]: token for token in only_b}
    renamed = {token: by_id.pop(a.vocab[token]) for token in only_a if a.vocab[token] in by_id}
    if renamed:
        summary = f"{number_of(renamed, 'id')} stand{'s' * (len(renamed) == 1)} for another token"
        items = [Item(f"id {a.vocab[old]}", a.show(old), b.show(new)) for old, new in first(renamed.items())]
        tokens = [token for pair in renamed.items() for token in pair]
        yield _difference(a, b, summary, tokens, items, len(renamed))
    matched = {*renamed, *renamed.values()}
    for name, side, only in (("A", a, only_a), ("B", b, only_b)):
        if tokens := [token for token in only if token not in matched]:
            summary = f"only {name} has {number_of(tokens, 'token')}"
            if merges := touching(side, set(tokens)):
                summary += f", with {number_of(merges, 'merge')}"
            yield _difference(a, b, summary, tokens, _id_items(a, b, side.show, tokens), len(tokens))
    moved = [t for t, i in a.vocab.items() if b.vocab.get(t, i) != i and not (t in a.added and t in b.added)]
    if moved:
        moved.sort(key=a.vocab.__getitem__)
        summary = f"{number_of(moved, 'token')} {'has' if len(moved) == 1 else 'have'} another id"
        shifts = {b.vocab[token] - a.vocab[token] for token in moved}
        if len(moved) > 1 and len(shifts) == 1:
            summary += f", each {shifts.pop():+,} in B"
        yield _difference(a, b, summary, moved, _id_items(a, b, a.show, moved), len(moved))


def _id_items(a: Profile, b: Profile, show: Callable[[str], str], tokens: list[str]) -> list[Item]:
    return [
        Item(show(token), *(f"id {s.vocab[token]}" if token in s.vocab else None for s in (a, b)))
        for token in first(tokens)
    ]


def _difference(
    a: Profile, b: Profile, summary: str, tokens: list[str], items: list[Item], count: int
) -> Difference:
    held = [(side, token) for token in first(tokens) for side in (a, b) if token in side.vocab]
    focus = dict.fromkeys(text for side, token in held for text in texts_holding(side.bytes_of(token)))
    ids = dict.fromkeys(side.vocab[token] for side, token in held)
    return Difference("tokens", summary, tuple(items), count, _taking(set(tokens)), tuple(focus), tuple(ids))


def _taking(tokens: set[str]) -> Edit:
    def edit(into: Profile, source: Profile) -> Profile:
        if isinstance(into.model["vocab"], list):
            return _whole(into, source)  # In a list, one token cannot come or go without moving the others.
        vocab = {token: i for token, i in into.model["vocab"].items() if token not in tokens}
        edited = into.with_model(vocab=vocab | {t: source.vocab[t] for t in tokens if t in source.vocab})
        if "merges" not in into.model:
            return edited
        unshared = {token for token in tokens if (token in into.vocab) != (token in source.vocab)}
        return with_merges_from(edited, source, [*touching(into, unshared), *touching(source, unshared)])

    return edit


def _whole(into: Profile, source: Profile) -> Profile:
    return into.with_model(vocab=source.model["vocab"], unk_id=source.model.get("unk_id"))


def _repeats(side: Profile) -> dict[int, str]:
    """The tokens of a list that a later entry with the same text hides from encoding."""
    rows = side.model["vocab"] if isinstance(side.model["vocab"], list) else ()
    return {i: side.show(token) for i, (token, _) in enumerate(rows) if side.vocab.get(token, i) != i}


def _score_differences(
    a: Profile, b: Profile, scores_a: dict[str, float], scores_b: dict[str, float]
) -> Iterable[Difference]:
    shared = [token for token in a.vocab if token in b.vocab]
    # SentencePiece trains 32-bit scores. Saving them as decimals changes only digits beyond those.
    rounded_a, rounded_b = (array("f", [scores[t] for t in shared]) for scores in (scores_a, scores_b))
    if changed := [t for t, x, y in zip(shared, rounded_a, rounded_b, strict=True) if x != y]:
        summary = f"{number_of(changed, 'token')} {'has' if len(changed) == 1 else 'have'} another score"
        items = [Item(a.show(t), f"{scores_a[t]:.9g}", f"{scores_b[t]:.9g}") for t in first(changed)]
        found = _difference(a, b, summary, changed, items, len(changed))
        yield replace(found, part="scores", edit=_taking_scores, ids=())


def _taking_scores(into: Profile, source: Profile) -> Profile:
    if "merges" in into.model:
        return with_merges_from(into, source, source.merges)
    scores = source.scores or {}
    return into.with_model(vocab=[[token, scores.get(token, score)] for token, score in into.model["vocab"]])
