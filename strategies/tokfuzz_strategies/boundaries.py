"""Text for code that cuts its input into blocks. It holds motifs: short texts whose ids change if they are cut."""

from collections.abc import Sequence

from hypothesis import strategies as st

from tokfuzz_strategies.characters import MEMBERS
from tokfuzz_strategies.dice import Dice
from tokfuzz_strategies.markers import whole_marker
from tokfuzz_strategies.mixes import FRAGMENTS, fragment
from tokfuzz_strategies.parts import Parts, clip, text_strategy
from tokfuzz_strategies.sizes import round_numbers, round_size, size
from tokfuzz_strategies.tokens import seam, seams
from tokfuzz_strategies.vocabulary import Vocabulary

FILLERS = ("a ", "the quick fox ", "word ", "one line.\n", "a", "ab1, ", "中文，", "é ")
MOTIFS = (
    "\r\n",
    "   ",
    " \n ",
    "\n\n\n",
    "it's",
    "we'll",
    "1234567",
    "e\u0301",
    "é",
    "中文",
    "😀",
    " hello",
)
"""Motifs that suit most tokenizers."""
_BLOCK = 1500


def motif(dice: Dice, vocabulary: Vocabulary) -> str:
    match dice.below(6):
        case 0 | 1:
            return dice.pick(MOTIFS)
        case 2:
            return seam(dice, vocabulary)
        case 3:
            return whole_marker(dice, vocabulary)
    return fragment(dice, vocabulary) or " "


def padding(unit: str, length: int, *, in_bytes: bool) -> Parts:
    """Exactly `length` bytes or characters: repeats of `unit`, after a few letters that make up the rest."""
    count, rest = divmod(max(0, length), len(unit.encode()) if in_bytes else len(unit))
    return [("x", rest), (unit, count)]


def placed_parts(dice: Dice, vocabulary: Vocabulary, min_size: int, max_size: int) -> Parts:
    """Filler with a motif at or across a round offset, and often at each smaller round offset too."""
    offset, unit = round_size(dice, min_size, max_size), dice.pick(FILLERS)
    text, in_bytes = motif(dice, vocabulary), not dice.chance(0.3)
    width = len(text.encode()) if in_bytes else len(text)
    lead = dice.between(1, width - 1) if width > 1 and dice.chance(0.7) else dice.pick((0, width))
    parts: Parts = []
    end = 0
    for place in round_numbers(16, offset) if offset >= 16 and dice.chance(0.6) else (offset,):
        if place - lead > end or not parts:
            parts += [*padding(unit, place - lead - end, in_bytes=in_bytes), (text, 1)]
            end = max(end, place - lead) + width
    after = dice.pick((0, 1, 20, 20, offset))
    return clip([*parts, *padding(unit, after, in_bytes=in_bytes)], max_size)


def dense_parts(dice: Dice, vocabulary: Vocabulary, min_size: int, max_size: int) -> Parts:
    """Text made only of motifs, so that a library cuts one wherever it divides the text among threads."""
    length, bulk = size(dice, min_size, max_size), dice.fork()
    glue = dice.pick(("a", "a", "", "a b", "1"))
    match dice.below(10):
        case 0 | 1 | 2 | 3 | 4:
            atoms = [text + glue for text in bulk.picks(dice.pick(seams(vocabulary)), dice.pick((1, 4, 20)))]
        case 5 | 6 | 7:
            atoms = [motif(dice, vocabulary) + glue for _ in range(dice.between(1, 3))]
        case 8:
            atoms = [*dice.picks(MEMBERS, dice.between(2, 5)), " ", "\n"]
        case _:
            kinds = dice.picks(FRAGMENTS, 3)
            atoms = [kind(bulk, vocabulary) for kind in kinds * 20]
    return filled(dice, atoms, length)


def filled(dice: Dice, atoms: Sequence[str], length: int) -> Parts:
    block = "".join(dice.fork().picks(atoms, min(length, _BLOCK))) or " "
    return clip([("x", dice.below(8)), (block, length)], length)


def boundary_texts(vocabulary: Vocabulary | None = None, *, max_size: int = 70_000) -> st.SearchStrategy[str]:
    """Text in which a cut at a power of two, at a round number or anywhere at all changes the ids."""
    placed = text_strategy(placed_parts, vocabulary, 8, max_size)
    return placed | text_strategy(dense_parts, vocabulary, 8, max_size)
