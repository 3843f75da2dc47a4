"""Texts for one tokenizer to encode in a row, alike enough for a cache to confuse them."""

import unicodedata

from hypothesis import strategies as st

from tokfuzz_strategies.boundaries import FILLERS, motif, padding
from tokfuzz_strategies.characters import MEMBERS, NEIGHBOURS, classmates
from tokfuzz_strategies.dice import Dice, strategy
from tokfuzz_strategies.mixes import fragment, mixed_text
from tokfuzz_strategies.parts import Parts, clip, join
from tokfuzz_strategies.realistic import document_parts
from tokfuzz_strategies.runs import unbroken_parts
from tokfuzz_strategies.sizes import size
from tokfuzz_strategies.vocabulary import Vocabulary
from tokfuzz_strategies.whitespace import space, whitespace


def prefix_parts(dice: Dice, vocabulary: Vocabulary, min_size: int, max_size: int) -> Parts:
    if dice.chance(0.2):
        return document_parts(dice, vocabulary, min_size, max_size)
    return padding(dice.pick(FILLERS), size(dice, min_size, max_size), in_bytes=True)


def tails(dice: Dice, vocabulary: Vocabulary) -> list[str]:
    """Endings for a shared prefix. They start alike and then differ, which changes how the shared start is split."""
    match dice.below(6):
        case 0 | 1:
            # Split patterns look ahead only in whitespace: a run's last space goes to the following word.
            stem = space(dice, vocabulary) * dice.below(3) + whitespace(dice, vocabulary)
            rest = dice.pick(MEMBERS[:8])
        case 2:
            stem, rest = dice.pick(NEIGHBOURS) + dice.pick(MEMBERS) * dice.between(1, 3), dice.pick(MEMBERS)
        case _:
            whole = motif(dice, vocabulary)
            cut = dice.between(1, len(whole))
            stem, rest = whole[:cut], whole[cut:]
    other = fragment(dice, vocabulary) if dice.chance(0.3) else dice.pick(MEMBERS[:8])
    endings = ["", rest + dice.pick(("", "", " and more")), other, dice.pick((stem[-1:], "a"))]
    return [stem + ending for ending in dict.fromkeys(endings)]


def _shifted(char: str, distance: int) -> str:
    code = (ord(char) + distance) % 0x110000
    return char if 0xD800 <= code < 0xE000 else chr(code)


def twin(dice: Dice, text: str) -> str:
    """A near copy that a weak cache key would confuse with the text, such as one of the same length and ends."""
    if not text:
        return "\0"
    at = dice.pick((len(text) - 1, len(text) // 2, 0, dice.below(len(text)), dice.below(len(text))))
    match dice.below(16):
        case 0 | 1 | 2 | 3:
            return text[:at] + dice.pick(classmates(text[at])) + text[at + 1 :]
        case 4:
            return text[:at] + dice.pick(MEMBERS) + text[at + 1 :]
        case 5:
            return text[:at] + text[at : at + 2][::-1] + text[at + 2 :]
        case 6:
            return text[:at] + text[at].swapcase() + text[at + 1 :]
        case 7:
            return text + dice.pick(("\0", " ", "\n", text[-1]))
        case 8:
            return dice.pick(("\0", " ", text[0])) + text
        case 9:
            return text[:at]
        case 10:
            return unicodedata.normalize(dice.pick(("NFD", "NFKC")), text)
        case 11 | 12:
            # The same character, to a key that keeps only its low 7, 8 or 16 bits.
            return (
                text[:at]
                + _shifted(text[at], dice.pick((0x80, 0x100, 0x100, 0x400, 0x10000)))
                + text[at + 1 :]
            )
        case 13 if at:
            # The same sum, or the same value of a hash that multiplies by a small number.
            pair = _shifted(text[at - 1], 1) + _shifted(text[at], -dice.pick((1, 31, 33)))
            return text[: at - 1] + pair + text[at + 1 :]
        case 14:
            return (
                text.replace(" ", dice.pick(("  ", "\n", "")), 1)
                if " " in text
                else text[: at + 1] + text[at:]
            )
    return dice.pick((text.swapcase, text.lower, text.strip))()


def sequence_parts(dice: Dice, vocabulary: Vocabulary, max_size: int) -> list[Parts]:
    prefix = prefix_parts(dice, vocabulary, 1, max(1, max_size - 16))
    endings = dice.shuffled(tails(dice, vocabulary))
    return [clip([*prefix, (ending, 1)], max_size) for ending in (*endings, *endings[-2::-1])]


def original(dice: Dice, vocabulary: Vocabulary, max_size: int) -> str:
    """A text from which to make near copies with `twin`: a short text, one long word or a document."""
    if dice.chance(0.3):
        return mixed_text(dice, vocabulary)[:max_size]
    if dice.chance(0.5):
        return join(unbroken_parts(dice, vocabulary, 4, min(max_size, 300)))
    return join(document_parts(dice, vocabulary, 8, max_size))


def _twins(dice: Dice, vocabulary: Vocabulary, max_size: int) -> list[str]:
    text = original(dice, vocabulary, max_size)
    return [text, *(twin(dice, text)[:max_size] for _ in range(dice.between(1, 3))), text]


def shared_prefixes(
    vocabulary: Vocabulary | None = None, *, max_size: int = 20_000
) -> st.SearchStrategy[list[str]]:
    """Texts with a common prefix and different tails, forward and then back."""
    return strategy(sequence_parts, vocabulary, max_size).map(lambda texts: list(map(join, texts)))


def twin_texts(
    vocabulary: Vocabulary | None = None, *, max_size: int = 2_000
) -> st.SearchStrategy[list[str]]:
    """A text, a few that barely differ from it, and the first one again."""
    return strategy(_twins, vocabulary, max_size)
