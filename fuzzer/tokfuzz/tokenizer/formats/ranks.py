"""Reads and writes tiktoken's rank files, which have one `base64 rank` line for each token."""

import binascii
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tokfuzz.errors import TokfuzzError
from tokfuzz.tokenizer.files import MAX_ID, Marker, Tokenizer, distinct_markers, make_marker
from tokfuzz.tokenizer.formats import families, tokenizer_json
from tokfuzz.tokenizer.formats.base import Format, PathsByName
from tokfuzz.tokenizer.formats.byte_level import spell
from tokfuzz.tokenizer.formats.configs import Configs
from tokfuzz.tokenizer.formats.document import Document, keeps_text, markers_of
from tokfuzz.tokenizer.formats.patterns import covers_all_text, for_oniguruma, pattern_in_modules
from tokfuzz.tokenizer.formats.tokenizer_json import CONVERTED_JSON, JSON_FILE
from tokfuzz.tokenizer.tokens import missing_bytes, write_table
from tokfuzz.user_files import read_text

RANK_FILE = "tiktoken.model"
_MAX_GAP_BEFORE_MARKERS = 256
"""Models leave a few ids unused between the last rank and the first marker. A wider gap means lost lines."""


def read_ranks(path: Path) -> dict[bytes, int]:
    ranks: dict[bytes, int] = {}
    seen: set[int] = set()
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line or line.isspace():
            continue
        try:
            encoded, digits = line.split()
            token, rank = binascii.a2b_base64(encoded, strict_mode=True), int(digits)
        except ValueError:
            raise _malformed(path, f"line {number} is not a base64 token followed by a rank") from None
        if not 0 <= rank < MAX_ID:
            raise _malformed(path, f"the rank on line {number} is not between 0 and {MAX_ID - 1:,}")
        if token in ranks or rank in seen:
            raise _malformed(path, f"line {number} repeats a {'token' if token in ranks else 'rank'}")
        ranks[token] = rank
        seen.add(rank)
    if len(ranks) < 256:
        raise _malformed(path, f"it has {len(ranks)} tokens, and the single bytes alone are 256")
    return ranks


def _malformed(path: Path, reason: str) -> TokfuzzError:
    return TokfuzzError(f"the rank file {path} is truncated or malformed: {reason}")


def write_ranks(path: Path, ranks: Mapping[bytes, int]) -> None:
    lines = (b"%s %d\n" % (binascii.b2a_base64(token, newline=False), rank) for token, rank in ranks.items())
    path.write_bytes(b"".join(lines))


def _recognizes(path: Path, head: bytes) -> bool:
    return path.suffix == ".tiktoken" or bool(re.match(rb"(\xef\xbb\xbf)?\s*[\w+/]+=* \d+\s", head))


def _read(draft: Tokenizer, files: PathsByName, configs: Configs) -> Tokenizer | None:
    """Returns None if the split pattern is unknown and the folder's tokenizer.json can be used instead."""
    path = files[RANK_FILE]
    ranks = read_ranks(path)
    family = families.FAMILIES.get(draft.family or "") or families.family_of_hash(draft.ref.hashes[RANK_FILE])
    asked = families.family_named(draft.ref.pattern or "")
    if asked and asked.rank_count == len(ranks) and not draft.family:
        family = asked
    pattern = (
        families.given_pattern(draft.ref.pattern)
        or pattern_in_modules(module for name, module in files.items() if name.endswith(".py"))
        or (family.pattern if family else None)
    )
    if pattern is None and JSON_FILE in files:
        return None
    if pattern is None:
        raise TokfuzzError(
            f"the split pattern of {path} is unknown, and a rank file does not hold one; "
            f"give --pattern a regex or one of {', '.join(families.FAMILIES)}"
        )
    if (draft.folder / RANK_FILE).read_bytes().count(b"\n") != len(ranks) or b"\r" in path.read_bytes():
        write_ranks(draft.folder / RANK_FILE, ranks)
    draft, own = (
        tokenizer_json.read_own_json(draft, files[JSON_FILE]) if JSON_FILE in files else (draft, None)
    )
    markers = _rank_markers(path, ranks, (*configs.markers, *markers_of(own or {})), family)
    texts = {marker.text for marker in markers}
    usual = {role: text for role, text in family.named_tokens.items() if text in texts} if family else {}
    draft = replace(
        draft,
        format="ranks",
        family=family.name if family else None,
        pattern=pattern,
        markers=markers,
        rank_file=RANK_FILE,
        named_tokens=usual | configs.named_tokens,
    )
    return finish_ranks(draft, ranks, own)


def _rank_markers(
    path: Path, ranks: Mapping[bytes, int], configured: tuple[Marker, ...], family: families.Family | None
) -> tuple[Marker, ...]:
    taken = set(ranks.values())
    end = max(taken) + 1
    slots = family.slots(end) if family else {}
    lowest = min((marker.id for marker in configured), default=end)
    shifted = bool(family and end < family.rank_count <= lowest)
    if shifted or lowest > end + _MAX_GAP_BEFORE_MARKERS:
        raise TokfuzzError(
            f"the rank file {path} is truncated: it ends at id {end - 1}, "
            f"and the configured special tokens start at {lowest}"
        )
    if clash := next((marker for marker in configured if marker.id in taken), None):
        raise TokfuzzError(f"the special token {clash.text!r} has id {clash.id}, which is a rank in {path}")
    # Kimi's reserved tokens are not special: its decoder skips only the markers that its config flags.
    filled = [
        make_marker(t, i, not t.startswith("<|reserved_token_")) for i, t in slots.items() if i not in taken
    ]
    return distinct_markers([*configured, *filled])


def finish_ranks(draft: Tokenizer, ranks: Mapping[bytes, int], own: Document | None = None) -> Tokenizer:
    """Complete the draft and write its table of tokens. Unless the model has its `own` JSON, convert the ranks."""
    assert draft.pattern is not None
    covered = covers_all_text(draft.pattern)
    document = own or ranks_to_document(ranks, draft.pattern, draft.markers)
    if own is None:
        tokenizer_json.write_document((draft.folder / CONVERTED_JSON).parent, document, draft)
    tokens, missing = {rank: token for token, rank in ranks.items()}, missing_bytes(ranks)
    return replace(
        draft,
        size=write_table(draft.folder, tokens, draft.markers, missing),
        json_file=JSON_FILE if own else CONVERTED_JSON,
        lossless=covered and keeps_text(document) and not missing,
    )


def ranks_to_document(ranks: Mapping[bytes, int], pattern: str, markers: Sequence[Marker]) -> Document:
    """A tokenizer.json that gives the same ids as tiktoken.

    tiktoken merges any two neighbours that together spell a token, so every such pair becomes a merge. It also
    looks a whole piece up before merging, which is what `ignore_merges` does.
    """
    vocab = {spell(token): rank for token, rank in sorted(ranks.items(), key=lambda item: item[1])}
    merges = [
        f"{token[:cut]} {token[cut:]}"
        for token in vocab
        for cut in range(1, len(token))
        if token[:cut] in vocab and token[cut:] in vocab
    ]
    document = tokenizer_json.byte_level_document(vocab, merges, for_oniguruma(pattern), markers)
    document["model"]["ignore_merges"] = True
    if not covers_all_text(pattern) and "pretokenizers" in document["pre_tokenizer"]:
        document["pre_tokenizer"]["pretokenizers"][0].update(behavior="Removed", invert=True)
    return document


FORMAT = Format((RANK_FILE,), _read, _recognizes, takes_pattern=True)
