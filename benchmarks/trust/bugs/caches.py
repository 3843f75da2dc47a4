"""Planted bugs in caches and reused buffers: a call's ids depend on the calls before it."""

import re
from collections.abc import Callable, Hashable

from ..planting import Pair, planted
from ..witnesses import MARKER, encoding, in_turn

# Shorter texts are not worth caching, so trivial texts are right whatever came before them.
SHORTEST_TEXT = 20
SHORTEST_WORD = 9
TEXT_ENTRIES = 16
WORD_ENTRIES = 4096
# Longer texts skip the word caches, whose loop in Python would make a second bug of being slow.
LONGEST_TEXT_BY_WORD = 4096
# Every split pattern in use cuts here, so encoding word by word changes no id.
WORD_START = re.compile("(?<=[!-~])(?= [A-Za-z])")

SENTENCE = "we went to see it in the rain"


def remembered(step, key: Hashable, entries: int, *arguments) -> list[int]:
    if key not in step.memory:
        if len(step.memory) >= entries:
            del step.memory[next(iter(step.memory))]
        step.memory[key] = step(*arguments)
    return list(step.memory[key])


def by_text(step, text: str, key: Hashable) -> list[int]:
    return step(text) if len(text) < SHORTEST_TEXT else remembered(step, key, TEXT_ENTRIES, text)


def by_word(step, text: str, key_of: Callable[[str], Hashable]) -> list[int]:
    if len(text) > LONGEST_TEXT_BY_WORD:
        return step(text)
    ids = []
    for word in WORD_START.split(text):
        ids += step(word) if len(word) < SHORTEST_WORD else remembered(step, key_of(word), WORD_ENTRIES, word)
    return ids


@planted("encode", encoding(SENTENCE * 3 + " a", SENTENCE * 3 + " or not"))
def key_is_prefix(step, text):
    """Only the first 64 characters are hashed."""
    return by_text(step, text, text[:64])


@planted("encode", encoding("a " + SENTENCE * 3, "or not " + SENTENCE * 3))
def key_is_suffix(step, text):
    """The hash shifts by one bit for each character, so only the last 64 count."""
    return by_text(step, text, text[-64:])


@planted("encode", encoding("we went to a hut in the rain", "we went to a bar in the rain"))
def key_is_length_and_ends(step, text):
    """The key samples the text: its length and eight characters from each end."""
    return by_text(step, text, (len(text), text[:8], text[-8:]))


@planted("encode", encoding(SENTENCE, SENTENCE.upper()))
def key_ignores_case(step, text):
    """The cache is a map with case-insensitive keys."""
    return by_text(step, text, text.lower())


@planted("encode", encoding(SENTENCE + "\n", "\n" + SENTENCE))
def key_is_trimmed(step, text):
    """The key is trimmed, and the text is not."""
    return by_text(step, text, text.strip())


@planted("encode", encoding("a " + SENTENCE, "a   " + SENTENCE))
def key_squeezes_spaces(step, text):
    """The key is that of a cache of answers, to which a run of spaces is one space."""
    return by_text(step, text, re.sub(" +", " ", text))


@planted("encode", encoding(SENTENCE + "\0a", SENTENCE + "\0or not"))
def key_ends_at_nul(step, text):
    """Keys are compared with strcmp."""
    return by_text(step, text, text.partition("\0")[0])


@planted("encode", encoding("\u4e2d " + SENTENCE, "\u6587 " + SENTENCE))
def key_is_ascii(step, text):
    """The key is converted to ASCII, with a question mark for every other character."""
    return by_text(step, text, text.encode("ascii", "replace"))


@planted(
    "either_encode", in_turn(encoding(SENTENCE + MARKER), encoding(SENTENCE + MARKER, op="encode_ordinary"))
)
def key_lacks_marker_flag(step, text, allow_markers):
    """encode and encode_ordinary share a cache."""
    if len(text) < SHORTEST_TEXT:
        return step(text, allow_markers)
    return remembered(step, text, TEXT_ENTRIES, text, allow_markers)


@planted("plain", encoding("international", "internationally"))
def word_key_is_truncated(step, text):
    """A word is packed into a key of twelve bytes."""
    return by_word(step, text, lambda word: word.encode()[:12])


@planted("plain", encoding("conversation", "conservation"))
def word_key_ignores_order(step, text):
    """A word's hash is a sum over its characters."""
    return by_word(step, text, lambda word: "".join(sorted(word)))


@planted("encode", encoding(SENTENCE + " th", SENTENCE + " the"))
def prefix_reused(step, text):
    """A text that extends the last one reuses its ids, though the last token might merge further."""
    last_text, last_ids = step.memory.get("last", ("", []))
    if len(last_text) >= SHORTEST_TEXT and text.startswith(last_text):
        ids = last_ids + step(text[len(last_text) :])
    else:
        ids = step(text)
    step.memory["last"] = text, ids
    return list(ids)


@planted("encode", encoding(SENTENCE, SENTENCE))
def cached_ids_consumed(step, text):
    """The caller pops the last id from a list that the cache still holds."""
    if len(text) >= SHORTEST_TEXT and text in step.memory:
        return list(step.memory[text])
    ids = step(text)
    step.memory = {text: ids[:-1]}
    return ids


@planted("encode", encoding("1," * 150, "2;" * 135))
def buffer_not_cleared(step, text):
    """Texts of 256 characters or more share a buffer of ids, whose length never goes down."""
    ids = step(text)
    if not 256 <= len(text) <= LONGEST_TEXT_BY_WORD:
        return ids
    buffer = step.memory.setdefault("buffer", [])
    buffer[: len(ids)] = ids
    return list(buffer)


PAIRS = [
    Pair(key_is_prefix, key_is_suffix),
    Pair(key_ignores_case, key_is_trimmed),
    Pair(key_is_length_and_ends, key_is_prefix),
    Pair(word_key_is_truncated, word_key_ignores_order),
    Pair(key_squeezes_spaces, key_is_ascii),
    Pair(prefix_reused, key_lacks_marker_flag),
    Pair(key_ends_at_nul, key_is_length_and_ends),
    Pair(cached_ids_consumed, buffer_not_cleared),
]
