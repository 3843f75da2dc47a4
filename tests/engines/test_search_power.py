"""Planted bugs of the kinds that optimized tokenizers have, each around tiktoken on Kimi's vocabulary.

A bug counts as found only when the ids differ, so the input must both reach it and show it.
"""

import re
import unicodedata

import pytest

from recording_probe import recorded
from tokfuzz.backends.libraries.tiktoken.adapter import load
from tokfuzz.engines.engine import Context
from tokfuzz.engines.hypothesis.engine import HypothesisEngine
from tokfuzz.model.text import has_surrogate
from tokfuzz.tokenizer.describe import describe

MAX_UNITS = 40
"""A campaign of one minute gives a family about this many."""
PLANTED = {}


def planted(family):
    """The function takes a case's texts, and gives the last one in the pieces that the bug would encode."""

    def register(bug):
        PLANTED[bug.__name__] = family, bug
        return bug

    return register


def cut(text, at):
    return [text[:at], text[at:]]


def cut_at(pattern, text):
    match = re.search(pattern, text)
    return cut(text, match.end()) if match else [text]


@planted("words")
def contraction_of_mixed_case(texts):
    return cut_at("[a-z]'(?=Ll|lL)", texts[-1])


@planted("words")
def foreign_digits_counted_in_bytes(texts):
    return cut_at(r"(?<!\d)(?![0-9])\d[0-9](?=[0-9])", texts[-1])


@planted("whitespace")
def run_ends_at_a_rare_space(texts):
    return cut_at("\u205f (?= )", texts[-1])


@planted("controls")
def text_ends_at_nul_after_a_return(texts):
    return [texts[-1].split("\r\0")[0]]


@planted("classes")
def state_lost_in_a_sequence_of_classes(texts):
    return cut_at(r"[0-9]\t\r(?=\n)", texts[-1])


@planted("markers")
def marker_missed_after_its_own_prefix(texts):
    return cut_at(r"<\|?<(?=\|\w+\|>)", texts[-1])


@planted("markers")
def last_reserved_marker_missing(texts):
    return cut_at(r"<(?=\|reserved_token_163837\|>)", texts[-1])


@planted("unicode")
def titlecase_is_no_letter(texts):
    text = texts[-1]
    places = [i for i, char in enumerate(text) if unicodedata.category(char) == "Lt"]
    return cut(text, places[0] + 2) if places and text.startswith("'s", places[0] + 1) else [text]


@planted("code_points")
def one_wrong_table_entry(texts):
    return [texts[-1].replace("\U00011a3f", "\ufffd")]


@planted("runs")
def counter_wraps_at_one_length(texts):
    return cut_at("(?<!\n)\n{3}(?=\n{252}(?!\n))", texts[-1])


@planted("pieces")
def stack_buffer_one_byte_short(texts):
    return cut_at(r"^[a-z]{63}(?=[a-z](?![a-z]))", texts[-1])


@planted("alignment")
def character_across_two_vectors(texts):
    data = texts[-1].encode()
    return [texts[-1][:31]] if data[:31].isascii() and data[31:32] >= b"\xf0" else [texts[-1]]


@planted("cuts")
def block_ends_inside_a_line_end(texts):
    return cut(texts[-1], 8192) if texts[-1][8191:8193] == "\r\n" else [texts[-1]]


@planted("cuts")
def block_ends_inside_a_marker(texts):
    data = texts[-1].encode()
    inside = any(m.start() < 4096 < m.end() for m in re.finditer(rb"<\|\w+\|>|\[[A-Z]+\]", data[:4200]))
    return [data[:4096].decode(), data[4096:].decode()] if inside else [texts[-1]]


@planted("mixed_cuts")
def threads_divide_after_any_line_end(texts):
    text = texts[-1]
    return cut(text, text.find("\n", len(text) // 2) + 1) if len(text) > 100_000 else [text]


@planted("cuts")
def odd_chunk_ends_between_a_space_and_a_digit(texts):
    text = texts[-1]
    return next(
        (cut(text, at) for at in range(5003, len(text), 5003) if re.match(r" \d", text[at - 1 : at + 1])),
        [text],
    )


@planted("resumed_prefixes")
def prefix_cache_keeps_a_split_that_looked_ahead(texts):
    old, new = texts[0], texts[-1]
    return (
        cut(new, len(new) - 1)
        if len(new) > 3001 and old != new and old.startswith(new) and new[-1] == " "
        else [new]
    )


@planted("long_runs")
def piece_length_held_in_16_bits(texts):
    return cut(texts[-1], 65_535) if re.match(r".{0,3}?[^\W\d]{65536}", texts[-1]) else [texts[-1]]


@planted("twins")
def cache_keyed_by_length_and_ends(texts):
    old, new = texts[0], texts[-1]
    return [old if len(old) == len(new) > 200 and (old[:64], old[-64:]) == (new[:64], new[-64:]) else new]


@planted("twins")
def cache_key_padded_with_zeros(texts):
    return [texts[0] if len(texts[-1]) < 16 and texts[0] + "\0" == texts[-1] else texts[-1]]


@planted("resumed_prefixes")
def prefix_cache_resumes_inside_a_number(texts):
    old, new = texts[0], texts[-1]
    return cut(new, len(old)) if len(old) > 2000 and old[-1].isdigit() and new.startswith(old) else [new]


def shows(bug, case, encode):
    texts = [call.payload for call in case]
    if any(map(has_surrogate, texts)):
        return False
    for count in range(1, len(texts) + 1):
        text, pieces = texts[count - 1], bug(texts[:count])
        if pieces != [text] and [id_ for piece in pieces for id_ in encode(piece)] != encode(text):
            return True
    return False


@pytest.fixture(scope="module")
def subject(kimi):
    engine = HypothesisEngine(Context(describe(kimi), frozenset({"encode"}), seed=1, corpus=[]))
    return engine, load(kimi.for_host(), {}).encode


@pytest.mark.parametrize("name", PLANTED)
def test_planted_bug_is_shown_by_its_family(name, subject):
    (family, bug), (engine, encode) = PLANTED[name], subject
    cases = (case for index in range(MAX_UNITS) for case in recorded(engine, family, index, encode=encode))
    assert any(shows(bug, case, encode) for case in cases)
