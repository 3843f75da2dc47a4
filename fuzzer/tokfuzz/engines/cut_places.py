"""The places where a cut changes the ids of the tokenizer under test, which each worker asks for once."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from tokfuzz.engines.engine import Probe
from tokfuzz_strategies.dice import Dice
from tokfuzz_strategies.places import (
    COMMON,
    GLUE,
    MAIN,
    Place,
    dense_motif,
    find_marker_places,
    find_places,
    motif_of,
)
from tokfuzz_strategies.vocabulary import Vocabulary

_WIDE_CHARACTERS = "é中😀"
"""A character of each width, inside which a cut at a byte offset may fall, whatever the vocabulary."""


class CutPlaces(NamedTuple):
    places: tuple[Place, ...]
    """First come those that look safest: after a line end, before a space, after a space and before a line end."""
    marker_places: tuple[Place, ...]
    """They are kept apart, since a library divides a text at its markers first, and then has nothing long to cut."""
    motifs: tuple[str, ...]
    """Texts to repeat: with the places between `COMMON` classes, between other `MAIN` classes, in a marker, and all
    the rest."""


_known: WeakKeyDictionary[Vocabulary, CutPlaces] = WeakKeyDictionary()


def cut_places(vocabulary: Vocabulary, probe: Probe) -> CutPlaces:
    if vocabulary not in _known:
        places = find_places(vocabulary, probe.encode) or [Place("a", "a")]
        marker_places = find_marker_places(vocabulary, probe.encode)
        main = [place for place in places if set(place.coarse_classes) <= set(MAIN)]
        common = [place for place in main if set(place.coarse_classes) <= set(COMMON)]
        dense = [dense_motif(some, probe.encode) for some in (common, [p for p in main if p not in common])]
        rest = [place.text for place in places if not any(place.text in motif for motif in dense)]
        # If the places at one character stood together, code that seeks that character would only meet the first.
        rest = Dice(0).shuffled(rest)
        marked = motif_of(place.text for place in marker_places[:1]) or GLUE
        motifs = (*dense, marked, motif_of([*rest, _WIDE_CHARACTERS]))
        _known[vocabulary] = CutPlaces(
            tuple(sorted(places, key=_apparent_risk)), tuple(marker_places), motifs
        )
    return _known[vocabulary]


def _apparent_risk(place: Place) -> int:
    left, right = place.classes[0], place.classes[1]
    return [left == "\n", right == " ", left == " ", right == "\n", True].index(True)
