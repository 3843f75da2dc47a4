"""Triggers for backends that normalize text otherwise than the reference does."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from itertools import accumulate

from tokfuzz.triage.triggers.in_text import InText, Span


def _without_accents(text: str) -> str:
    kept = (c for c in unicodedata.normalize("NFD", text) if unicodedata.category(c) != "Mn")
    return text if text.isascii() else unicodedata.normalize("NFC", "".join(kept))


FORMS: Mapping[str, Callable[[str], str]] = {
    "NFC": partial(unicodedata.normalize, "NFC"),
    "stripping accents": _without_accents,
    "NFD": partial(unicodedata.normalize, "NFD"),
    "NFKC": partial(unicodedata.normalize, "NFKC"),
    "NFKD": partial(unicodedata.normalize, "NFKD"),
}
"""The forms that change fewer texts come first."""


class Form(InText):
    """Text that a `form` changes. It is taken out by putting the text into that form."""

    def spans(self, text: str) -> Iterator[Span]:
        if not text.isascii() and FORMS[self.data["form"]](text) != text:
            yield 0, len(text)

    def _replacement(self, stretch: str, filler: str | None) -> str:
        return FORMS[self.data["form"]](stretch)


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


class DisguisedMarker(InText):
    """Text that is no marker, but becomes one once its widths and cases are folded."""

    @cached_property
    def _literal(self) -> frozenset[str]:
        return frozenset(marker.text for marker in self.tokens.markers.values())

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(sorted(map(re.escape, map(folded, self._literal)), key=len, reverse=True)))

    def spans(self, text: str) -> Iterator[Span]:
        if not self._literal or not self._pattern.search(folded(text)):
            return
        pieces = list(map(folded, text))
        starts = {offset: i for i, offset in enumerate(accumulate(map(len, pieces), initial=0))}
        for match in self._pattern.finditer("".join(pieces)):
            start, end = starts.get(match.start()), starts.get(match.end())
            if start is not None and end is not None and text[start:end] not in self._literal:
                yield start, start + 1
