"""What split patterns single out: words in each case, contractions, numbers and punctuation."""

import string

from hypothesis import strategies as st

from tokfuzz_strategies.characters import CLASSES, groups
from tokfuzz_strategies.dice import Dice
from tokfuzz_strategies.parts import spliced, text_strategy
from tokfuzz_strategies.sizes import log_uniform
from tokfuzz_strategies.vocabulary import Vocabulary

_WORDS = (
    "a the I it we don he token value hello world is of data error user get name café naïve straße οδός мир"
)
WORDS = tuple(_WORDS.split())
_SUFFIXES = ("s", "t", "re", "ve", "m", "ll", "d")
_CLASSES = tuple(CLASSES.values())
_OPERATORS = (
    ".",
    ",",
    "...",
    "//",
    "->",
    "==",
    "/*",
    "*/",
    "</",
    "();",
    '",',
    "--",
    "::",
    "?!",
    "{}",
    "${",
    "__",
)
_CASES = (str.lower, str.lower, str.title, str.upper)


def recase(dice: Dice, text: str) -> str:
    pattern = dice.below(256)
    return "".join([char.upper() if pattern >> i % 8 & 1 else char.lower() for i, char in enumerate(text)])


def class_member(dice: Dice, vocabulary: Vocabulary) -> str:
    return dice.pick(dice.pick(_CLASSES))


def ascii_character(dice: Dice, vocabulary: Vocabulary) -> str:
    return dice.pick(string.printable)


def word(dice: Dice, vocabulary: Vocabulary) -> str:
    text = dice.pick(_CASES)(dice.pick(WORDS))
    match dice.below(6):
        case 1 | 2:
            return " " + text
        case 3:
            return text + dice.pick(("", "", "_", "-", ".")) + dice.pick(_CASES)(dice.pick(WORDS))
        case 4:
            return recase(dice, text)
    return text


def contraction(dice: Dice, vocabulary: Vocabulary) -> str:
    suffix = dice.pick(_SUFFIXES)
    match dice.below(10):
        case 4 | 5 | 6:
            suffix = recase(dice, suffix)
        case 7:
            suffix = suffix[:-1] + dice.pick(string.ascii_letters)
        case 8:
            # U+017F matches "s" when case is ignored.
            suffix = dice.pick(("ſ", suffix[:-1], f"{suffix}'{dice.pick(_SUFFIXES)}"))
    stem = dice.pick(_CASES)(dice.pick(WORDS)) if dice.chance(0.5) else ""
    if dice.chance(0.1):
        # Text that was split into words for a corpus, as in the Penn Treebank, has a space before each clitic.
        return stem + (" n'" if suffix == "t" else " '") + suffix
    # The suffix may also be the start of a quoted word.
    ending = "".join(dice.picks("etaoinshrETA", dice.pick((0, 0, 0, 1, 1, 2))))
    return stem + dice.pick("'''''''’ʼ`") + suffix + ending


def number(dice: Dice, vocabulary: Vocabulary) -> str:
    digits = str(dice.below(10**9)).zfill(9) * 3
    text = digits[: log_uniform(dice, 1, 24)]
    match dice.below(7):
        case 3:
            return text[:4] + dice.pick(".,:-_ e/x") + digits[4 : 5 + dice.below(5)]
        case 4:
            return "".join(dice.picks(groups()["Nd"], 1)) * dice.between(1, 7)
        case 5:
            return text[: dice.below(4)] + dice.pick(groups()[dice.pick(("Nd", "No", "Nl"))]) + text[:3]
        case 6:
            return dice.pick("0019") * len(text)
    return text


def punctuation(dice: Dice, vocabulary: Vocabulary) -> str:
    text = dice.pick(_OPERATORS) if dice.chance(0.4) else dice.pick(string.punctuation)
    return dice.pick(("", "", " ")) + text + dice.pick(("", "", "", "\n", "\r\n", "\n\n", text))


def piece(dice: Dice, vocabulary: Vocabulary) -> str:
    return dice.pick((word, contraction, contraction, number, punctuation, class_member))(dice, vocabulary)


def word_texts(vocabulary: Vocabulary | None = None) -> st.SearchStrategy[str]:
    """Words and contractions in every mix of cases, digits of all scripts, and punctuation."""
    return text_strategy(spliced, vocabulary, piece)
