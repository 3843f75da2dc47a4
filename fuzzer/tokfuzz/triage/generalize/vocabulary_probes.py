"""Probes a wrong split with the vocabulary's own tokens, since only a token across the place can show it."""

import random
import re
import string
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import product

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.characters import class_members
from tokfuzz.triage.experiment import Probed
from tokfuzz.triage.generalize.character_sets import ASCII_CLASSES, Members, class_of, generous_members
from tokfuzz.triage.triggers.slots import character_class

ProbeTexts = Callable[[Sequence[str]], list[Probed]]
_SAMPLE = 200
_LEAST_HITS = 3
_LONGEST_TEXT = 12


@cache
def _code(name: str) -> str:
    """One character for each class, so that a shape is a string."""
    return chr(0x100 + _code.cache_info().currsize)


@cache
def _code_of(char: str) -> str:
    return _code(class_of(char))


def _shape(text: str) -> str:
    return "".join(map(_code_of, text))


@lru_cache(maxsize=2)
def _vocabulary(tokens: TokenTable) -> list[tuple[str, str]]:
    """The text and the shape of each ordinary token of two characters or more."""
    texts = (tokens.text_of(token) for token in range(len(tokens)) if token not in tokens.markers)
    return [(t, _shape(t)) for t in texts if len(t) > 1 and (t.isascii() or t.isprintable())]


def _some(texts: Sequence[str]) -> list[str]:
    distinct = list(dict.fromkeys(texts))
    return random.Random(0).sample(distinct, min(len(distinct), _SAMPLE))


def hits_of_like_shape(text: str, probe: ProbeTexts, tokens: TokenTable) -> list[str]:
    """Texts that have the same class of character in each place, and show the bug too."""
    if not 1 < len(text) <= _LONGEST_TEXT:
        return []
    shape, draw = _shape(text), random.Random(0)
    windows = [t[i : i + len(text)] for t, s in _vocabulary(tokens) if (i := s.find(shape)) >= 0]
    # Signs and blanks stay: with those drawn too, nearly every draw would be about something else.
    pools = [
        (ASCII_CLASSES.get(class_of(c)) or class_members().get(class_of(c), c)) if c.isalnum() else c
        for c in text
    ]
    probes = _some(windows) + _some(["".join(map(draw.choice, pools)) for _ in range(_SAMPLE)])
    return [probe_text for probe_text, result in zip(probes, probe(probes), strict=True) if result]


def shorter_shape(text: str, probe: ProbeTexts, tokens: TokenTable) -> tuple[list[Members], str] | None:
    """Slots for a part of the text, if most tokens that hold such a part show the bug; and one of those tokens."""
    shape = _shape(text) if len(text) <= _LONGEST_TEXT else ""
    parts = [
        shape[i : i + size] for size in (2, 3) if size < len(shape) for i in range(len(shape) - size + 1)
    ]
    for part in dict.fromkeys(parts):
        places = {
            t: s.find(part) for t, s in _vocabulary(tokens) if part in s and s.find(part) == s.rfind(part)
        }
        probes = _some(list(places))
        results = dict(zip(probes, probe(probes), strict=True))
        hits = [token for token in probes if results[token]]
        if len(hits) < _LEAST_HITS:
            continue
        sets = [generous_members(hit[places[hit] + i] for hit in hits) for i in range(len(part))]
        pattern = re.compile("".join(character_class(members.data()) for members in sets))
        misses = [token for token in probes if results[token] is False and pattern.search(token)]
        if len(misses) <= len(hits) and pattern.search(text):
            return sets, min(hits, key=len)
    return None


def other_stems(text: str, probe: ProbeTexts) -> dict[str, str]:
    """For a sign and a few letters of which one is a capital: the other pairs of letters that do it after that
    sign, each with a text that shows it. A rule of a split pattern lists several, as that for contractions does."""
    if not re.fullmatch(r"[^\w\s](?=.*[A-Z])[A-Za-z]{2,3}", text):
        return {}
    pairs = map("".join, product(string.ascii_letters, repeat=2))
    probes = [text[0] + pair + vowel for pair in pairs if not pair.islower() for vowel in "ae"]
    hits = {hit[1:3]: hit for hit, result in zip(probes, probe(probes), strict=True) if result}
    for stem, hit in list(hits.items()):
        # The vocabulary hides it on some ways of capitalizing a stem.
        hits |= {
            other: hit for other in (stem.upper(), stem.title(), stem.title().swapcase()) if other not in hits
        }
    # If most pairs do it, the letters do not matter, which the slots themselves have found.
    return hits if len(hits) * 4 < len(probes) else {}


def halves_of_tokens(tokens: TokenTable) -> list[tuple[str, str]]:
    draw = random.Random(0)
    cuts = ((text, draw.randrange(1, len(text))) for text in _some([text for text, _ in _vocabulary(tokens)]))
    return [(text[:cut], text[cut:]) for text, cut in cuts]
