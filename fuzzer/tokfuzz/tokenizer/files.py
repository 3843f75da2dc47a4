"""The tokenizer under test, as a value."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokfuzz.model.finding import Mutation, TokenizerRef
from tokfuzz.model.serialize import to_data

MAX_ID = 2**22
"""Ids must be below this, because tables indexed by an absurd id would exhaust memory."""
_PLACEHOLDER = re.compile(r"(reserved|unused|extra|SPECIAL|placeholder|control)\D*\d+\W*$")


@dataclass(frozen=True)
class Marker:
    text: str
    id: int
    special: bool
    """Whether `skip_special_tokens` drops it when decoding."""
    reserved: bool = False
    """Whether it is a placeholder, such as `<|reserved_token_7|>`, to which the model gives no meaning."""


def make_marker(text: Any, number: Any, special: Any) -> Marker:
    if not (isinstance(text, str) and text and type(number) is int and 0 <= number < MAX_ID):
        raise ValueError(f"an added token needs a text and an id below {MAX_ID:,}")
    return Marker(text, number, bool(special), reserved=bool(_PLACEHOLDER.search(text[-80:])))


def distinct_markers(markers: Iterable[Marker]) -> tuple[Marker, ...]:
    """Sorted by id. Of two markers with the same id or the same text, the first is kept."""
    by_id: dict[int, Marker] = {}
    texts = set()
    for marker in markers:
        if marker.id not in by_id and marker.text not in texts:
            by_id[marker.id] = marker
            texts.add(marker.text)
    return tuple(by_id[number] for number in sorted(by_id))


@dataclass(frozen=True)
class Tokenizer:
    """A snapshot of the files in the cache, so that they cannot change under a campaign.

    File fields are relative to `folder`, which makes a snapshot portable to another machine.
    """

    ref: TokenizerRef
    folder: Path
    format: str
    """Which kind of file it was read from: `ranks`, `json`, `sentencepiece` or `tekken`."""
    size: int
    """One more than the highest id."""
    markers: tuple[Marker, ...] = ()
    family: str | None = None
    """The model family, such as `kimi_k3` or `llama3`, if it is known."""
    pattern: str | None = None
    """The split pattern, if there is exactly one."""
    rank_file: str | None = None
    json_file: str | None = None
    """The model's own `tokenizer.json`, or our conversion."""
    model_file: str | None = None
    """A SentencePiece model or a Tekken file."""
    chat_template: str | None = None
    tool_use_template: str | None = None
    """The template that takes the place of `chat_template` in a request that has tools."""
    named_tokens: dict[str, str] | None = None
    """`bos_token`, `eos_token` and the like, as a chat template sees them."""
    lossless: bool = False
    """Whether decoding the ids of any text must give that text back."""
    mutation: Mutation | None = None
    """For a variant, the change that made it. `ref` still describes the original tokenizer."""
    origin: Path | None = None
    """The user's own folder, if the files came from one unchanged."""
    focus: tuple[str, ...] = ()
    """Fragments of text that a variant's change affects."""
    max_length: int | None = None
    """The number of tokens at which the model's own `tokenizer.json` truncates a text."""
    own_padding: Mutation | None = None
    """If padding was removed from the model's own `tokenizer.json`, the mutation that puts it back."""

    def for_host(self) -> dict[str, Any]:
        """These fields as plain data with absolute paths, which is what an adapter's `load` receives."""
        data: dict[str, Any] = to_data(self)
        for name in ("rank_file", "json_file", "model_file"):
            data[name] = data[name] and str(self.folder / data[name])
        return data
