"""Planted bugs that show only from some size on: seams between blocks, lost tails and slow paths."""

import re
from collections.abc import Iterable
from itertools import pairwise

from ..planting import Pair, planted
from ..vocabularies import GPT2
from ..witnesses import MARKER, encoding


def encode_cut(step, text: str, cuts: Iterable[int]) -> list[int]:
    """Encodes the text between the cuts, each stretch alone."""
    return [token for start, end in pairwise([0, *cuts, len(text)]) for token in step(text[start:end])]


def cuts_in_runs(text: str, run: str, size: int) -> list[int]:
    return [cut for match in re.finditer(run, text) for cut in range(match.start() + size, match.end(), size)]


def capped_runs(text: str, run: str, size: int) -> str:
    return re.sub(run, lambda match: match[0][:size], text)


@planted("plain", encoding("a" + " the" * 260))
def blocks(step, text):
    """The text is read in blocks of 1,024 characters, with nothing carried over."""
    return encode_cut(step, text, range(1024, len(text), 1024))


@planted("plain", encoding(" the" * 1501))
def halves(step, text):
    """From 6,000 characters on, two threads each take a half."""
    return encode_cut(step, text, [len(text) // 2] if len(text) >= 6000 else [])


@planted("plain", encoding("the" * 34))
def word_window(step, text):
    """A word is merged in windows of 100 letters."""
    return encode_cut(step, text, cuts_in_runs(text, "[A-Za-z]{101,}", 100))


@planted("plain", encoding(" " * 64))
def whitespace_window(step, text):
    """A vector loop ends a run of whitespace after 63 characters."""
    return encode_cut(step, text, cuts_in_runs(text, "[ \t\r\n]{64,}", 63))


@planted("plain", encoding("-" * 32))
def punctuation_window(step, text):
    """The length of a run of punctuation is kept in five bits."""
    return encode_cut(step, text, cuts_in_runs(text, r"[!-/:-@\[-`{-~]{32,}", 31))


@planted("plain", encoding("a\n\n" * 51))
def many_lines(step, text):
    """A text of more than 100 lines is handed to a pool line by line."""
    if text.count("\n") <= 100:
        return step(text)
    # The pool's batches grow with the text, which keeps this bug from being a slow one as well.
    line_ends = [match.end() for match in re.finditer("\n", text)]
    return encode_cut(step, text, line_ends[:: 1 + len(line_ends) // 1000])


@planted("encode", encoding("1," * 300))
def model_max_length(step, text):
    """A default truncation to 512 ids is left on."""
    return step(text)[:512]


@planted("encode", encoding((" " * 15 + "the") * 120))
def input_buffer(step, text):
    """The text is copied into a buffer of 2,048 bytes."""
    return step(text[:2048].encode()[:2048].decode(errors="ignore"))


@planted("encode", encoding("\U0001f9ea" * 20))
def output_buffer(step, text):
    """The buffer for ids is sized by characters, though one character can take four ids."""
    return step(text)[: len(text) + 32]


@planted("plain", encoding("a" * 201))
def word_capped(step, text):
    """A word is cut off after 200 letters, like WordPiece's max_input_chars_per_word."""
    return step(capped_runs(text, "[A-Za-z]{201,}", 200))


@planted("plain", encoding(" " * 256))
def spaces_capped(step, text):
    """Spaces are counted in a byte that saturates."""
    return step(capped_runs(text, " {256,}", 255))


@planted("plain", encoding("\n" * 33))
def newlines_capped(step, text):
    """A guard against padding keeps 32 newlines in a row."""
    return step(capped_runs(text, "\n{33,}", 32))


@planted("plain", encoding("7" * 65))
def number_capped(step, text):
    """A number is copied into a buffer of 64 digits."""
    return step(capped_runs(text, "[0-9]{65,}", 64))


@planted("markers", encoding(MARKER * 9))
def marker_count(step, text):
    """The list of marker matches holds eight, and later markers stay text."""
    parts = step(text)
    kept = 2 * 8
    rest = (step.vocabulary.marker_texts.get(part, part) for part in parts[kept:])
    return [*parts[:kept], "".join(rest)]


@planted("markers", encoding("a " * 130 + MARKER))
def marker_lookahead(step, text):
    """The quick test for whether a text has markers reads only 256 characters."""
    return step(text) if step.vocabulary.marker_regex.search(text[:256]) else [text]


PAIRS = [
    Pair(word_window, whitespace_window),
    Pair(blocks, punctuation_window, GPT2),
    Pair(model_max_length, input_buffer),
    Pair(spaces_capped, newlines_capped),
    Pair(word_capped, number_capped),
    Pair(marker_count, marker_lookahead),
    Pair(halves, many_lines),
    Pair(output_buffer, model_max_length),
]
