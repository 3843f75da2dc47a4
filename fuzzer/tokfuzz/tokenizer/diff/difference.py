"""One difference between two tokenizers, and the result of comparing them."""

import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from tokfuzz.model.text import printable, shortened
from tokfuzz.tokenizer.diff.profile import Profile

T = TypeVar("T")
MAX_ITEMS = 100
"""A difference lists at most this many of its items, and counts them all."""
_LONGEST_VALUE = 400
CHAT_PARTS = ("chat_template", "named_tokens")
"""The parts that show only in conversations."""

Edit = Callable[[Profile, Profile], Profile]
"""Gives the first profile, made equal to the second in one respect. It works in either direction."""


class Item(NamedTuple):
    """One token, merge or setting with its two values, all as safe text. None means that the side lacks it."""

    name: str
    a: str | None
    b: str | None

    @property
    def line(self) -> str:
        return f"{self.name}: {self.a or 'none'} in A, {self.b or 'none'} in B"


@dataclass(frozen=True)
class Difference:
    part: str
    """Which part of the tokenizer differs, such as `merges` or `normalizer`."""
    summary: str
    items: tuple[Item, ...] = ()
    count: int = 1
    """How many items there are in all."""
    edit: Edit | None = None
    """None if an experiment cannot make this change alone."""
    focus: tuple[str, ...] = ()
    """Pieces of text that are likely to show it."""
    ids: tuple[int, ...] = ()
    """Ids whose decoding is likely to show it."""

    @property
    def title(self) -> str:
        return f"{label_of(self.part)}: {self.summary}"


@dataclass
class Comparison:
    differences: list[Difference] = field(default_factory=list)
    not_compared: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    """What differs by more than spelling, and was worked out to have no effect."""


def first(things: Iterable[T]) -> list[T]:
    return list(islice(things, MAX_ITEMS))


def shown(value: Any) -> str | None:
    """A JSON value as safe text."""
    if value is None:
        return None
    return printable(shortened(json.dumps(value, ensure_ascii=False, sort_keys=True), _LONGEST_VALUE))


def differing_keys(a: dict[str, Any], b: dict[str, Any]) -> list[str]:
    return [key for key in a | b if a.get(key) != b.get(key)]


def setting_items(a: dict[str, Any], b: dict[str, Any], prefix: str = "") -> tuple[Item, ...]:
    keys = first(differing_keys(a, b))
    return tuple(Item(name_of(prefix + key), shown(a.get(key)), shown(b.get(key))) for key in keys)


def label_of(part: str) -> str:
    return part.replace("_", "-" if part.startswith(("pre_", "post_")) else " ")


def name_of(key: str) -> str:
    return printable(shortened(key, 80))


def number_of(things: Collection[Any], noun: str) -> str:
    return f"{len(things):,} {noun}{'s' * (len(things) != 1)}"
