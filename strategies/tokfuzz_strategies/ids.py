"""Id lists to decode, including those that no encoder would give."""

from hypothesis import strategies as st

from tokfuzz_strategies.dice import Dice, strategy
from tokfuzz_strategies.sizes import log_uniform, round_size, size
from tokfuzz_strategies.vocabulary import Vocabulary

_FAR = (2**16, 2**20, 2**24, 2**31 - 1, 2**31, 2**32 - 2)


def known_id(dice: Dice, vocabulary: Vocabulary) -> int:
    count = max(1, vocabulary.size)
    match dice.below(12):
        case 0 | 1:
            return dice.below(min(count, 512))
        case 2:
            return count - log_uniform(dice, 1, count)
        case 3:
            return min(count - 1, max(0, round_size(dice, 1, count) + dice.between(-1, 1)))
        case 4 | 5 if vocabulary.special_ids:
            return dice.pick(vocabulary.special_ids)
        case 6 if vocabulary.added_ids:
            return dice.pick(vocabulary.added_ids)
        case 7 if vocabulary.reserved_ids:
            return dice.pick(vocabulary.reserved_ids)
        case 8 | 9 if vocabulary.partial_ids:
            return vocabulary.partial_ids[log_uniform(dice, 1, len(vocabulary.partial_ids)) - 1]
    return dice.below(count)


def unknown_id(dice: Dice, vocabulary: Vocabulary) -> int:
    return max(vocabulary.size, dice.pick((0, 0, vocabulary.size + dice.below(300), dice.pick(_FAR))))


def id_parts(dice: Dice, vocabulary: Vocabulary, max_size: int) -> list[tuple[int, int]]:
    """A list of ids as (id, count) parts."""
    parts = []
    for _ in range(dice.pick((1, 2, 3, 4, 8))):
        kind = unknown_id if dice.chance(0.02) else known_id
        parts.append((kind(dice, vocabulary), size(dice, 1, max_size) if dice.chance(0.2) else 1))
    return parts


def id_list(dice: Dice, vocabulary: Vocabulary, max_size: int) -> list[int]:
    return [id_ for id_, count in id_parts(dice, vocabulary, max_size) for _ in range(count)][:max_size]


def id_lists(vocabulary: Vocabulary | None = None, *, max_size: int = 300) -> st.SearchStrategy[list[int]]:
    """Ordinary, special, added, reserved, partial and, rarely, unknown ids; single and repeated."""
    return strategy(id_list, vocabulary, max_size)
