"""Places are checked by cutting real texts with a real tokenizer."""

from itertools import pairwise

import pytest
import regex

from recording_probe import RecordingProbe
from tokfuzz.backends.libraries.tiktoken.adapter import load
from tokfuzz.engines.cut_places import cut_places
from tokfuzz.tokenizer.describe import describe
from tokfuzz_strategies.parts import join
from tokfuzz_strategies.places import GLUE, MAIN, Place, repeated


@pytest.fixture(scope="module")
def subject(kimi):
    encode = load(kimi.for_host(), {}).encode
    return cut_places(describe(kimi), RecordingProbe(encode)), encode


def changes_ids(before, after, encode):
    return encode(before) + encode(after) != encode(before + after)


def test_every_place_changes_the_ids(subject):
    known, encode = subject
    assert known.marker_places
    assert all(changes_ids(GLUE + a, b + GLUE, encode) for a, b in (*known.places, *known.marker_places))


def test_every_pair_of_main_classes_within_a_token_has_a_place(subject, kimi):
    known, _ = subject
    pairs = {pair for token in describe(kimi).tokens[::7] if len(token) < 9 for pair in pairwise(token)}
    spanned = {Place(*pair).coarse_classes for pair in pairs}
    assert {pair for pair in spanned if set(pair) <= set(MAIN)} <= {p.coarse_classes for p in known.places}


def test_each_punctuation_mark_has_a_place_on_both_sides(subject):
    places = subject[0].places
    assert set(",;<>(){}") <= {place.before[-1] for place in places} & {place.after[0] for place in places}


def test_every_branch_of_the_pattern_holds_a_place(subject, kimi):
    branches = regex.split(r"\|(?![^()]*\))", kimi.pattern)
    numbered = regex.compile("|".join(f"({branch})" for branch in branches), regex.V1)
    reached = {
        match.lastindex
        for before, after in subject[0].places
        for match in numbered.finditer(GLUE + before + after + GLUE)
        if match.start() <= len(GLUE + before) <= match.end()
    }
    assert reached == set(range(1, len(branches) + 1))


def test_the_dense_motifs_keep_every_main_pair_sensitive_in_a_few_bytes_each(subject):
    known, encode = subject
    cuts = [Place(text + text[:at], text[at:] + text) for text in known.motifs[:2] for at in range(len(text))]
    wanted = {place.coarse_classes for place in known.places if set(place.coarse_classes) <= set(MAIN)}
    assert wanted <= {cut.coarse_classes for cut in cuts if changes_ids(*cut, encode)}
    assert len("".join(known.motifs[:2]).encode()) < 3.5 * len(wanted)


def test_shifts_bring_each_character_to_an_offset_in_bytes_and_in_characters():
    motif = "aé中😀 "
    texts = [join(repeated(motif, shift, 1000)) for shift in range(len(motif.encode()))]
    assert {len(text.encode()) for text in texts} == {1000}
    assert {text[333] for text in texts} == set(motif)
    assert sorted(text.encode()[777] for text in texts) == sorted(motif.encode())
