"""Compares the added tokens: which there are, their ids and their flags."""

from collections.abc import Callable, Iterator
from itertools import count

from tokfuzz.tokenizer.diff.difference import Comparison, Difference, Edit, Item, first, number_of, shown
from tokfuzz.tokenizer.diff.model_settings import piece_test
from tokfuzz.tokenizer.diff.profile import Profile, literal
from tokfuzz.tokenizer.formats import document as doc

_FLAGS = ("special", *doc.STRIPPING_FLAGS, "normalized")
_Describe = Callable[[Profile, str], str | None]


def compare_added_tokens(a: Profile, b: Profile, result: Comparison) -> None:
    result.differences += _differences(a, b)


def _differences(a: Profile, b: Profile) -> Iterator[Difference]:
    ids = {a: _describe_ids(a), b: _describe_ids(b)}

    def id_of(side: Profile, text: str) -> str | None:
        return ids[side].get(text)

    only_a, only_b = ([text for text in x.added if text not in y.added] for x, y in ((a, b), (b, a)))
    by_id = {ids[b][text]: text for text in only_b}
    renamed = {text: by_id.pop(ids[a][text]) for text in only_a if ids[a][text] in by_id}
    matched = [text for pair in renamed.items() for text in pair]
    if renamed:
        summary = f"{number_of(renamed, 'id')} stand{'s' * (len(renamed) == 1)} for another added token"
        items = tuple(Item(ids[a][old], literal(old), literal(new)) for old, new in first(renamed.items()))
        yield Difference(
            "added_tokens", summary, items, len(renamed), _taking(matched), tuple(first(matched))
        )
    for name, only in (("A", only_a), ("B", only_b)):
        if texts := list(filter(set(only).difference(matched).__contains__, only)):
            summary = f"only {name} has {number_of(texts, 'added token')}"
            yield _difference(a, b, summary, texts, id_of, _taking(texts))
    shared = [text for text in a.added if text in b.added]
    if texts := [text for text in shared if ids[a][text] != ids[b][text]]:
        summary = f"{number_of(texts, 'added token')} {'has' if len(texts) == 1 else 'have'} another id"
        yield _difference(a, b, summary, texts, id_of, _taking(texts, "id"))
    for flag in _FLAGS if _normalizing_counts(a, b) else _FLAGS[:-1]:
        value_of = _flag_reader(flag)
        if texts := [text for text in shared if value_of(a, text) != value_of(b, text)]:
            summary = f"{flag} differs on {number_of(texts, 'added token')}"
            yield _difference(a, b, summary, texts, value_of, _taking(texts, flag))
    for name, side, other in (("A", a, b), ("B", b, a)):
        held = [text for text in shared if text in side.vocab and text not in other.vocab]
        if texts := held and list(filter(_reach_test(side), held)):
            summary = f"only {name}'s model can make {number_of(texts, 'added token')} from plain text"
            yield _difference(a, b, summary, texts, _membership, _taking_membership(texts))


def _describe_ids(side: Profile) -> dict[str, str]:
    """tokenizers ignores the id that a file declares: it takes the vocabulary's, or else the next free one."""
    vocab = doc.vocab_of(side.document)
    free = count(len(side.model["vocab"]))
    described = {}
    for text, token in side.added.items():
        given = token["id"] if side.is_translated else vocab[text] if text in vocab else next(free)
        described[text] = f"id {given}" + f" (declared as {token['id']})" * (given != token["id"])
    return described


def _normalizing_counts(a: Profile, b: Profile) -> bool:
    """Other formats have no flag `normalized`, so against them it counts only if there is a normalizer."""
    if not (a.is_translated or b.is_translated):
        return True
    return any(doc.steps(side.document, "normalizer") for side in (a, b))


def _flag_reader(flag: str) -> _Describe:
    return lambda side, text: shown(bool(side.added[text].get(flag)))


def _reach_test(side: Profile) -> Callable[[str], bool]:
    """A test of whether the model can produce one of its tokens when markers are encoded as plain text."""
    if doc.model_type(side.document) != "BPE":
        return lambda _: True
    built = {doc.merged_token(side.document, *pair) for pair in side.merges}
    is_piece, whole = piece_test(side), bool(side.model.get("ignore_merges"))
    return lambda text: len(text) == 1 or text in built or (whole and is_piece(side.bytes_of(text)))


def _membership(side: Profile, text: str) -> str:
    return "in the model" if text in side.vocab else "only added"


def _difference(
    a: Profile, b: Profile, summary: str, texts: list[str], describe: _Describe, edit: Edit
) -> Difference:
    listed = first(texts)
    items = tuple(Item(literal(text), describe(a, text), describe(b, text)) for text in listed)
    ids = dict.fromkeys(side.added[text]["id"] for text in listed for side in (a, b) if text in side.added)
    return Difference("added_tokens", summary, items, len(texts), edit, tuple(listed), tuple(ids))


def _taking(texts: list[str], field: str | None = None) -> Edit:
    """Takes over the added tokens with these texts, or only one field of them."""

    def edit(into: Profile, source: Profile) -> Profile:
        added = dict(into.added)
        for text in texts:
            if text not in source.added:
                del added[text]
            elif field:
                added[text] = added[text] | {field: source.added[text].get(field, False)}
            else:
                added[text] = source.added[text]
        edited = into.with_parts(added_tokens=sorted(added.values(), key=lambda token: token["id"]))
        if field not in (None, "id") or not isinstance(vocab := into.model["vocab"], dict):
            return edited
        # Only an entry in the vocabulary makes tokenizers keep an added token's id.
        taken = {text: source.added[text]["id"] for text in texts if text in source.added}
        return edited.with_model(vocab=vocab | {text: t["id"] for text, t in added.items()} | taken)

    return edit


def _taking_membership(texts: list[str]) -> Edit:
    def edit(into: Profile, source: Profile) -> Profile:
        vocab, dropped = into.model["vocab"], {text for text in texts if text not in source.vocab}
        if isinstance(vocab, list):  # Renamed and not deleted, so that the later tokens keep their ids.
            return into.with_model(vocab=[[f"\0{t}" if t in dropped else t, score] for t, score in vocab])
        kept = {token: number for token, number in vocab.items() if token not in dropped}
        return into.with_model(vocab=kept | {t: source.vocab[t] for t in texts if t in source.vocab})

    return edit
