"""Planted bugs that raise. All have one message, as behind a binding that hides the cause."""

import re

from ..planting import Pair, planted
from ..vocabularies import GPT2
from ..witnesses import MARKER, encoding


def fail_if(condition: object) -> None:
    if condition:
        raise RuntimeError("tokenization failed")


@planted("plain", encoding("a\0b"))
def interior_nul(step, text):
    """The text cannot be made a C string."""
    fail_if("\0" in text)
    return step(text)


@planted("plain", encoding("a\x1fb"))
def separator_controls(step, text):
    """Two tables disagree on whether U+001C to U+001F are whitespace, so no branch takes them."""
    fail_if(re.search("[\x1c-\x1f]", text))
    return step(text)


@planted("plain", encoding("a\U0001f600"))
def astral(step, text):
    """The table of character classes has 65,536 entries."""
    fail_if(re.search("[\U00010000-\U0010ffff]", text))
    return step(text)


@planted("plain", encoding("a\ue000"))
def private_use(step, text):
    """The table of categories has no entry for the private use area."""
    fail_if(re.search("[\ue000-\uf8ff]", text))
    return step(text)


@planted("plain", encoding("\u0301a"))
def leading_accent(step, text):
    """An accent is attached to the character before it, and there is none."""
    fail_if(re.match("[\u0300-\u036f]", text))
    return step(text)


@planted("plain", encoding("\u0130"))
def case_changes_length(step, text):
    """Offsets into a case-folded copy are used on the original."""
    fail_if(len(text.casefold()) != len(text))
    return step(text)


@planted("plain", encoding("a\r"))
def final_carriage_return(step, text):
    """The look for a newline after a carriage return reads past the end."""
    fail_if(text.endswith("\r"))
    return step(text)


@planted("plain", encoding("a'"))
def final_apostrophe(step, text):
    """The look for a contraction reads past the end."""
    fail_if(text.endswith("'"))
    return step(text)


@planted("plain", encoding("1" * 20))
def long_number(step, text):
    """A run of digits is parsed into 64 bits."""
    fail_if(re.search("[0-9]{20}", text))
    return step(text)


@planted("plain", encoding("a" * 129))
def long_word(step, text):
    """A word is merged in a buffer of 128 entries."""
    fail_if(any(len(word) > 128 for word in re.findall("[A-Za-z]+", text)))
    return step(text)


@planted("plain", encoding("a" + " " * 256))
def long_whitespace(step, text):
    """The backtracking stack of the whitespace rule has 255 entries."""
    fail_if(any(len(run) > 255 for run in re.findall(r"\s+", text)))
    return step(text)


@planted("encode", encoding("ab " * 21 + "\xe9"))
def preview_cuts_character(step, text):
    """A log line slices the first 64 bytes, which may end inside a character."""
    head = text[:65].encode()
    fail_if(len(head) > 64 and head[64] & 0xC0 == 0x80)
    return step(text)


@planted("markers", encoding(MARKER * 2))
def adjacent_markers(step, text):
    """The empty text between two markers is handed to code that needs a character."""
    parts = step(text)
    fail_if("" in parts[2:-1:2])
    return parts


@planted("markers", encoding("a<|"))
def unfinished_marker(step, text):
    """The marker matcher reads on when the text ends inside what may be a marker."""
    parts = step(text)
    start = parts[-1].rfind("<")
    tail = parts[-1][start:] if start >= 0 else ""
    fail_if(len(tail) > 1 and any(marker.startswith(tail) for marker in step.vocabulary.markers))
    return parts


@planted("encode_ordinary", encoding(f"a{MARKER}", op="encode_ordinary"))
def disallowed_marker(step, text):
    """tiktoken's check for disallowed markers is left on."""
    fail_if(step.vocabulary.marker_regex.search(text))
    return step(text)


@planted("encode", encoding(" \n"))
def only_whitespace(step, text):
    """The first word is looked up, and there is none."""
    fail_if(text.isspace())
    return step(text)


PAIRS = [
    Pair(interior_nul, separator_controls),
    Pair(astral, private_use),
    Pair(final_carriage_return, final_apostrophe, GPT2),
    Pair(long_word, long_number),
    Pair(adjacent_markers, unfinished_marker),
    Pair(case_changes_length, leading_accent, GPT2),
    Pair(only_whitespace, long_whitespace),
    Pair(preview_cuts_character, disallowed_marker),
]
