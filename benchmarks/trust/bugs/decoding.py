"""Planted bugs in decode. Each shows on ids that spell valid UTF-8, where no policy excuses it."""

import re
from itertools import groupby

from ..planting import Pair, planted
from ..vocabularies import GPT2
from ..witnesses import MARKER, decoding


@planted("decode", decoding("a , b"))
def space_before_punctuation(step, ids, skip):
    """transformers' clean_up_tokenization_spaces is left on."""
    return re.sub(" ([.,!?])", r"\1", step(ids, skip))


@planted("decode", decoding(" a"))
def leading_space(step, ids, skip):
    """SentencePiece's dummy prefix is removed from a model that has none."""
    return step(ids, skip).removeprefix(" ")


@planted("decode", decoding("a\n"))
def trailing_whitespace(step, ids, skip):
    """The result is trimmed for display."""
    return step(ids, skip).rstrip(" \t\n")


@planted("decode", decoding("a\r\nb"))
def line_ends(step, ids, skip):
    """The bytes are read back through a stream in text mode."""
    return step(ids, skip).replace("\r\n", "\n")


@planted("decode", decoding("\ufeffa"))
def byte_order_mark(step, ids, skip):
    """JavaScript's TextDecoder removes a leading byte order mark by default."""
    return step(ids, skip).removeprefix("\ufeff")


@planted("decode", decoding("a\0b"))
def ends_at_nul(step, ids, skip):
    """The result is returned as a C string."""
    return step(ids, skip).partition("\0")[0]


@planted("decode", decoding(f"a{MARKER}b"))
def ends_at_special(step, ids, skip):
    """The generation loop's test for a stop token is part of decode."""
    stops = (place + 1 for place, token in enumerate(ids) if token in step.vocabulary.special_ids)
    return step(ids[: next(stops, len(ids))], skip)


@planted("decode", decoding("1," * 70))
def output_capped(step, ids, skip):
    """The ids are copied into an array of 128."""
    return step(ids[:128], skip)


@planted("decode", decoding("1," * 7 + "1", "\u0f5c"))
def blocks(step, ids, skip):
    """Ids are converted 16 at a time, which can cut a character."""
    return "".join(step(ids[start : start + 16], skip) for start in range(0, len(ids), 16))


@planted("decode", decoding("\U0001f600"))
def astral_replaced(step, ids, skip):
    """The UTF-8 validator knows only sequences of up to three bytes."""
    return re.sub("[\U00010000-\U0010ffff]", "\ufffd", step(ids, skip))


@planted("decode", decoding("a<think>b", skip_special_tokens=True))
def skips_all_added(step, ids, skip):
    """skip_special_tokens skips every added token, whatever its flag."""
    return step([token for token in ids if not (skip and token in step.vocabulary.marker_texts)], skip)


@planted("decode", decoding(f"{MARKER}a"))
def skips_leading_special(step, ids, skip):
    """A special token at the start is taken for a BOS that encode added."""
    return step(ids[1:] if ids and ids[0] in step.vocabulary.special_ids else ids, skip)


@planted("decode", decoding("a", "x", "x", "x"))
def repeats_collapsed(step, ids, skip):
    """A speech model's grouping of repeated ids is left on."""
    return step([token for token, _ in groupby(ids)], skip)


@planted("decode", decoding("a", "!"))
def zero_is_padding(step, ids, skip):
    """With no pad token configured, id 0 is taken for padding."""
    return step([token for token in ids if token], skip)


@planted("decode", decoding(f"a{MARKER}"))
def space_before_marker(step, ids, skip):
    """transformers' spaces_between_special_tokens is left on."""
    return re.sub(rf"(?<=\S){step.vocabulary.marker_regex.pattern}", r" \1", step(ids, skip))


@planted("decode", decoding("a\tb"))
def tab_expanded(step, ids, skip):
    """A code model's rule for restoring indentation is applied."""
    return step(ids, skip).replace("\t", "    ")


PAIRS = [
    Pair(leading_space, space_before_punctuation),
    Pair(trailing_whitespace, line_ends),
    Pair(ends_at_nul, ends_at_special),
    Pair(astral_replaced, blocks),
    Pair(skips_all_added, skips_leading_special),
    Pair(repeats_collapsed, zero_is_padding, GPT2),
    Pair(space_before_marker, tab_expanded),
    Pair(output_capped, byte_order_mark),
]
