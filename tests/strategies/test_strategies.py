import json
import re
import subprocess
import sys
import unicodedata

import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

from tokfuzz.model.case_json import case_from_json
from tokfuzz_strategies import boundaries, controls, markers, mixes, realistic, runs, tokens, unicode, words
from tokfuzz_strategies.characters import groups, is_recent
from tokfuzz_strategies.conversations import conversations
from tokfuzz_strategies.dice import Dice
from tokfuzz_strategies.ids import id_lists
from tokfuzz_strategies.parts import clip, join
from tokfuzz_strategies.prefixes import shared_prefixes, twin_texts
from tokfuzz_strategies.segments import segment_lists
from tokfuzz_strategies.sizes import size
from tokfuzz_strategies.vocabulary import Vocabulary
from tokfuzz_strategies.whitespace import whitespace_runs

OWN = Vocabulary(markers=["<<go>>"], tokens=["zebra"], missing_bytes=b"\xf1", size=900, special_ids=[777])
SIZED = [
    whitespace_runs,
    runs.runs,
    runs.unbroken_texts,
    boundaries.boundary_texts,
    realistic.realistic_texts,
]
SHORT = [
    mixes.short_texts,
    controls.control_texts,
    markers.marker_texts,
    tokens.token_texts,
    unicode.unicode_texts,
    words.word_texts,
]
SURROGATE = re.compile("[\ud800-\udfff]")
SEARCH = settings(max_examples=2000, phases=[Phase.generate])


@pytest.mark.parametrize("texts", SHORT + SIZED)
@given(data=st.data(), vocabulary=st.sampled_from([None, OWN]))
def test_texts_hold_no_surrogate(texts, data, vocabulary):
    assert not SURROGATE.search(data.draw(texts(vocabulary)))


@pytest.mark.parametrize("texts", SIZED)
@given(data=st.data(), limit=st.integers(1, 300))
def test_texts_keep_to_their_limit(texts, data, limit):
    assert len(data.draw(texts(max_size=limit))) <= limit


@given(unicode.surrogate_texts())
def test_lone_surrogates_survive_json(text):
    assert SURROGATE.search(text)
    assert json.loads(json.dumps(text)) == text


@pytest.mark.parametrize(
    ("strategy", "wanted"),
    [
        (whitespace_runs(max_size=2_000_000).map(len), lambda length: length > 1_000_000),
        (markers.marker_texts(OWN), lambda text: "<<go>><<go>>" in text),
        (tokens.token_texts(OWN), lambda text: "zebrazebra" in text),
        (controls.control_texts(OWN), lambda text: b"\xf1" in text.encode()),
        (unicode.unicode_texts(), lambda text: any(is_recent(c) and unicodedata.combining(c) for c in text)),
        (shared_prefixes(), lambda texts: len(texts[0]) > 1000 and texts[1][:900] == texts[0][:900]),
        (twin_texts(), lambda texts: texts[0] != texts[1] and len(texts[0]) == len(texts[1])),
        (id_lists(OWN), lambda ids: 777 in ids),
        (id_lists(OWN), lambda ids: max(ids) >= 900),
        (segment_lists(OWN), lambda parts: {"text": "<<go>>", "allow_special": False} in parts),
        (conversations(OWN), lambda request: "<<go>>" in str(request["messages"][0])),
        (conversations(family="kimi_k3"), lambda request: "'image'" in str(request)),
    ],
)
def test_strategies_reach_their_kind(strategy, wanted):
    assert wanted(find(strategy, wanted, settings=SEARCH))


def test_hypothesis_shrinks_a_run():
    text = find(whitespace_runs(), lambda text: len(text) >= 100, settings=settings(max_examples=500))
    assert set(text) == {" "}
    assert len(text) <= 128


@given(conversations(OWN))
def test_conversations_are_valid_cases_without_images(request):
    (call,) = case_from_json({"calls": [{"op": "chat", **request}]})
    assert "'type': 'image'" not in str(call)
    assert not (call.option("continue_final_message") and call.option("add_generation_prompt"))


@given(st.lists(st.tuples(st.text("ab", max_size=3), st.integers(0, 5))), st.integers(0, 20))
def test_clipping_parts_clips_their_text(parts, limit):
    assert join(clip(parts, limit)) == join(parts)[:limit]


def test_sizes_meet_both_sides_of_every_power_of_two():
    dice = Dice(0)
    sizes = {size(dice, 1, 2**21) for _ in range(20_000)}
    assert {2**power + nudge for power in range(1, 21) for nudge in (-1, 0, 1)} <= sizes


def test_recent_means_after_unicode_9():
    assert not any(map(is_recent, "a\U0001f917\ue000\uffff"))
    assert all(map(is_recent, "\u20bf\U0001e900\U0001f929\u0378\U00050000"))


def test_groups_hold_what_they_are_named_for():
    assert {unicodedata.category(char) for char in groups()["Lt"]} == {"Lt"}
    assert all(is_recent(char) and unicodedata.combining(char) for char in groups()["recent combining"])
    assert "〇" in groups()["han, not a letter"]


def test_strategies_do_not_import_the_fuzzer():
    script = """
import importlib, pkgutil, sys, tokfuzz_strategies
for module in pkgutil.iter_modules(tokfuzz_strategies.__path__):
    importlib.import_module("tokfuzz_strategies." + module.name)
sys.exit("tokfuzz" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
