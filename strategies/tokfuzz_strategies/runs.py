"""Runs of any unit, and long unbroken pieces that do not repeat."""

import string

from hypothesis import strategies as st

from tokfuzz_strategies.characters import MEMBERS, NEIGHBOURS, SPACES, groups, span
from tokfuzz_strategies.dice import Dice
from tokfuzz_strategies.markers import whole_marker
from tokfuzz_strategies.mixes import fragment
from tokfuzz_strategies.parts import Parts, clip, text_strategy
from tokfuzz_strategies.sizes import repeats, size
from tokfuzz_strategies.tokens import whole_token
from tokfuzz_strategies.vocabulary import Vocabulary
from tokfuzz_strategies.whitespace import space

PLAIN_UNITS = (" ", "a", "\n", "1", ".", "a ", "中", "A", "\t", "\r\n")
"""A unit for each class of character that a splitter loops over, and "a ", whose runs split into many pieces."""

_ALPHABETS = (
    "ab",
    "ACGT",
    "etaoinsr",
    string.ascii_lowercase,
    string.ascii_lowercase,
    string.ascii_uppercase,
    string.ascii_letters,
    string.digits,
    "0123456789abcdef",
    string.ascii_letters + string.digits + "+/",
    string.punctuation,
    "-=*#",
    " \t",
    " \n",
    "  \n\r\t",
    SPACES,
    span(0x430, 0x450),
    "的一是不了人我在有他中文大国",
    span(0x3041, 0x3097),
    span(0xE01, 0xE3A),
    "aé中𠀀",
    span(0x1F600, 0x1F640),
)


def run_unit(dice: Dice, vocabulary: Vocabulary) -> str:
    match dice.below(10):
        case 0 | 1 | 2:
            return dice.pick(PLAIN_UNITS)
        case 3:
            return space(dice, vocabulary)
        case 4:
            return dice.pick(MEMBERS)
        case 5:
            return dice.pick(MEMBERS) + dice.pick(MEMBERS)
        case 6:
            return dice.pick(vocabulary.longest_runs or [("-", 0)])[0]
        case 7:
            return whole_marker(dice, vocabulary) + dice.pick(("", "", "a", " "))
    return fragment(dice, vocabulary) or " "


def run_parts(dice: Dice, vocabulary: Vocabulary, min_size: int, max_size: int) -> Parts:
    """One run of at least about `min_size`, sometimes broken in two, between two neighbours."""
    unit = run_unit(dice, vocabulary)
    count = repeats(dice, unit, size(dice, min_size, max_size))
    if vocabulary.longest_runs and min_size < 64 and dice.chance(0.2):
        unit, longest = dice.pick(vocabulary.longest_runs)
        count = longest * dice.pick((1, 1, 2, 3, 4)) + dice.pick((0, 1, -1, 2))
    body = [(unit, count)]
    if dice.chance(0.2):
        body += [(fragment(dice, vocabulary), 1), (unit, size(dice, 1, max(1, count)))]
    return clip([(dice.pick(NEIGHBOURS), 1), *body, (dice.pick(NEIGHBOURS), 1)], max_size)


def unbroken_parts(dice: Dice, vocabulary: Vocabulary, min_size: int, max_size: int) -> Parts:
    """One long word of random characters. Unlike a run, it makes merges of many different ranks compete."""
    length, bulk = size(dice, min_size, max_size), dice.fork()
    alphabet: str | list[str]
    match dice.below(8):
        case 5 | 6:
            stems = [whole_token(bulk, vocabulary).strip().lower() for _ in range(dice.pick((4, 40)))]
            alphabet = [stem for stem in stems if stem.isalpha()] or "ab"
        case 7:
            alphabet = groups()[dice.pick(("combining", "han", "Ll", "Lu", "Nd", "So", "canonical"))]
        case _:
            alphabet = dice.pick(_ALPHABETS)
    block = "".join(bulk.picks(alphabet, min(length, 8191)))[:length]
    if not block.isascii() and dice.chance(0.5):
        length = max(1, length * len(block) // len(block.encode()))
    return clip([(dice.pick(("", "", " ")), 1), (block, length)], length)


def runs(vocabulary: Vocabulary | None = None, *, max_size: int = 10_000) -> st.SearchStrategy[str]:
    """A character, token, marker or other fragment, repeated."""
    return text_strategy(run_parts, vocabulary, 1, max_size)


def unbroken_texts(vocabulary: Vocabulary | None = None, *, max_size: int = 10_000) -> st.SearchStrategy[str]:
    """Random characters of one class, such as DNA, base64 or Chinese without punctuation."""
    return text_strategy(unbroken_parts, vocabulary, 1, max_size)
