import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokfuzz.model.case import Call
from tokfuzz.model.text import to_parts
from tokfuzz.triage.shrink import Shrinker
from tokfuzz.triage.shrink_passes import delete, lower, shrink_text


def shrunk(case, test):
    shrinker = Shrinker(case, test, float("inf"), [], 7)
    assert shrinker.run()
    return shrinker.best


@given(st.sets(st.integers(0, 40), max_size=4))
def test_deletion_keeps_only_what_is_needed(needed):
    assert delete(list(range(41)), needed.issubset) == sorted(needed)


@given(st.integers(0, 2_000_000))
def test_a_threshold_is_found_exactly(threshold):
    assert lower(2_100_000, lambda n: n >= threshold) == threshold


@pytest.mark.parametrize("start", [777, 1023, 50_001])
def test_a_threshold_with_gaps_is_found(start):
    assert lower(start, lambda n: n >= 300 and n % 4 != 0) == 301


def test_characters_move_to_the_simplest_of_their_class():
    assert shrink_text("xyz Ωλ٣ !", lambda text: bool(re.search(r"[^\W\d]\d", text))) == "a1"


def test_long_prose_becomes_filler_around_the_motif():
    text = " ".join(map(str, range(900))) + "\r" + "tail"
    assert shrink_text(text, lambda t: t.find("\r") >= 1000) == "a" * 1000 + "\r"


@pytest.mark.parametrize(
    "is_cut",
    [
        lambda text: any(
            text.encode()[at - 1 : at + 1] == b"\r\n" for at in range(5001, len(text) * 2, 5001)
        ),
        lambda text: any(text[at - 1 : at + 1] == "\r\n" for at in range(5001, len(text), 5001)),
        lambda text: "\r\n" in text[5000:],
    ],
)
def test_a_wrong_cut_shrinks_to_its_first_edge_in_few_tests(is_cut):
    text, tested = "é.b\r\n1" * 9000, []
    while not is_cut(text):
        text = "x" + text
    end = next(n for n in range(5002, len(text)) if text[n - 1] == "\n" and is_cut(text[:n]))

    def test(case):
        tested.append(len(case[0].text))
        return is_cut(case[0].text)

    shrinker = Shrinker((Call("encode", text),), test, float("inf"), [], 7)
    assert shrinker.run(differs_at=range(end - 2, end))
    assert shrinker.best[0].text == "a " * 2500 + "\r\n"
    assert sum(tested) < 50 * end


def test_a_shared_prefix_shrinks_as_one_thing():
    def stale(case):
        texts = [call.payload for call in case[-2:]]
        return len(set(texts)) == 2 and texts[0][:700] == texts[1][:700] and min(map(len, texts)) > 700

    prefix = " ".join(map(str, range(600)))
    case = shrunk(tuple(Call("encode", text) for text in ("noise", prefix + "one", prefix + "two")), stale)
    assert [call.payload[:700] for call in case] == ["a" * 700] * 2
    assert [len(call.payload) for call in case] == [701, 701]


def test_a_conversation_shrinks_by_message_field_and_text():
    messages = [
        {"role": "system", "content": "Be brief"},
        {
            "role": "assistant",
            "name": "x.y",
            "content": [{"type": "text", "text": "Hello"}],
            "reasoning": "hm",
        },
    ]
    case = (Call("chat", messages, {"tools": [{"type": "function"}], "add_generation_prompt": False}),)
    best = shrunk(case, lambda c: any("." in message.get("name", "") for message in c[0].payload))
    assert best == (Call("chat", [{"role": "user", "name": ".", "content": ""}]),)


def test_ids_shrink_to_the_one_that_matters():
    assert shrunk((Call("decode", [5, 900, 12]),), lambda c: 900 in c[0].payload) == (Call("decode", [900]),)


def test_text_that_is_cut_inside_a_character_becomes_a_run_at_once():
    tried = []

    def is_cut_inside(text):
        tried.append(text)
        data = text.encode()
        return len(data) > 30_000 and 0x80 <= data[len(data) // 2] < 0xC0

    text = "".join(f"{n}。" for n in range(6000))
    text = next(filter(is_cut_inside, (text + "x" * more for more in range(16))))
    assert len(to_parts(shrink_text(text, is_cut_inside))) <= 2
    assert any(set(candidate) == {"。"} for candidate in tried[:40])


@pytest.mark.parametrize(
    ("text", "is_fatal", "minimal", "most_deaths"),
    [
        ("Some ordinary words, " * 50 + "\x0b and more", lambda text: "\x0b" in text, "\x0b", 1),
        ("Some words, and \t\x0b and more", lambda text: "\t\x0b" in text, "\t\x0b", 1),
        ("a" * 100_000, lambda text: "a" * 23_456 in text, "a" * 23_456, 4),
    ],
    ids=["character", "pair", "length"],
)
def test_shrinking_spends_few_restarts(text, is_fatal, minimal, most_deaths):
    deaths = []

    def test(case):
        deaths.append(is_fatal(case[0].text))
        return deaths[-1]

    shrinker = Shrinker((Call("encode", text),), test, float("inf"), [], 7)
    assert shrinker.run(hits_are_costly=True)
    assert shrinker.best == (Call("encode", minimal),)
    assert sum(deaths) <= most_deaths


def test_a_huge_run_is_shortened_before_other_units_are_tried():
    tried = []

    def test(text):
        tried.append(text)
        return text.count("9") > 5000

    assert shrink_text("9" * (1 << 20), test) == "9" * 5001
    assert max(len(text) for text in tried if "9" not in text) < 1 << 17


def test_unusual_characters_give_way_to_somewhat_longer_filler():
    rare = "\u1400\u0f3a\U00010379\u0317\u0816\U00010000\u0f3b\u0315\u1401\u0f40"
    assert shrink_text(rare, lambda text: text == rare or text.count("a1") >= 16) == "a1" * 16
