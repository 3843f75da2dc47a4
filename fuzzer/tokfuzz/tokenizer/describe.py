"""Describes a tokenizer to the strategies."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from tokfuzz.tokenizer.files import Tokenizer
from tokfuzz.tokenizer.tokens import read_table
from tokfuzz_strategies.vocabulary import Vocabulary


def describe(tokenizer: Tokenizer) -> Vocabulary:
    table = read_table(tokenizer.folder)
    markers = tokenizer.markers
    texts = list(table["texts"])
    for number in (*table["partial"], *(marker.id for marker in markers)):
        texts[number] = ""
    return Vocabulary(
        markers=tuple(marker.text for marker in sorted(markers, key=lambda marker: marker.reserved)),
        tokens=tuple(filter(None, texts)),
        missing_bytes=bytes(table["missing"]),
        longest_runs=tuple((unit, count) for unit, count in table["runs"]),
        focus=tokenizer.focus,
        size=tokenizer.size,
        special_ids=tuple(marker.id for marker in markers if marker.special and not marker.reserved),
        added_ids=tuple(marker.id for marker in markers if not marker.special and not marker.reserved),
        reserved_ids=tuple(marker.id for marker in markers if marker.reserved),
        partial_ids=tuple(table["partial"]),
    )


def describe_together(tokenizer: Tokenizer, others: Iterable[Tokenizer]) -> Vocabulary:
    """Describe the tokenizer, plus any tokens that only `others` have. Those tokens become the focus."""
    vocabulary = describe(tokenizer)
    for other in map(describe, others):
        markers, tokens = _new(vocabulary.markers, other.markers), _new(vocabulary.tokens, other.tokens)
        named = len(vocabulary.markers) - len(vocabulary.reserved_ids)
        vocabulary = replace(
            vocabulary,
            markers=(*vocabulary.markers[:named], *markers, *vocabulary.markers[named:]),
            tokens=(*vocabulary.tokens, *tokens),
            missing_bytes=bytes(sorted({*vocabulary.missing_bytes, *other.missing_bytes})),
            focus=(*vocabulary.focus, *markers, *tokens),
            size=max(vocabulary.size, other.size),
        )
    return vocabulary


def _new(known: Sequence[str], offered: Sequence[str]) -> list[str]:
    seen = set(known)
    return [text for text in offered if text not in seen]
