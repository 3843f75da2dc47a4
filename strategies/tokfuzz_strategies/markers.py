"""Marker strings: whole, cut, doubled, nested and nearly right."""

from hypothesis import strategies as st

from tokfuzz_strategies.characters import MEMBERS
from tokfuzz_strategies.dice import Dice
from tokfuzz_strategies.parts import spliced, text_strategy
from tokfuzz_strategies.sizes import log_uniform
from tokfuzz_strategies.vocabulary import Vocabulary
from tokfuzz_strategies.whitespace import space

_COMMON = (
    "<|endoftext|>",
    "<s>",
    "</s>",
    "<unk>",
    "<pad>",
    "[CLS]",
    "[SEP]",
    "[UNK]",
    "[MASK]",
    "<|im_start|>",
)
_NOTATION = (
    "Ġ",
    "Ċ",
    "▁",
    "▁▁",
    "##",
    "</w>",
    "<0x0A>",
    "<0xE4>",
    "Ā",
    "@@",
    "\\n",
    "\\u0041",
    "&amp;",
    "%20",
)
"""Notation that vocabularies and serializers use for other characters. A tokenizer must read it as plain text."""
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


def whole_marker(dice: Dice, vocabulary: Vocabulary) -> str:
    markers = vocabulary.markers or _COMMON
    match dice.below(8):
        case 7:
            return markers[-1]
        case 5 | 6:
            return dice.pick(markers)
    # Favour the start of the list, where a handful of named markers precede what may be thousands of reserved ones.
    return markers[log_uniform(dice, 1, min(len(markers) + 3, 40)) % len(markers) - 1]


def marker(dice: Dice, vocabulary: Vocabulary) -> str:
    whole = whole_marker(dice, vocabulary)
    kind = dice.below(20)
    if kind < 5:
        return whole
    cut = dice.pick((1, len(whole) - 1, 2, dice.below(len(whole) + 1)))
    head, tail = whole[:cut], whole[cut:]
    match kind:
        case 5:
            return whole * dice.between(2, 3)
        case 6 | 7:
            return whole + dice.pick(("", "", " ", "\n", "  ", "a")) + whole_marker(dice, vocabulary)
        case 8 | 9:
            return space(dice, vocabulary) * dice.below(3) + whole + space(dice, vocabulary) * dice.below(3)
        case 10:
            return head
        case 11:
            return tail
        case 12:
            return head + whole
        case 13:
            return whole + tail
        case 14:
            return head + whole_marker(dice, vocabulary) + tail
        case 15:
            return head + dice.pick(MEMBERS) + tail[dice.below(2) :]
        case 16:
            return dice.pick((whole.swapcase(), whole.title(), whole.translate(_FULL_WIDTH), head + tail[1:]))
        case 17:
            return head + whole_marker(dice, vocabulary)[cut:]
        case 18:
            return dice.pick(_COMMON)
    return notation(dice, vocabulary)


def notation(dice: Dice, vocabulary: Vocabulary) -> str:
    return dice.pick(_NOTATION)


def marker_texts(vocabulary: Vocabulary | None = None) -> st.SearchStrategy[str]:
    """The tokenizer's special, added and reserved tokens, intact or not, next to every kind of character."""
    return text_strategy(spliced, vocabulary, marker)
