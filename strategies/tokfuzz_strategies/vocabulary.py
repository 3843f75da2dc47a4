"""The small description of a tokenizer that strategies take."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Every field is optional: a strategy falls back on generic input for what it is not told."""

    markers: Sequence[str] = ()
    """Special and added tokens, named ones before reserved ones."""
    tokens: Sequence[str] = ()
    """The text of each ordinary token that is valid UTF-8 by itself."""
    missing_bytes: bytes = b""
    longest_runs: Sequence[tuple[str, int]] = ()
    """The longest tokens that consist of one repeated unit, as (unit, count)."""
    focus: Sequence[str] = ()
    """Fragments that deserve extra attention, such as those that a changed setting affects."""
    size: int = 256
    """One more than the highest id."""
    special_ids: Sequence[int] = ()
    added_ids: Sequence[int] = ()
    """The ids of the markers that are flagged `special: false`."""
    reserved_ids: Sequence[int] = ()
    partial_ids: Sequence[int] = ()
    """The ids of the tokens that are not valid UTF-8 by themselves."""
