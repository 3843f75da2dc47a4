import re
import sys
from pathlib import Path
from types import ModuleType

import pytest
from hypothesis import strategies as st

import tokfuzz
from recording_probe import RecordingProbe, recorded
from tokfuzz.engines.engine import Context
from tokfuzz.engines.hypothesis.engine import HypothesisEngine
from tokfuzz.engines.hypothesis.explore import explore
from tokfuzz.engines.hypothesis.generator import CaseGenerator
from tokfuzz.model.case import Call
from tokfuzz_strategies.vocabulary import Vocabulary

CONTEXT = Context(Vocabulary(), frozenset({"encode", "encode_batch", "decode", "decode_stream"}), 1, [])


def explored(values, index=0, behaviours=lambda number: []):
    """The numbers that one search tries."""
    probe, tried = RecordingProbe(), []
    probe.observe = lambda case: behaviours(tried[-1])

    def cases_of(number):
        tried.append(number)
        return [(Call("encode", "a"),)]

    explore(CaseGenerator(CONTEXT, "test", index, probe), values, cases_of)
    return tried


def test_a_search_climbs_toward_more_behaviours():
    def mean(behaviours):
        late = [n for index in range(6) for n in explored(st.integers(0, 9999), index, behaviours)[-8:]]
        return sum(late) / len(late)

    assert mean(range) > 1.5 * mean(lambda number: range(9999 - number))


def test_constants_of_loaded_modules_change_nothing(tmp_path, monkeypatch):
    numbers = st.lists(st.integers(0, 10**9), min_size=20)
    before = explored(numbers)
    module = ModuleType("with_constants")
    module.__file__ = str(tmp_path / "with_constants.py")
    Path(module.__file__).write_text(f"NUMBERS = {list(range(70_001, 79_001))}")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    assert explored(numbers) == before


def test_only_one_module_uses_the_internals_of_hypothesis():
    root = Path(tokfuzz.__file__).parent
    private = re.compile(r"(from|import) hypothesis\S*\.(internal|_|control)")
    assert [path.name for path in root.rglob("*.py") if private.search(path.read_text())] == ["explore.py"]


@pytest.mark.parametrize("family", ["mixtures", "sessions"])
def test_a_search_ends_at_once_if_the_probe_expires_or_fails(family):
    probe = RecordingProbe()
    probe.expired = lambda: True
    HypothesisEngine(CONTEXT).run(family, 0, probe)
    assert len(probe.batches) <= 2

    def fail(cases):
        probe.batches.append(cases)
        raise OSError("the host is gone")

    probe.batches, probe.compare = [], fail
    with pytest.raises(OSError, match=r"^the host is gone$"):
        HypothesisEngine(CONTEXT).run(family, 0, probe)
    assert len(probe.batches) == 1


def test_sessions_mix_operations_fill_caches_and_come_back_to_their_first_text():
    cases = [case for index in range(2) for case in recorded(HypothesisEngine(CONTEXT), "sessions", index)]
    assert {call.op for case in cases for call in case} == CONTEXT.operations
    assert all(case[0] == case[-1] for case in cases)
    assert max(map(len, cases)) > 128
