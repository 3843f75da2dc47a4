"""Cuts a byte-level GGUF vocabulary down to what some texts can use, so that llama.cpp loads it in a millisecond."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tokfuzz.model.text import utf8
from tokfuzz.tokenizer.formats import gguf
from tokfuzz.tokenizer.formats.byte_level import spell
from tokfuzz.tokenizer.formats.gguf_metadata import Field


class Subset(NamedTuple):
    fields: dict[str, Field]
    original_ids: list[int]
    """For each id of the subset, the id in the whole vocabulary."""


def subset_for(fields: Mapping[str, Field], texts: Iterable[str]) -> Subset:
    """BPE only joins neighbours, so however the texts are split, only tokens that occur in them can matter."""
    joined = "\n".join(texts)
    spelled = spell(utf8(joined))
    named = {
        key: field
        for key, field in fields.items()
        if key.startswith("tokenizer.") and key.endswith("_token_id")
    }
    named_ids = {field.value for field in named.values()}
    kept = [
        number
        for number, token in enumerate(fields[gguf.TOKENS].value)
        if len(token) == 1 or token in spelled or token in joined or number in named_ids
    ]
    small = {key: field for key, field in fields.items() if key not in named}
    small |= {key: Field(kind, kept.index(number)) for key, (kind, number) in named.items() if number in kept}
    for key in fields.keys() & {gguf.TOKENS, gguf.TYPES, "tokenizer.ggml.scores"}:
        small[key] = Field(fields[key].type, [fields[key].value[number] for number in kept])
    if gguf.MERGES in fields:
        tokens, (kind, merges) = set(small[gguf.TOKENS].value), fields[gguf.MERGES]
        small[gguf.MERGES] = Field(kind, [merge for merge in merges if merge.replace(" ", "", 1) in tokens])
    return Subset(small, kept)
