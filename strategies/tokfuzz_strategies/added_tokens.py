"""Tokens to add to a tokenizer, as people add them: markers, words of a new language, and runs of whitespace."""

from typing import Any

from hypothesis import strategies as st

from tokfuzz_strategies.dice import Dice, strategy
from tokfuzz_strategies.markers import marker
from tokfuzz_strategies.mixes import fragment
from tokfuzz_strategies.tokens import token
from tokfuzz_strategies.unicode import character, script_word
from tokfuzz_strategies.vocabulary import Vocabulary
from tokfuzz_strategies.whitespace import whitespace
from tokfuzz_strategies.words import word

_BRACKETS = (("", ""), ("", ""), ("", ""), ("<|", "|>"), ("<", ">"), ("[", "]"), (" ", ""))
_LONGEST = 24


def _word_with_a_foreign_letter(dice: Dice, vocabulary: Vocabulary) -> str:
    """Most languages that are written in Latin letters add a few of their own."""
    text = word(dice, vocabulary).strip()
    at = dice.below(len(text) + 1)
    return text[:at] + chr(dice.between(0xC0, 0x24F)) + text[at:]


def _content(dice: Dice, vocabulary: Vocabulary) -> str:
    if dice.chance(0.35):
        return dice.pick((token, marker, whitespace, fragment))(dice, vocabulary)
    name = dice.pick((word, script_word, character, _word_with_a_foreign_letter))(dice, vocabulary)
    return name.strip().join(dice.pick(_BRACKETS))


def added_token_list(dice: Dice, vocabulary: Vocabulary, max_size: int) -> list[dict[str, Any]]:
    """Some tokens are a part of an earlier one, or hold it, so that the two compete for a match."""
    tokens: dict[str, dict[str, Any]] = {}
    for _ in range(dice.between((max_size + 1) // 2, max_size)):
        content = _content(dice, vocabulary)
        if tokens and dice.chance(0.15):
            other = dice.pick(list(tokens))
            content = dice.pick((other[:-1], other[1:], other + content, other.swapcase()))
        content = content[:_LONGEST] or "a"
        flags = list(dice.pick(((), ("special",), ("normalized",))))
        # Stripping around a token that itself starts or ends in whitespace has no agreed meaning.
        if content == content.strip():
            flags += [flag for flag in ("lstrip", "rstrip", "single_word") if dice.chance(0.15)]
        tokens[content] = {"content": content} | dict.fromkeys(flags, True)
    return list(tokens.values())


def added_tokens(
    vocabulary: Vocabulary | None = None, *, max_size: int = 8
) -> st.SearchStrategy[list[dict[str, Any]]]:
    """Dicts of a `content` and of the flags that are set, which are named as in a tokenizer.json."""
    return strategy(added_token_list, vocabulary, max_size)
