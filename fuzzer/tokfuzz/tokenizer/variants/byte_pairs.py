"""The variant whose vocabulary is every byte and every pair of bytes, with the model's own way of splitting text.

A wrong split changes ids only where a token spans it. A real vocabulary has no token for most places, and this one
has a token for all of them.
"""

from dataclasses import replace
from functools import cache
from itertools import product
from random import Random

from tokfuzz.model.finding import BYTE_PAIRS, Mutation
from tokfuzz.tokenizer.files import Marker, Tokenizer
from tokfuzz.tokenizer.formats import document as doc
from tokfuzz.tokenizer.formats.byte_level import UTF8_BYTES, spell
from tokfuzz.tokenizer.formats.ranks import RANK_FILE, finish_ranks, write_ranks
from tokfuzz.tokenizer.formats.tokenizer_json import JSON_FILE, finish_json, write_document

MUTATION = Mutation(BYTE_PAIRS, {}, "a vocabulary of all byte pairs")

_CONTINUATIONS = range(0x80, 0xC0)


@cache
def _tokens() -> list[bytes]:
    """The single bytes, and the 41,728 pairs that occur in UTF-8. Some libraries cannot hold all 65,536.

    The pairs that span two characters are merged first, so that a merge inside a character cannot hide a split.
    """
    firsts = [byte for byte in UTF8_BYTES if byte not in _CONTINUATIONS]
    between = list(product(range(0xC0), firsts))
    within = list(product((byte for byte in UTF8_BYTES if byte >= 0x80), _CONTINUATIONS))
    for pairs in (between, within):
        Random(0).shuffle(pairs)
    return [*(bytes([byte]) for byte in range(256)), *map(bytes, between + within)]


def _markers(tokenizer: Tokenizer) -> tuple[Marker, ...]:
    """Ids follow the pairs without a gap, since some libraries refuse one. A marker that is a pair is left out."""
    kept = (marker for marker in tokenizer.markers if len(marker.text) > 2)
    return tuple(replace(marker, id=number) for number, marker in enumerate(kept, len(_tokens())))


def with_byte_pairs(draft: Tokenizer, original: Tokenizer) -> Tokenizer:
    """Write the variant into the draft's folder. Raises ValueError unless the model is a byte-level BPE."""
    markers = _markers(original)
    if not original.rank_file:
        return finish_json(replace(draft, json_file=JSON_FILE), _write_json(draft, original, markers))
    ranks = {token: rank for rank, token in enumerate(_tokens())}
    write_ranks(draft.folder / RANK_FILE, ranks)
    draft = replace(draft, format="ranks", pattern=original.pattern, markers=markers, rank_file=RANK_FILE)
    own = _write_json(draft, original, markers) if original.json_file == JSON_FILE else None
    return finish_ranks(draft, ranks, own)


def _write_json(draft: Tokenizer, original: Tokenizer, markers: tuple[Marker, ...]) -> doc.Document:
    document = doc.document_of(original)
    model = document["model"]
    has_affixes = model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
    if doc.model_type(document) != "BPE" or not doc.is_byte_level(document) or has_affixes:
        raise ValueError("it is not a plain byte-level BPE")
    tokens = list(map(spell, _tokens()))
    model["vocab"] = {token: number for number, token in enumerate(tokens)}
    model |= {"merges": [" ".join(pair) for pair in tokens[256:]], "unk_token": None}
    ids = {marker.text: marker.id for marker in markers}
    added = [t | {"id": ids[t["content"]]} for t in doc.added_tokens(document) if t["content"] in ids]
    # These three parts name ids of the old vocabulary.
    document |= {"added_tokens": added, "post_processor": None, "padding": None, "truncation": None}
    write_document(draft.folder, document, draft)
    return document
