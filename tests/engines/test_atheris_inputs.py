"""The parts of the atheris engine that need no child: inputs, mutations and the budget of sizes."""

import subprocess
import sys
from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokfuzz.engines.atheris.dictionary import Dictionary, sample_of
from tokfuzz.engines.atheris.inputs import COUNTING_LETTER, MAX_INPUT, SHARES, Codec, Draft, size_of, write
from tokfuzz.engines.atheris.mutator import Mutator
from tokfuzz.engines.atheris.sizes import Sizes
from tokfuzz.model.case import Call, case_size, make_call, texts_of
from tokfuzz.model.case_json import case_from_json, case_to_json
from tokfuzz_strategies.vocabulary import Vocabulary

CODEC = Codec([*SHARES, "add_special_tokens"], 200_000, 100_000)
PIECES = st.sampled_from(
    [b"\xff", b"\xfe", b"\xfd", b"\xfc", b"\xfd99999999999", b"\xed\xa0\x80", b"\xed\xb0\x80"]
)
INPUTS = st.lists(st.binary(max_size=5) | PIECES, max_size=20).map(b"".join)


@given(INPUTS)
def test_any_bytes_spell_a_valid_case(data):
    case = CODEC.decode(data)
    assert case_from_json(case_to_json(case)) == case
    assert all(sum(map(len, texts_of(call))) <= CODEC.max_size for call in case)


@given(INPUTS)
def test_only_the_operations_on_offer_are_spelled(data):
    case = Codec(["encode", "encode_threads"], 256, 1000).decode(data)
    assert {(call.op, bool(call.options)) for call in case} == {("encode", False)}


@pytest.mark.parametrize(
    "case",
    [
        (Call("encode", ""),),
        (make_call("encode", "é\ud800\r" + "ab" * 9000, add_special_tokens=True),),
        (Call("encode", "x" * 3000 + "a"), Call("encode_ordinary", "x" * 3000)),
        (make_call("decode", [0, 0xD800, 0xDC00, 163_585, *[7] * 300], skip_special_tokens=True),),
        (Call("encode_batch", ["a", "", " " * 40]),),
        (
            Call(
                "encode_segments",
                [{"text": "a", "allow_special": False}, {"text": "b", "allow_special": True}],
            ),
        ),
        (Call("chat", [{"role": "system", "content": "a"}, {"role": "user", "content": "b"}]),),
    ],
)
def test_a_corpus_case_survives_as_an_input(case):
    assert CODEC.decode(CODEC.encode(case)) == case


def test_text_too_long_for_an_input_keeps_its_beginning():
    text = Random(0).randbytes(200_000).hex()
    data = CODEC.encode((Call("encode", text),))
    assert len(data) == MAX_INPUT
    assert text.startswith(CODEC.decode(data)[0].payload)


@pytest.fixture(scope="module")
def walk():
    """Mutations of mutations, with no feedback and none of libFuzzer's own."""
    random = Random(0)
    vocabulary = Vocabulary(markers=["<|m|>"], tokens=["tok"], focus=["zzq"], size=1000, special_ids=[999])
    dictionary = Dictionary(sample_of(vocabulary, 0), [], random)
    sizes = Sizes(CODEC.max_size, 64, random)
    mutator = Mutator(CODEC, dictionary, sizes, random, lambda data, _: data, traced=False)
    inputs = [b""]
    for _ in range(5000):
        parent = random.choice(inputs[-50:])
        crosses = random.random() < 0.1
        inputs.append(mutator.cross(parent, random.choice(inputs)) if crosses else mutator.mutate(parent))
    return [CODEC.decode(data) for data in inputs]


def test_mutations_reach_every_operation_and_the_dictionary(walk):
    assert {call.op for case in walk for call in case} == set(SHARES)
    texts = [text for case in walk for call in case for text in texts_of(call)]
    assert all(any(word in text for text in texts) for word in ("<|m|>", "tok", "zzq"))
    assert any(999 in call.payload for case in walk for call in case if call.op == "decode")


def test_mutations_make_calls_that_share_a_long_prefix(walk):
    pairs = [(c[0].payload, c[1].payload) for c in walk if len(c) > 1 and c[0].op == c[1].op == "encode"]
    assert any(a != b and len(a) > 300 and a[:300] == b[:300] for a, b in pairs)


def test_every_scale_of_size_is_reached_and_none_takes_over(walk):
    spent = Counter()
    for case in walk:
        spent[max(case_size((call,)) for call in case).bit_length()] += case_size(case)
    assert set(spent) >= set(range(1, 17))
    assert max(spent.values()) < spent.total() / 4


@pytest.mark.parametrize(("letters", "count", "different"), [(1, 100, 26), (3, 10_000, 10_000), (40, 30, 30)])
def test_counting_letters_make_each_repeat_another_word(letters, count, different):
    (call,) = CODEC.decode(write([Draft("encode", 0, [(" é".encode() + COUNTING_LETTER * letters, count)])]))
    words = call.text.split()
    assert (len(words), len(set(words))) == (count, different)
    assert {len(word) for word in words} == {1 + letters}


def test_a_size_that_reached_new_code_may_run_again_at_once_but_not_for_ever():
    sizes = Sizes(CODEC.max_size, 8, Random(0))

    def runs_whole():
        sizes.ration(drafts := [Draft("encode", 0, [(b"a", 70_000)])])
        return size_of(drafts[0].parts) == 70_000

    assert not runs_whole()
    sizes.reward([Draft("encode", 0, [(b"b", 80_000)])])
    assert [runs_whole() for _ in range(20)] == [True] * 8 + [False] * 12


def test_importing_the_engine_imports_neither_atheris_nor_hypothesis():
    program = "import sys, tokfuzz.engines.atheris as a\n"
    program += "print(a.available(), {'atheris', 'hypothesis'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True set()\n"


def test_a_new_row_in_the_table_of_operations_can_be_spelled():
    program = """
from dataclasses import replace
from tokfuzz.model.operations import HOST_OPERATIONS, OPERATIONS
OPERATIONS["new"] = HOST_OPERATIONS["new"] = replace(OPERATIONS["decode"], name="new", defaults={"raw": False})
from tokfuzz.engines.atheris.inputs import Codec
from tokfuzz.model.case import Call
codec, case = Codec(["encode", "new"], 256, 1000), (Call("new", [1, 2], {"raw": True}),)
assert codec.decode(codec.encode(case)) == case
"""
    subprocess.run([sys.executable, "-c", program], check=True)
