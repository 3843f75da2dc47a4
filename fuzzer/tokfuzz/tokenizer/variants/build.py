"""Builds the variant of a tokenizer that a mutation describes.

Each function in `_CHANGES` edits the document in place, and returns samples of text that the edit affects.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path

from tokfuzz.cache import cached, keep_latest
from tokfuzz.errors import TokfuzzError
from tokfuzz.model.finding import Mutation
from tokfuzz.tokenizer.files import Marker, Tokenizer
from tokfuzz.tokenizer.formats import document as doc
from tokfuzz.tokenizer.formats.byte_level import ALPHABET, unspell
from tokfuzz.tokenizer.formats.document import Document
from tokfuzz.tokenizer.formats.tokenizer_json import JSON_FILE, finish_json, split_step, write_document
from tokfuzz.tokenizer.snapshot import BUILD_VERSION, open_snapshot, write_manifest
from tokfuzz.tokenizer.variants.byte_pairs import with_byte_pairs

VARIANTS_KEPT = 32
"""How many variants the cache keeps, beside those in use."""

_COMPOSED = ("é", "e\u0301", "Å", "\u212b", "한", "\u1112\u1161\u11ab", "q\u0307\u0323", "\u0958", "\u0344")
_COMPATIBLE = (*_COMPOSED, "ﬁ", "Ａ", "①", "½", "㍿", "\xa0", "ﷺ", "ｶﾞ", "…")
_EDGES = (" a", "a ", "\n", "  ", "\u2003a\u2003", "\x1fa\x85")
NORMALIZERS: dict[str, tuple[dict[str, object], tuple[str, ...]]] = {
    "NFC": ({}, _COMPOSED),
    "NFD": ({}, _COMPOSED),
    "NFKC": ({}, _COMPATIBLE),
    "NFKD": ({}, _COMPATIBLE),
    "Lowercase": ({}, ("HELLO", "İ", "ΟΔΟΣ", "Σ", "ẞ", "ǅ", "'S", "𐐀")),
    "Strip": ({"strip_left": True, "strip_right": True}, _EDGES),
    "Prepend": ({"prepend": " "}, _EDGES),
    "Replace": ({"pattern": {"String": "\t"}, "content": "  "}, ("\t", "\t\t", " \t", "a\tb", "\t\n")),
}
"""For each normalizer, its settings and samples of text that it changes."""


def byte_token(document: Document, byte: int) -> str:
    return ALPHABET[byte] if doc.is_byte_level(document) else f"<0x{byte:02X}>"


def _missing_byte(document: Document, byte: int) -> list[str]:
    old, new = byte_token(document, byte), f"<|was_byte_{byte:02x}|>"
    vocab = doc.vocab_of(document)
    if old not in vocab or any(old in merge for merge in doc.merges_of(document)):
        raise ValueError("that byte has no token, or takes part in a merge")
    document["model"]["vocab"] = {new if token == old else token: i for token, i in vocab.items()}
    codes = (*range(0x800), *range(0x800, 0xD800, 0x41), *range(0xE000, 0x110000, 0x401))
    holders = islice((chr(code) for code in codes if byte in chr(code).encode()), 3)
    return [text for holder in holders for text in (holder, f"a{holder}b", f" {holder}", f"{holder}\n")]


def _truncation(document: Document, max_length: int, direction: str) -> list[str]:
    block = {"direction": direction, "max_length": max_length, "strategy": "LongestFirst", "stride": 0}
    document["truncation"] = block
    return [" a" * count for count in (max_length - 2, max_length, max_length + 1, 2 * max_length)]


def _padding(document: Document, length: int, fixed: bool, direction: str) -> list[str]:
    markers = {token["content"]: token["id"] for token in doc.added_tokens(document)}
    choices = markers or doc.vocab_of(document)
    token = next((text for text in markers if "pad" in text.lower()), next(iter(choices)))
    document["padding"] = {
        "strategy": {"Fixed": length} if fixed else "BatchLongest",
        "direction": direction,
        "pad_to_multiple_of": None if fixed else length,
        "pad_id": choices[token],
        "pad_type_id": 0,
        "pad_token": token,
    }
    return [token, *(" a" * count for count in (1, length - 1, length, length + 1))]


def _around(marker: str) -> list[str]:
    sides = (" ", "  ", "\n", "\u2003", "a", "_", "1", "é", ".")
    beside = [text for side in sides for text in (side + marker, marker + side, side + marker + side)]
    return [marker, marker * 2, f"{marker} {marker}", marker.upper(), *beside]


def _marker_flag(document: Document, content: str, flag: str, value: bool) -> list[str]:
    {token["content"]: token for token in doc.added_tokens(document)}[content][flag] = value
    return _around(content)


def _added_token(document: Document, content: str, flags: list[str]) -> list[str]:
    added = doc.added_tokens(document)
    number = max([*doc.vocab_of(document).values(), *(token["id"] for token in added)]) + 1
    document["added_tokens"] = [
        *added,
        doc.added_token(Marker(content, number, False)) | dict.fromkeys(flags, True),
    ]
    return _around(content)


def _normalizer(document: Document, name: str) -> list[str]:
    settings, focus = NORMALIZERS[name]
    steps = [*doc.steps(document, "normalizer"), {"type": name, **settings}]
    document["normalizer"] = doc.sequence("normalizer", steps)
    return list(focus)


def _ignore_merges(document: Document, value: bool) -> list[str]:
    """The setting affects only tokens that merging cannot build from their own text, so those are returned first."""
    document["model"]["ignore_merges"] = value
    order = {(left, right): rank for rank, (left, right) in enumerate(doc.merges_of(document))}
    markers = {token["content"] for token in doc.added_tokens(document)}
    tokens = [token for token in doc.vocab_of(document) if token not in markers and len(token) < 32]
    sample = tokens[:: -max(1, len(tokens) // 4000)]
    unreached = []
    for token in sample:
        parts = list(token)
        while known := [(order[pair], i) for i, pair in enumerate(pairwise(parts)) if pair in order]:
            _, index = min(known)
            parts[index : index + 2] = [parts[index] + parts[index + 1]]
        if len(parts) > 1:
            unreached.append(token)
    chosen = (unreached + sample)[:32]
    if doc.is_byte_level(document):
        return [text for token in chosen if (text := unspell(token).decode("utf-8", "ignore"))]
    return [token.replace("▁", " ") for token in chosen]


def _pattern(document: Document, pattern: str) -> list[str]:
    changed = []
    for step in doc.steps(document, "pre_tokenizer"):
        if step["type"] == "Split":
            changed.append(step | {"pattern": {"Regex": pattern}})
        elif step.get("use_regex", True):
            changed += [split_step(pattern), step | {"use_regex": False}]
        else:
            changed.append(step)
    document["pre_tokenizer"] = doc.sequence("pre_tokenizer", changed)
    return ["it's", "IT'S", "1234567", "Ⅷ½٣", "a  b", " \r\n ", "\n\n  a", "!?\r\n", "aǅʰ中", "\x85\xa0 "]


_CHANGES: dict[str, Callable[..., list[str]]] = {
    "missing_byte": _missing_byte,
    "truncation": _truncation,
    "padding": _padding,
    "marker_flag": _marker_flag,
    "added_token": _added_token,
    "normalizer": _normalizer,
    "ignore_merges": _ignore_merges,
    "pattern": _pattern,
}


def _with_setting(draft: Tokenizer, original: Tokenizer, mutation: Mutation) -> Tokenizer:
    """Write only the changed tokenizer.json, and a config that makes transformers use it."""
    document = doc.document_of(original)
    focus = _CHANGES[mutation.kind](document, **mutation.arguments)
    write_document(draft.folder, document, original)
    return finish_json(replace(draft, json_file=JSON_FILE, focus=tuple(focus)), document)


def apply_mutation(tokenizer: Tokenizer, mutation: Mutation) -> Tokenizer:
    """The variant's snapshot, which is built once and then kept in the cache."""

    def build(folder: Path) -> None:
        draft = Tokenizer(
            tokenizer.ref,
            folder,
            "json",
            size=0,
            chat_template=tokenizer.chat_template,
            tool_use_template=tokenizer.tool_use_template,
            named_tokens=tokenizer.named_tokens,
            mutation=mutation,
        )
        try:
            if mutation.replaces_vocabulary:
                write_manifest(with_byte_pairs(draft, tokenizer))
            else:
                write_manifest(_with_setting(draft, tokenizer, mutation))
        except (IndexError, KeyError, TypeError, ValueError) as error:
            raise TokfuzzError(
                f"the mutation {mutation.description!r} does not apply to {tokenizer.ref.name}: {error}"
            ) from error
        keep_latest("variants", VARIANTS_KEPT)

    identity = [BUILD_VERSION, tokenizer.ref.digest, tokenizer.folder.name, mutation.kind, mutation.arguments]
    key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:24]
    folder = cached("variants", key, build, transient=True)
    return replace(open_snapshot(folder), ref=tokenizer.ref, mutation=mutation)
