"""Each claim is checked against what the units really hold."""

from dataclasses import replace

from recording_probe import recorded
from tokfuzz.engines.engine import Context
from tokfuzz.engines.sweeps.engine import SweepEngine
from tokfuzz_strategies.characters import MEMBERS
from tokfuzz_strategies.names import NAMES
from tokfuzz_strategies.vocabulary import Vocabulary

TOKENS = [f"w{number}x" for number in range(7000)]
CONTEXT = Context(Vocabulary(["<m>"], TOKENS, size=7001), frozenset({"encode", "decode"}), seed=0, corpus=[])
ENGINE = SweepEngine(CONTEXT)


def payloads(family, engine=ENGINE):
    for index in range(engine.units(family)):
        for (call,) in recorded(engine, family, index):
            yield call.payload


def test_every_scalar_value_is_swept_once():
    chars = "".join(text[1::4] for text in payloads("unicode"))
    assert len(chars.encode().decode()) == len(set(chars)) == 1_112_064
    assert ENGINE.claim("unicode") == "all 1,112,064 code points, in one context"


def test_the_first_tier_samples_every_plane_and_holds_the_assigned_characters():
    early = {
        char for index in range(10) for (call,) in recorded(ENGINE, "unicode", index) for char in call.payload
    }
    assert {ord(char) >> 16 for char in early} == set(range(17))
    assert all(chr(code) in early for code in range(0x110000) if chr(code).isprintable())


def test_every_token_and_id_is_swept():
    assert sorted(payloads("vocabulary")) == sorted(TOKENS)
    lines = [line for text in payloads("vocabulary_joins") for line in text.split()]
    assert sorted(line[: line.index("x") + 1] for line in lines) == sorted(TOKENS)
    assert sorted(payloads("ids")) == [[id_] for id_ in range(7001) for _ in range(2)]


def test_claims_count_the_strings():
    for family in ("ascii_pairs", "class_strings", "ascii_class_strings"):
        assert ENGINE.claim(family).startswith(f"all {len(set(payloads(family))):,} ")
    triples = {text[at + 1 : at + 4] for text in payloads("ascii_triples") for at in range(0, len(text), 4)}
    assert ENGINE.claim("ascii_triples").startswith(f"all {len(triples):,} ")


def test_every_name_is_swept_alone_and_as_a_piece_of_code():
    assert {*NAMES, *(f"a.{name}()" for name in NAMES)} <= set(payloads("names"))


def test_every_run_length_is_swept():
    runs = {(text[0], len(text)) for text in payloads("run_lengths")}
    assert runs == {(member, length) for member in MEMBERS for length in range(1, 2501)}


def test_each_place_comes_to_any_offset():
    def encode(text):
        return list(text.replace("<m>", "\0").replace("\r\n", "\1").encode())

    engine = SweepEngine(replace(CONTEXT, vocabulary=Vocabulary(["<m>"]), max_size=20_000))
    units = (recorded(engine, "cuts", index, encode=encode) for index in range(engine.units("cuts")))
    texts = [call.payload.encode() for cases in units for (call,) in cases]
    for offset in (1000, 4097, 8000):
        assert {b"<m", b"m>", b"\r\n"} <= {text[offset - 1 : offset + 1] for text in texts}
    assert any(text[19_990:19_992] == b"\r\n" for text in texts)


def test_units_ignore_the_seed_and_end():
    other = SweepEngine(replace(CONTEXT, seed=9))
    for family in ENGINE.families():
        assert recorded(ENGINE, family) == recorded(other, family) != []
        assert recorded(ENGINE, family, ENGINE.units(family)) == []


def test_only_what_can_be_run_is_offered():
    assert list(SweepEngine(replace(CONTEXT, operations=frozenset({"decode"}))).families()) == [
        "ids",
        "id_blocks",
    ]
    small = SweepEngine(replace(CONTEXT, max_size=100))
    assert "cuts" not in small.families()
    assert all(len(call.payload) <= 100 for family in small.families() for (call,) in recorded(small, family))


def test_each_role_stands_first_between_others_and_last_in_some_conversation():
    engine = SweepEngine(replace(CONTEXT, operations=frozenset({"chat"})))
    orders = [
        [message["role"] for message in call.messages] for (call,) in recorded(engine, "message_places")
    ]
    for role in ("system", "developer", "user", "assistant"):
        assert {i for order in orders if len(order) == 4 for i in range(4) if order[i] == role} == {
            0,
            1,
            2,
            3,
        }
