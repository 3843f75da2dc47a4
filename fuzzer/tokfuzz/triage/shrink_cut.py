"""Shrinks a long text that is wrongly cut, by starting from the place where the ids first differ.

Each test of a long text is slow, and a cut at a fixed offset vanishes when anything before it is deleted. So the
usual passes would take hundreds of tests and end at any multiple of the chunk's size. This takes a few dozen.
"""

from collections.abc import Iterator
from typing import NamedTuple

from tokfuzz.model.case import Case
from tokfuzz.model.difference import common_prefix
from tokfuzz.model.payloads import TEXT
from tokfuzz.model.results import unpack
from tokfuzz.model.text import byte_length, cut_to_bytes
from tokfuzz.triage.experiment import Experiment
from tokfuzz.triage.shrink_passes import TextTest, lower
from tokfuzz.triage.triggers.base import fill

LEAST_OFFSET = 512
"""Where the ids differ sooner than this, the usual passes are fast enough."""
_MARGINS = (2, 24)
_FILLERS = ("a ", "a")
"""Words go first. After a run of letters, the bug would be taken for one that needs a long run."""
_SHORT_TAIL = 64
_MOST_CHUNKS = 256


class _Placed(NamedTuple):
    """A few characters, with so many characters of filler before and after them."""

    filler: str
    lead: int
    window: str
    tail: int = 0

    @property
    def text(self) -> str:
        return fill(self.filler, self.lead) + self.window + fill(self.filler, self.tail)


def wrong_cut(case: Case, experiment: Experiment) -> range | None:
    """If the case is one text whose ids first differ far into it: about which characters the first two that differ
    stand for."""
    verdict, tokens = experiment.verdict, experiment.tokens
    if len(case) > 1 or not case[0].holds(TEXT) or not case[0].operation.plain_encode or experiment.cold:
        return None
    if not isinstance(verdict.expected, bytes) or not isinstance(verdict.actual, bytes):
        return None
    text = case[0].text
    expected = unpack(verdict.expected)
    same = common_prefix(verdict.expected, verdict.actual) // 4
    before, within, after = (
        len(tokens.join(ids)) for ids in (expected[:same], expected[same : same + 2], expected[same + 2 :])
    )
    # Tokens may spell more or fewer bytes than the text has, as when they mark the start of a word.
    scale = byte_length(text) / max(1, before + within + after)
    start, stop = (len(cut_to_bytes(text, round(size * scale))) for size in (before, before + within))
    return range(start, stop + 1) if start >= LEAST_OFFSET else None


def shrink_around(text: str, place: range, test: TextTest) -> bool:
    """Offers simpler texts to `test`. Returns True if one passed that is only filler and then a few characters."""
    placed = next((each for each in _in_filler(text, place) if test(each.text)), None)
    if placed is None or placed.tail > _SHORT_TAIL:
        return False
    # A cut that seeks its place shows at any offset beyond a threshold, and any other only at some edge's offset.
    seeks = test(placed._replace(lead=placed.lead * 7 // 8 - 1).text)
    if not seeks:
        placed = next((each for each in _at_divisors(placed) if test(each.text)), placed)
    if seeks or any(test(placed._replace(lead=max(0, placed.lead - less)).text) for less in (1, 2)):
        start = placed
        placed = start._replace(lead=lower(start.lead, lambda lead: test(start._replace(lead=lead).text)))
    while narrower := next((each for each in _narrower(placed) if test(each.text)), None):
        placed = narrower
    return True


def _in_filler(text: str, place: range) -> Iterator[_Placed]:
    """The characters around the place at their own offset, in bytes and then in characters, and filler elsewhere."""
    for margin in _MARGINS:
        start, stop = max(0, place.start - margin), place.stop + margin
        for tail in dict.fromkeys((0, _SHORT_TAIL, byte_length(text[stop:]))):
            for lead in dict.fromkeys((byte_length(text[:start]), start)):
                yield from (_Placed(filler, lead, text[start:stop], tail) for filler in _FILLERS)


def _at_divisors(placed: _Placed) -> Iterator[_Placed]:
    """The window at each edge of which its own edge could be a later one, nearest first."""
    inside = range(1, min(byte_length(placed.window), 2 * _MARGINS[-1] + 16))
    edges = ((placed.lead + offset, offset) for offset in inside)
    leads = {edge // n - offset for edge, offset in edges for n in range(2, _MOST_CHUNKS) if edge % n == 0}
    return (placed._replace(lead=lead) for lead in sorted(leads) if lead >= 0)


def _narrower(placed: _Placed) -> Iterator[_Placed]:
    """The text with less after the window or in it. What goes from the window's start may have to become filler."""
    _, lead, window, tail = placed
    if tail:
        yield placed._replace(tail=tail // 4)
    for count in dict.fromkeys((len(window) // 3, 1)) if len(window) > 1 else ():
        if count:
            yield placed._replace(window=window[:-count])
            for more in dict.fromkeys((byte_length(window[:count]), count)):
                yield placed._replace(lead=lead + more, window=window[count:])
