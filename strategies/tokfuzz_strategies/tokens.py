"""The vocabulary's own tokens: whole, cut, joined and overlapping."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from hypothesis import strategies as st

from tokfuzz_strategies.dice import Dice
from tokfuzz_strategies.parts import spliced, text_strategy
from tokfuzz_strategies.sizes import log_uniform
from tokfuzz_strategies.vocabulary import Vocabulary
from tokfuzz_strategies.words import WORDS

_GENERIC = (*WORDS, " the", "\n\n", ".\n", " \n", "\n  ", "\r\n", "  ", "'s", "123", "中文")


class _Shapes(dict[int, str]):
    """A table for `str.translate`, from a character to a stand-in for its class."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        if char in " \n\r\t'":
            shape = char
        elif char.isalnum():
            shape = "a" if char.isalpha() else "1"
        else:
            shape = "." if char.isascii() else "\xa0" if char.isspace() else "。"
        self[code] = shape
        return shape


def tokens_of(vocabulary: Vocabulary) -> Sequence[str]:
    return vocabulary.tokens or _GENERIC


@lru_cache(maxsize=8)
def _longest(vocabulary: Vocabulary) -> Sequence[str]:
    return heapq.nlargest(400, tokens_of(vocabulary), key=len)


@lru_cache(maxsize=8)
def seams_by_pair(vocabulary: Vocabulary) -> Mapping[tuple[str, str], Sequence[str]]:
    """The tokens inside which two given classes of character meet, for each pair of classes. Such a token is a
    seam.

    Splitting a text in a wrong place changes its ids only if a token spans that place, so seams reveal wrong
    splits.
    """
    shapes = _Shapes()
    by_shape = defaultdict(list)
    for text in [*_GENERIC, *[t for t in tokens_of(vocabulary) if not t.lstrip(" ").isalpha()]]:
        by_shape[text.translate(shapes)].append(text)
    by_pair: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for shape, texts in by_shape.items():
        for pair in dict.fromkeys(pairwise(shape)) if len(shape) <= 24 else ():
            by_pair[pair] += texts[:40]
    return {pair: list(dict.fromkeys(texts)) for pair, texts in by_pair.items()}


@lru_cache(maxsize=8)
def seams(vocabulary: Vocabulary) -> Sequence[Sequence[str]]:
    """The groups of `seams_by_pair`. Those after a line end or a space are repeated, as text is often cut there."""
    weights = {"\n": 16, " ": 2}
    pairs = seams_by_pair(vocabulary).items()
    return [texts for (left, _), texts in pairs for _ in range(weights.get(left, 1))]


def seam(dice: Dice, vocabulary: Vocabulary) -> str:
    return dice.pick(dice.pick(seams(vocabulary)))


def whole_token(dice: Dice, vocabulary: Vocabulary) -> str:
    tokens = tokens_of(vocabulary)
    match dice.below(8):
        case 0 | 1:
            return tokens[log_uniform(dice, 1, len(tokens)) - 1]
        case 2:
            return tokens[-log_uniform(dice, 1, len(tokens))]
        case 3:
            return seam(dice, vocabulary)
    return dice.pick(tokens)


def token(dice: Dice, vocabulary: Vocabulary) -> str:
    text = dice.pick(_longest(vocabulary)) if dice.chance(0.06) else whole_token(dice, vocabulary)
    match dice.below(12):
        case 5:
            return text[:-1] or text
        case 6:
            return text[1:] or text
        case 7:
            return text + text[-1:]
        case 8:
            return text + text.lstrip(" ")
        case 9 | 10:
            return text + whole_token(dice, vocabulary).lstrip(" ")
        case 11:
            return dice.pick((str.upper, str.title, str.swapcase))(text)
    return text


def focused(dice: Dice, vocabulary: Vocabulary) -> str:
    """A fragment from `Vocabulary.focus`, usually unchanged. If there is no focus, a token."""
    if not vocabulary.focus:
        return token(dice, vocabulary)
    text = dice.pick(vocabulary.focus)
    return dice.pick((text * 2, text[:-1], text[1:], text.swapcase())) or text if dice.chance(0.2) else text


def token_texts(vocabulary: Vocabulary | None = None) -> st.SearchStrategy[str]:
    """Common, rare and very long tokens, with a character more or less, and their joins."""
    return text_strategy(spliced, vocabulary, token)
