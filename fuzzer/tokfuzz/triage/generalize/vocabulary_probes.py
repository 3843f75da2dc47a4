"""Probes a wrong split with texts from the vocabulary, because a wrong cut changes the ids only inside a token.

The shape of a text is the class of each of its characters, such as small letter, capital letter, small letter.
"""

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


_CLASS_CODES: dict[str, str] = {}


@cache
def _code_of(char: str) -> str:
    """One character that stands for the class of `char`, so that a shape is a string and can be searched."""
    return _CLASS_CODES.setdefault(class_of(char), chr(0x100 + len(_CLASS_CODES)))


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
    # Only letters and digits are drawn at random. With other punctuation or whitespace, few texts would show the bug.
    pools = [
        (ASCII_CLASSES.get(class_of(c)) or class_members().get(class_of(c), c)) if c.isalnum() else c
        for c in text
    ]
    probes = _some(windows) + _some(["".join(map(draw.choice, pools)) for _ in range(_SAMPLE)])
    return [probe_text for probe_text, result in zip(probes, probe(probes), strict=True) if result]


def shorter_shape(text: str, probe: ProbeTexts, tokens: TokenTable) -> tuple[list[Members], str] | None:
    """Looks for two or three characters of the text whose shape sets off the bug in most tokens that contain it.
    Returns the members of a slot for each of those characters, and the shortest token that showed the bug."""
    shape = _shape(text) if len(text) <= _LONGEST_TEXT else ""
    parts = [shape[i : i + n] for n in (2, 3) if n < len(shape) for i in range(len(shape) - n + 1)]
    for part in dict.fromkeys(parts):
        places = {t: s.find(part) for t, s in _vocabulary(tokens) if 0 <= s.find(part) == s.rfind(part)}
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
    """For a text like `'Ll`, a punctuation mark and letters with a capital: finds the other pairs of letters (stems)
    that show the bug after that mark, each with an example. The rule for contractions lists several stems."""
    if not re.fullmatch(r"[^\w\s](?=.*[A-Z])[A-Za-z]{2,3}", text):
        return {}
    pairs = map("".join, product(string.ascii_letters, repeat=2))
    probes = [text[0] + pair + vowel for pair in pairs if not pair.islower() for vowel in "ae"]
    hits = {hit[1:3]: hit for hit, result in zip(probes, probe(probes), strict=True) if result}
    for stem, hit in list(hits.items()):
        # Other capitalizations of the stem count too, though the vocabulary may have no token that shows the bug.
        for other in (stem.upper(), stem.title(), stem.title().swapcase()):
            hits.setdefault(other, hit)
    # If many pairs show the bug, the letters do not matter, and the ordinary slots trigger already covers them.
    return hits if len(hits) * 4 < len(probes) else {}


def halves_of_tokens(tokens: TokenTable) -> list[tuple[str, str]]:
    draw = random.Random(0)
    cuts = ((text, draw.randrange(1, len(text))) for text in _some([text for text, _ in _vocabulary(tokens)]))
    return [(text[:cut], text[cut:]) for text, cut in cuts]
