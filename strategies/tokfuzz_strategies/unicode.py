"""Unicode: every category and plane, combining sequences, normalization, case, emoji and lone surrogates."""

import unicodedata

from hypothesis import strategies as st

from tokfuzz_strategies.characters import REVEALING, group_list, groups, scalar
from tokfuzz_strategies.dice import Dice
from tokfuzz_strategies.parts import Parts, join, spliced, text_strategy
from tokfuzz_strategies.vocabulary import Vocabulary

_MARKS = ("combining", "combining", "recent combining", "recent combining", "Mn", "Mc", "Me", "recent Mn")
_DECOMPOSABLE = (
    "canonical",
    "canonical",
    "compatibility",
    "never composed",
    "long decomposition",
    "decomposes to a space",
    "recent decomposable",
)
_SCRIPTS = (
    (0x0430, 32),  # Cyrillic
    (0x03B1, 25),  # Greek
    (0x05D0, 27),  # Hebrew
    (0x0627, 44),  # Arabic
    (0x0905, 73),  # Devanagari
    (0x0E01, 58),  # Thai
    (0x3041, 86),  # Hiragana
    (0x30A1, 92),  # Katakana
    (0x4E00, 512),  # Han
    (0xAC00, 11172),  # Hangul
    (0xFF01, 158),  # Full and half width forms
    (0x00C0, 192),  # Accented Latin
)
PLANES = (0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 3, 14)
"""The planes that have assigned characters. A plane with more varied characters is listed more often."""


def character(dice: Dice, vocabulary: Vocabulary) -> str:
    return dice.pick(dice.pick(group_list()))


def revealed(dice: Dice, vocabulary: Vocabulary) -> str:
    before, after = dice.pick(REVEALING)
    return before + character(dice, vocabulary) + after


def any_scalar(dice: Dice, vocabulary: Vocabulary) -> str:
    plane = dice.below(17) if dice.chance(0.2) else dice.pick(PLANES)
    return scalar(plane * 0x10000 + dice.below(0x10000))


def combining_sequence(dice: Dice, vocabulary: Vocabulary) -> str:
    base = dice.pick(("a", "e", "", "", " ", "A", "1", "<", "中", "\n", "é", "क"))
    marks = [dice.pick(groups()[dice.pick(_MARKS)]) for _ in range(dice.pick((1, 2, 2, 2, 3, 4)))]
    if dice.chance(0.3):
        marks[dice.below(len(marks))] = chr(0x300 + dice.below(0x30))
    return base + "".join(marks) * dice.pick((1,) * 15 + (17,))


def decomposable(dice: Dice, vocabulary: Vocabulary) -> str:
    char = dice.pick(groups()[dice.pick(_DECOMPOSABLE)])
    match dice.below(6):
        case 2:
            return unicodedata.normalize("NFD", char)
        case 3:
            return char + dice.pick(groups()["combining"])
        case 4:
            apart = unicodedata.normalize("NFKD", char)
            return apart[0] + dice.pick(("", "\u034f", "\u0323", "\u200d")) + apart[:0:-1]
        case 5:
            lead, vowel = chr(0x1100 + dice.below(20)), chr(0x1161 + dice.below(22))
            syllable = unicodedata.normalize(dice.pick(("NFD", "NFC")), lead + vowel)
            return syllable + chr(0x11A7 + dice.below(29)) * dice.below(2)
    return char


def case_oddity(dice: Dice, vocabulary: Vocabulary) -> str:
    odd = dice.pick(("İıſKßẞΣςǅ", groups()["special casing"], groups()["case changes width"], groups()["Lt"]))
    return dice.pick(("", "a", "A", "Α")) + dice.pick(odd) + dice.pick(("", "a", "A"))


def emoji(dice: Dice, vocabulary: Vocabulary) -> str:
    face = dice.pick(groups()["pictograph"]) if dice.chance(0.5) else dice.pick("😀👍👩❤🔥")
    match dice.below(7):
        case 1:
            return face + dice.pick("\ufe0f\ufe0e")
        case 2:
            return face + chr(0x1F3FB + dice.below(5))
        case 3:
            return "\u200d".join([face, *dice.picks("👩👧💻🔥", dice.between(1, 3))])
        case 4:
            return "".join([chr(0x1F1E6 + dice.below(26)) for _ in range(dice.between(1, 4))])
        case 5:
            return dice.pick("1#*") + "\ufe0f\u20e3"
        case 6:
            return "🏴" + "".join([chr(0xE0000 + ord(tag)) for tag in "gbwls\x7f"])
    return face


def script_word(dice: Dice, vocabulary: Vocabulary) -> str:
    start, length = (ord(character(dice, vocabulary)), 8) if dice.chance(0.3) else dice.pick(_SCRIPTS)
    return "".join([scalar(start + step) for step in dice.picks(range(length), dice.between(1, 5))])


_KINDS = (
    (character,) * 4
    + (revealed, combining_sequence, decomposable) * 2
    + (any_scalar, case_oddity, emoji, script_word)
)


def oddity(dice: Dice, vocabulary: Vocabulary) -> str:
    return dice.pick(_KINDS)(dice, vocabulary)


def surrogate_parts(dice: Dice, vocabulary: Vocabulary) -> Parts:
    text = join(spliced(dice, vocabulary, oddity))
    cut = dice.below(len(text) + 1)
    high, low = chr(0xD800 + dice.below(0x400)), chr(0xDC00 + dice.below(0x400))
    return [(text[:cut] + dice.pick((high, low, low + high, high + high)) + text[cut:], 1)]


def unicode_texts(vocabulary: Vocabulary | None = None) -> st.SearchStrategy[str]:
    """Characters of every property, and the sequences that normalizers rewrite. Never a surrogate."""
    return text_strategy(spliced, vocabulary, oddity)


def surrogate_texts(vocabulary: Vocabulary | None = None) -> st.SearchStrategy[str]:
    """Text with lone surrogates; never a high one directly before a low one."""
    return text_strategy(surrogate_parts, vocabulary)
