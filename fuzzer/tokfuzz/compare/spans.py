"""Checks offsets and word ids against the text and the backend's own ids, with no reference.

Libraries differ on which token a space belongs to, and a normalizer may change a text beyond recognition. So a
token's text is looked for only where any faithful tokenizer must show it.
"""

from collections.abc import Sequence
from itertools import pairwise

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Call
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.results import OFFSETS, WORD_IDS, unpack
from tokfuzz.model.text import has_surrogate

OPERATIONS_WITH_SPANS = [op.name for op in OPERATIONS.values() if op.result_type in (OFFSETS, WORD_IDS)]
_SPLIT_CHARACTERS = 6
"""A span holds whole characters, so it may have three bytes more than its token at each end."""


def span_fault(call: Call, packed: bytes, ids: Sequence[int], tokens: TokenTable) -> str | None:
    """The kind of divergence, if the result of `call` cannot be right for these ids."""
    if has_surrogate(call.text):
        return None  # A library may replace it by several characters.
    numbers = unpack(packed)
    if call.operation.result_type is WORD_IDS:
        return (
            "span_count" if len(numbers) != len(ids) else "span_order" if numbers != sorted(numbers) else None
        )
    if len(numbers) != 2 * len(ids):
        return "span_count"
    # Padding stands for no text.
    spans = [
        (token, start, end)
        for token, (start, end) in zip(ids, OFFSETS.unpack(packed), strict=True)
        if end or start or token not in tokens.markers
    ]
    if not all(start <= end <= len(call.text) for _, start, end in spans):
        return "span_range"
    if any(before[1] > after[1] for before, after in pairwise(spans)):
        return "span_order"
    is_plain = call.text.isascii() and call.text.isprintable()
    covers = all(_covers(call.text[start:end], token, is_plain, tokens) for token, start, end in spans)
    return None if covers else "span_text"


def _covers(stretch: str, token: int, is_plain: bool, tokens: TokenTable) -> bool:
    own = tokens.text_of(token).strip()
    if tokens.lossless:
        data, found = own.encode(errors="surrogateescape"), stretch.strip().encode()
        is_whole = not has_surrogate(own)
        return (
            data == found
            if is_whole
            else data in stretch.encode() and len(found) <= len(data) + _SPLIT_CHARACTERS
        )
    if is_plain and own.isascii() and own.isalnum() and token not in tokens.markers:
        return own.lower() == stretch.strip().lower()
    return True
