"""Puts what sets a finding off into everyday text: its characters and their classes, its runs and its sizes."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from heapq import nsmallest
from itertools import chain
from typing import Any

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import call_size, texts_of
from tokfuzz.model.finding import Finding
from tokfuzz.model.payloads import IDS
from tokfuzz.model.text import byte_length, to_parts
from tokfuzz.triage.reach import long_texts
from tokfuzz.triage.reach.repertoire import everyday_characters, is_everyday, representatives
from tokfuzz.triage.reach.short_texts import Labelled, carried, short_texts
from tokfuzz.triage.triggers.base import Trigger
from tokfuzz.triage.triggers.slots import character_class

_SHORT = 200
"""The short texts reach about this many bytes."""
_FILLER = 32
"""A run of this many bytes in a minimal case may be there only to take up room."""
_LARGE = 1 << 18
_ALL_MEMBERS = 128
_PIECES_IN_EVERY_CARRIER = 24
_MARKERS = 8
_BYTES_PER_UNIT = {"tokens": 5, "ids": 5, "characters": 3, "occurrences": 40, "markers": 40}
"""About how many bytes of everyday text it takes to reach one unit of a `Size` trigger."""


def natural_texts(finding: Finding, triggers: Sequence[Trigger], tokens: TokenTable) -> Iterator[Labelled]:
    """Everyday texts as they are, and long enough for the finding."""
    yield from short_texts().items()
    yield from marked_texts(tokens)
    sizes = _sizes(finding, triggers)
    yield from long_texts.runs(80)
    for size in sizes:
        yield from long_texts.documents(size)
    for size in sorted({700, *sizes}):
        yield from long_texts.runs(size)


def placed_texts(finding: Finding, triggers: Sequence[Trigger], tokens: TokenTable) -> Iterator[Labelled]:
    """Everyday texts around each everyday spelling of the triggers."""
    call = finding.case[-1]
    own = [tokens.join(call.ids).decode(errors="replace")] if call.holds(IDS) else texts_of(call)
    characters = "".join(sorted(set().union(*own)))
    spelled = (
        piece for t in triggers for piece in _spellings(t.data.get("earlier", t.data), tokens, characters)
    )
    pieces = [piece for piece in dict.fromkeys(chain(own, spelled)) if piece and is_everyday(piece)]
    for index, piece in enumerate(pieces):
        texts = list(carried(piece))
        # The later pieces differ by one character, so each gets the plainest carrier and takes turns at the others.
        turn = [texts[0], texts[index % len(texts)], (piece, "its trigger as a short message")]
        yield from (*texts, turn[-1]) if index < _PIECES_IN_EVERY_CARRIER else turn
    for size in _sizes(finding, triggers)[:1]:
        document = long_texts.prose(size)
        for piece in pieces[:4]:
            for text in (f"{document} {piece}", f"{piece} {document}", f"{document} {piece} and so on."):
                yield text, "its trigger in a long document"


def with_prose_as_filler(text: str) -> str:
    """The text with prose in place of each long run. Every other character keeps its byte offset."""
    parts = ((unit * count, count) for unit, count in to_parts(text))
    return "".join(
        long_texts.prose(size) if count > 1 and (size := byte_length(part)) >= _FILLER else part
        for part, count in parts
    )


def marked_texts(tokens: TokenTable) -> Iterator[Labelled]:
    """Markers as they stand in rendered prompts, in training files and in padded batches."""
    markers = _markers(tokens)
    for marker, other in zip(markers, markers[1:] + markers[:1], strict=True):
        yield f"{marker}user\nWhat time is it?{other}\n{marker}assistant\n", "a rendered prompt"
        yield f"The end of one story.{marker}Another one begins.", "documents joined by a marker"
        yield f"The capital of Peru is {marker} and it is large. {other}", "a sentence with markers"
        yield f"That is all.{other}{marker * 40}", "a padded text"


def _markers(tokens: TokenTable) -> list[str]:
    return [marker.text for marker in tokens.markers.values() if not marker.reserved][:_MARKERS]


def _sizes(finding: Finding, triggers: Sequence[Trigger]) -> list[int]:
    """Sizes in bytes somewhat above what the finding needs. There are several, since a cut must often fall badly."""
    call = finding.case[-1]
    needed = {call_size(call) * (_BYTES_PER_UNIT["ids"] if call.holds(IDS) else 1)}
    for data in (trigger.data for trigger in triggers):
        needed.add(data.get("bytes", 0))
        needed.add(data.get("amount", 0) * _BYTES_PER_UNIT.get(data.get("unit", ""), 1))
    ends = {min(large), max(large)} if (large := [n for n in needed if n * 2 > _SHORT]) else set()
    factors = (1.1, 2.3, 4.7)
    return sorted({int(n * f) + 16 for n in ends for f in factors if f == factors[0] or n * f < _LARGE * 2})


def _spellings(data: Mapping[str, Any], tokens: TokenTable, characters: str) -> Iterator[str]:
    """Strings that fill a trigger's slots with everyday characters, or that make its run of one of them."""
    if data.get("type") == "run":
        yield from (char * (data["bytes"] // byte_length(char) + 2) for char in data["chars"][:_ALL_MEMBERS])
    slots = data.get("slots", ())
    members = [_members(slot, tokens, characters) for slot in slots]
    if not all(members):
        return

    def spelled(choice: Sequence[str]) -> str:
        return "".join(member * slot.get("count", 1) for member, slot in zip(choice, slots, strict=True))

    first, in_order = [each[0] for each in members], list(map(sorted, members))
    as_found = [next((member for member in each if member in characters), each[0]) for each in members]
    for index, own in enumerate(members):
        for member in own:
            yield from (spelled([*rest[:index], member, *rest[index + 1 :]]) for rest in (first, as_found))
            near = [_nearest(each, member) for each in in_order]
            yield spelled([*near[:index], member, *near[index + 1 :]])


def _members(slot: Mapping[str, Any], tokens: TokenTable, characters: str) -> list[str]:
    """The everyday members of a slot. Of a large class, a few stand for each kind of character in each script.

    A bug may hit only a corner of such a class, so those nearest to the minimal case's `characters` are added.
    """
    if "markers" in slot:
        reserved = {marker.text for marker in tokens.markers.values() if marker.reserved}
        return [text for text in slot["markers"] or _markers(tokens) if text not in reserved]
    pattern = re.compile(character_class(slot))
    members: list[str] = pattern.findall(everyday_characters())
    if len(members) <= _ALL_MEMBERS:
        return members
    own = ord(max(pattern.findall(characters), default=members[0]))
    near = nsmallest(_ALL_MEMBERS // 4, members, key=lambda member: abs(ord(member) - own))
    return list(dict.fromkeys([*members[: _ALL_MEMBERS // 4], *near, *pattern.findall(representatives())]))


def _nearest(members: Sequence[str], member: str) -> str:
    """The next of the sorted members in code point order, which is usually of the same script."""
    return members[min(bisect_left(members, member), len(members) - 1)]
