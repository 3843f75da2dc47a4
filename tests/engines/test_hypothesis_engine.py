import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from recording_probe import RecordingProbe, recorded
from tokfuzz.engines.batches import MAX_BATCH_COST, cost
from tokfuzz.engines.engine import Context
from tokfuzz.engines.hypothesis.engine import HypothesisEngine
from tokfuzz.engines.seeds import load_seeds
from tokfuzz.model.case import Call, texts_of
from tokfuzz.model.case_json import case_from_json, case_to_json
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.tokenizer.describe import describe
from tokfuzz_strategies.vocabulary import Vocabulary

EVERYTHING = frozenset({*OPERATIONS, "add_special_tokens"})
CORPUS = [*load_seeds(), (Call("decode", [1, 2]),), (Call("encode", "\udc00a\ud800"), Call("encode", ""))]
BARE = Context(Vocabulary(), EVERYTHING, seed=3, corpus=CORPUS, adds_tokens=True)


@pytest.mark.parametrize("family", [*HypothesisEngine(BARE).families(), "focus"])
def test_a_unit_is_valid_cases_in_bounded_batches(family, builtin):
    context = replace(BARE, vocabulary=replace(describe(builtin), focus=["ǅ"]), family="kimi_k3")
    probe = RecordingProbe()
    HypothesisEngine(context).run(family, 1, probe)
    assert probe.batches
    assert all(len(batch) == 1 or sum(map(cost, batch)) <= MAX_BATCH_COST for batch in probe.batches)
    for case in probe.cases[:: len(probe.cases) // 200 + 1]:
        assert case_from_json(json.loads(json.dumps(case_to_json(case)))) == case


def test_units_repeat_in_another_process_and_write_nothing(tmp_path):
    script = """
import hashlib, sys
from recording_probe import recorded
from tokfuzz.engines.hypothesis.engine import Context, HypothesisEngine
from tokfuzz.model.operations import OPERATIONS
from tokfuzz_strategies.vocabulary import Vocabulary
engine = HypothesisEngine(Context(Vocabulary(), frozenset(OPERATIONS), 5, []))
for family in sorted(engine.families(), reverse=sys.argv[1] == "1"):
    print(family, hashlib.sha256(ascii(recorded(engine, family, 7)).encode()).hexdigest())
"""

    def digests(turn):
        env = os.environ | {"PYTHONHASHSEED": turn, "PYTHONPATH": str(Path(__file__).parents[1])}
        output = subprocess.check_output([sys.executable, "-c", script, turn], cwd=tmp_path, env=env)
        return sorted(output.splitlines())

    assert digests("1") == digests("2") != []
    assert not list(tmp_path.iterdir())


def test_seed_and_index_change_a_unit_but_the_corpus_does_not():
    first = recorded(HypothesisEngine(BARE), "short")
    assert first == recorded(HypothesisEngine(replace(BARE, corpus=[])), "short")
    assert first[0] != recorded(HypothesisEngine(BARE), "short", 1)[0]
    assert first[0] != recorded(HypothesisEngine(replace(BARE, seed=4)), "short")[0]
    assert {(call.op, len(call.options)) for (call,) in first} == {("encode", 0)}


@pytest.mark.parametrize(
    "operations", [{"encode"}, {"chat", "decode_stream", "encode_segments", "encode_batch"}]
)
def test_operations_and_size_limit_are_kept(operations):
    engine = HypothesisEngine(replace(BARE, operations=frozenset(operations), max_size=40))
    calls = [call for family in engine.families() for case in recorded(engine, family) for call in case]
    assert {call.op for call in calls} == operations
    assert not any(call.option("add_special_tokens") for call in calls)
    assert max(len(text) for call in calls for text in texts_of(call)) == 40


def test_four_units_of_code_points_meet_every_assigned_character():
    engine = HypothesisEngine(BARE)
    seen = set("".join(call.payload for i in range(4) for (call,) in recorded(engine, "code_points", i)))
    assert all(chr(code) in seen for code in range(0x110000) if chr(code).isprintable())


def test_the_focus_family_gets_the_most_time_and_uses_the_focus():
    engine = HypothesisEngine(replace(BARE, vocabulary=Vocabulary(focus=["\u2603"])))
    assert max(engine.families().keys() - engine.delays(), key=engine.families().get) == "focus"
    cases = recorded(engine, "focus")
    assert sum("\u2603" in call.payload for (call,) in cases) > len(cases) / 2


def test_an_expired_probe_gets_one_batch():
    probe = RecordingProbe()
    probe.expired = lambda: True
    HypothesisEngine(BARE).run("short", 0, probe)
    assert len(probe.batches) == 1


def test_decoding_goes_on_when_the_reference_encodes_nothing():
    cases = recorded(HypothesisEngine(BARE), "decode", encode=lambda text: [])
    assert {case[0].option("skip_special_tokens") for case in cases} == {False, True}


def test_the_late_cuts_try_each_shift_once_and_then_retire():
    engine = HypothesisEngine(replace(BARE, vocabulary=Vocabulary(), max_size=20_000))
    probe, index = RecordingProbe(encode=lambda text: [len(text)]), 0
    while not probe.is_retired:
        engine.run("late_cuts", index, probe)
        index += 1
    texts = [call.payload for (call,) in probe.cases if len(call.payload) > 5_000]
    assert len(set(texts)) == len(texts) > 2
    assert engine.delays()["late_cuts"] > 0


def test_a_huge_run_of_whitespace_does_not_end_in_other_whitespace():
    engines = [HypothesisEngine(replace(BARE, seed=seed, max_size=2_000)) for seed in range(30)]
    texts = [
        case[-1].text for engine in engines for unit in (0, 2, 4) for case in recorded(engine, "limits", unit)
    ]
    blank = [text for text in texts if text.isspace()]
    assert blank and all(len(set(text)) <= 2 and text[-2:] in text[:3] for text in blank)
