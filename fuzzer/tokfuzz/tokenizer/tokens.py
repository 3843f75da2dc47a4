"""The table of what each id stands for. It is written once per snapshot, since every worker reads it."""

import json
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from tokfuzz.tokenizer.files import Marker, Tokenizer
from tokfuzz.tokenizer.formats.byte_level import UTF8_BYTES

TABLE_FILE = "tokfuzz-tokens.json"
TABLE_VERSION = 1
_MAX_UNIT = 4
_RUNS_KEPT = 48


def missing_bytes(tokens: Collection[bytes]) -> bytes:
    """The bytes that text can hold and that no token stands for."""
    singles = {token[0] for token in tokens if len(token) == 1}
    return bytes(byte for byte in UTF8_BYTES if byte not in singles)


def write_table(
    folder: Path, tokens: Mapping[int, bytes], markers: Collection[Marker], missing: bytes
) -> int:
    """Write the table, and return the number of ids. Bytes that are not UTF-8 are stored surrogate-escaped."""
    marked = {marker.id: marker.text for marker in markers}
    texts = [""] * (max([*tokens, *marked]) + 1)
    partial = []
    runs: dict[str, int] = {}
    for number, token in tokens.items():
        if number in marked:
            continue
        try:
            text = texts[number] = token.decode()
        except UnicodeDecodeError:
            texts[number] = token.decode("utf-8", "surrogateescape")
            partial.append(number)
            continue
        period = (text + text).find(text, 1)
        if 0 < period <= _MAX_UNIT and period < len(text):
            runs[text[:period]] = max(runs.get(text[:period], 0), len(text) // period)
    for number, text in marked.items():
        texts[number] = text
    longest = sorted(runs.items(), key=lambda run: (-run[1], run[0]))[:_RUNS_KEPT]
    table = {"texts": texts, "partial": sorted(partial), "runs": longest, "missing": list(missing)}
    (folder / TABLE_FILE).write_text(json.dumps({"version": TABLE_VERSION, **table}))
    return len(texts)


@lru_cache(maxsize=2)
def read_table(folder: Path) -> dict[str, Any]:
    table: dict[str, Any] = json.loads((folder / TABLE_FILE).read_bytes())
    return table


def token_bytes(tokenizer: Tokenizer) -> tuple[bytes, ...]:
    """The bytes that each id stands for. A marker stands for its own text, and an unused id for no bytes."""
    return _token_bytes(tokenizer.folder)


@lru_cache(maxsize=4)
def _token_bytes(folder: Path) -> tuple[bytes, ...]:
    return tuple([text.encode("utf-8", "surrogateescape") for text in read_table(folder)["texts"]])
