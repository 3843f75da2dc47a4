"""Planted slips in decoding. Each takes a source and returns a library."""

import re
from itertools import groupby

from .libraries import Library, library_of


def output_rewritten(source: dict, old: str, new: str) -> Library:
    """A clean-up that the tokenizer does not ask for. `old` is a regex."""
    library, wrong = library_of(source), re.compile(old)
    decode = library.decode
    library.decode = lambda ids, skip=False: wrong.sub(new, decode(ids, skip))
    return library


def ids_rewritten(source: dict, rewrite) -> Library:
    library = library_of(source)
    decode = library.decode
    library.decode = lambda ids, skip=False: decode(rewrite(ids), skip)
    return library


def wrong_entries(source: dict, first: int, size: int) -> Library:
    """Some entries of the table of tokens are off by one."""
    return ids_rewritten(source, lambda ids: [each - (first <= each < first + size) for each in ids])


def repeats_collapsed(source: dict, most: int) -> Library:
    return ids_rewritten(source, lambda ids: [each for _, run in groupby(ids) for each in list(run)[:most]])


def skips_only_some(source: dict, most: int) -> Library:
    """`skip_special_tokens` gives up after so many."""
    library = library_of(source)
    decode, special = library.decode, {token["id"] for token in source["added_tokens"] if token["special"]}

    def wrong(ids, skip=False):
        places = [place for place, each in enumerate(ids) if each in special] if skip else ()
        if len(places) <= most:
            return decode(ids, skip)
        return decode([each for each in ids[: places[most]] if each not in special] + ids[places[most] :])

    library.decode = wrong
    return library
