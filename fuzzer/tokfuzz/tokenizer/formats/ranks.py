"""Rank files: one `base64 rank` line per token."""

import binascii
from collections.abc import Mapping
from pathlib import Path

from tokfuzz.errors import TokfuzzError
from tokfuzz.user_files import read_text

MAX_ID = 2**22
"""Tables are indexed by id, so an absurd one would exhaust memory."""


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
