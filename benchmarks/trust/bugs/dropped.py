"""Planted bugs that drop characters before encoding."""

import re

from ..planting import Pair, planted
from ..vocabularies import GPT2
from ..witnesses import MARKER, encoding


@planted("plain", encoding("a\0b"))
def nul(step, text):
    """The text is made safe for a C string."""
    return step(text.replace("\0", ""))


@planted("plain", encoding("a\x1bb"))
def escape_controls(step, text):
    """A log sanitizer removes the controls that a terminal would obey."""
    return step(re.sub("[\x07\x08\x1b]", "", text))


@planted("plain", encoding("a\x9cb"))
def c1_controls(step, text):
    """DEL and the C1 controls are taken for remains of a wrong encoding."""
    return step(re.sub("[\x7f-\x9f]", "", text))


@planted("encode", encoding("\ufeffa"))
def leading_bom(step, text):
    """The text is read as utf-8-sig."""
    return step(text.removeprefix("\ufeff"))


@planted("plain", encoding("a\u200db"))
def zero_width(step, text):
    """Invisible characters are removed to stop hidden instructions."""
    return step(re.sub("[\u200b-\u200d\u2060]", "", text))


@planted("plain", encoding("a\u202eb"))
def direction_marks(step, text):
    """Controls of writing direction are removed to stop spoofing."""
    return step(re.sub("[\u200e\u200f\u202a-\u202e\u2066-\u2069]", "", text))


@planted("plain", encoding("\u2764\ufe0f"))
def variation_selectors(step, text):
    """Emoji are reduced to their unqualified form."""
    return step(re.sub("[\ufe00-\ufe0f]", "", text))


@planted("plain", encoding("a\ufffdb"))
def replacement_character(step, text):
    """The UTF-8 reader returns U+FFFD for an error, so a real one is skipped too."""
    return step(text.replace("\ufffd", ""))


@planted("plain", encoding("a\U0001f600b"))
def astral(step, text):
    """The UTF-8 writer has no branch for four bytes."""
    return step(re.sub("[\U00010000-\U0010ffff]", "", text))


@planted("plain", encoding("x\u0301"))
def accents(step, text):
    """BERT's strip_accents is left on, without the decomposition that goes before it."""
    return step(re.sub("[\u0300-\u036f]", "", text))


@planted("plain", encoding("a\r\nb"))
def carriage_return_before_newline(step, text):
    """The text goes through a stream that was opened in text mode."""
    return step(text.replace("\r\n", "\n"))


@planted("encode", encoding("a\n"))
def final_newline(step, text):
    """A line-based protocol takes the last newline for its own."""
    return step(text.removesuffix("\n"))


@planted("plain", encoding("a \nb"))
def space_at_line_end(step, text):
    """The space that the lookahead gives back is lost when a newline follows."""
    return step(text.replace(" \n", "\n"))


@planted("encode", encoding("  "))
def blank_text(step, text):
    """The early return for empty input tests the trimmed text."""
    return [] if text.isspace() else step(text)


@planted("markers", encoding(f"a {MARKER}"))
def spaces_before_marker(step, text):
    """Every added token is treated as if it had lstrip set."""
    parts = step(text)
    parts[:-1:2] = [part.rstrip(" ") for part in parts[:-1:2]]
    return parts


@planted("markers", encoding(f"{MARKER} a"))
def spaces_after_marker(step, text):
    """Every added token is treated as if it had rstrip set."""
    parts = step(text)
    parts[2::2] = [part.lstrip(" ") for part in parts[2::2]]
    return parts


PAIRS = [
    Pair(nul, escape_controls),
    Pair(zero_width, direction_marks),
    Pair(spaces_before_marker, spaces_after_marker),
    Pair(carriage_return_before_newline, final_newline, GPT2),
    Pair(astral, variation_selectors),
    Pair(replacement_character, leading_bom),
    Pair(blank_text, space_at_line_end),
    Pair(accents, c1_controls),
]
