"""Tells at which stage a backend cuts text wrongly: when it splits the text into pieces such as words, or when it
merges the bytes of one piece into tokens."""

import re
from itertools import accumulate

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Call
from tokfuzz.model.characters import coarse_class
from tokfuzz.model.difference import difference
from tokfuzz.model.text import byte_length
from tokfuzz.model.verdict import Verdict
from tokfuzz.triage.symptom import id_lists, main_text, symptom

_CODES = {"letter": "a", "mark": "a", "digit": "0", "space": " ", "LF": "n", "CR": "n", "whitespace": "w"}
_ONE_PIECE = re.compile(r" ?a+|0+|[ nw]+| ?\.+n*")
"""Matches text that no common split pattern cuts, once each character is replaced by its code from `_CODES`."""


def is_within_a_piece(call: Call, verdict: Verdict, tokens: TokenTable) -> bool:
    """Whether the ids spell the same text, and differ only where no split pattern would cut. That blames merging."""
    how, lists = symptom(call, verdict, tokens), id_lists(call, verdict)
    if lists is None or how not in ("resplit", "reordered"):
        return False
    start, removed, added = difference(*lists)
    before, region, whole = (len(tokens.join(ids)) for ids in (lists[0][:start], removed, lists[0]))
    text = tokens.join(lists[0]).decode(errors="replace")
    # If the minimal text needs a character that the normalizer drops, that character can only affect splitting.
    if whole != byte_length(text) or len(text) < len(main_text(call)):
        return how == "reordered"
    codes = "".join(_CODES.get(coarse_class(char), ".") * byte_length(char) for char in text)
    piece = codes[before : before + region]
    # Where a run of whitespace is cut depends on what follows it.
    if how == "resplit" and not piece.strip(" nw") and piece != codes[before:]:
        return False
    theirs, ours = (set(accumulate(len(tokens.bytes_of(t)) for t in ids)) for ids in (added, removed))
    # A space that is cut off a word is a matter of merging too.
    at_change = [i for i in theirs - ours if piece[i - 1 : i + 1] not in (piece[i : i + 1] * 2, " a", " .")]
    return how == "reordered" or (_ONE_PIECE.fullmatch(piece) is not None and not at_change)
