from tokfuzz.engines.engine import Context
from tokfuzz.engines.sweeps.rivals import TURNS, Rivals
from tokfuzz.engines.sweeps.tables import table_spaces
from tokfuzz_strategies.dice import Dice
from tokfuzz_strategies.vocabulary import Vocabulary

MARKERS = [f"<|{number}|>" for number in range(300)]
VOCABULARY = Vocabulary(markers=MARKERS, tokens=["a", "b", "c", "ab", "bc"], size=1000)


def payloads(name, max_size=Context.max_size):
    space = table_spaces(Context(VOCABULARY, frozenset({"encode", "decode"}), 0, (), max_size))[name]
    return [call.payload for tier in space.tiers for item in tier for (call,) in space.cases(item)]


def test_every_id_is_decoded_in_both_ways():
    assert sorted(id_ for ids in payloads("id_blocks") for id_ in ids) == sorted([*range(1000)] * 2)


def test_every_marker_stands_between_spaces_and_inside_a_word():
    text = "".join(payloads("marker_blocks"))
    assert all(f" {marker} " in text and f"a{marker}a" in text for marker in MARKERS)
    assert max(len(text.encode()) for text in payloads("marker_blocks", 500)) <= 500


def test_only_characters_that_a_normalizer_changes_are_packed():
    chars = set("".join(payloads("normalized_characters")))
    assert set("Aé㍿𝐀가") <= chars and not set("a中😀") & chars


def test_a_token_meets_the_rival_for_its_half():
    assert "abc" in "".join(payloads("merge_rivals")).split()


def test_a_token_meets_the_rivals_that_are_nearest_in_rank_on_both_sides():
    tokens = [*"abcdefwxyz", "bc", "wa", "bd", "xa", "ab", "be", "ya", "bf", "za"]
    rivals = Rivals(tokens)
    texts = {rivals.overlap(tokens.index("ab"), turn, Dice(0)) for turn in range(TURNS)}
    assert texts == {"abd", "abe", "xab", "yab"}


def test_a_rival_is_passed_over_if_both_orders_of_merging_end_in_one_token():
    tokens = [*"abcd", "ab", "bc", "bd", "abc"]
    assert Rivals(tokens).overlap(tokens.index("ab"), 1, Dice(0)) == "abd"
