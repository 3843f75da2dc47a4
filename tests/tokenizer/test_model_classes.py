"""Models whose class in transformers does more than their vocabulary file says: Whisper and XLM-R."""

import json
import shutil

import pytest

from tokfuzz.backends.client import Host
from tokfuzz.backends.registry import resolve_backend
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.compare.one_case import compare_case
from tokfuzz.errors import LoadError
from tokfuzz.model.case import Call, make_call
from tokfuzz.model.results import unpack
from tokfuzz.tokenizer.load import load_tokenizer
from tokfuzz.tokenizer.tokens import token_bytes

pytestmark = pytest.mark.integration


def test_whisper_decodes_timestamps_and_a_previous_prompt_as_its_file_does(whisper):
    ids = {marker.text: marker.id for marker in whisper.markers}
    with Bench(make_lineup(whisper, ["transformers"])) as bench:
        (spelled,) = bench.references["tokenizers"].run([Call("encode_ordinary", "<|1.00|>")])
        payloads = [[ids["<|1.00|>"]], [ids["<|0.02|>"], 300, ids["<|0.00|>"]], [ids["<|startofprev|>"], 300]]
        calls = [
            make_call("decode", payload, skip_special_tokens=skip)
            for payload in (*payloads, unpack(spelled))
            for skip in (False, True)
        ]
        verdicts = compare_case(bench, tuple(calls)).verdicts["transformers"]
    assert {verdict.result for verdict in verdicts} == {"agreed"}
    assert verdicts[0].actual == "<|1.00|>"


def test_xlm_r_without_its_json_has_the_models_ids(xlmr, xlmr_model):
    assert (xlmr_model.size, xlmr_model.markers) == (xlmr.size, xlmr.markers)
    assert token_bytes(xlmr_model) == token_bytes(xlmr)
    case = (Call("encode", "Hello world"), Call("encode", "a\U0010fffd"), Call("decode", [35378, 8999]))
    with Bench(make_lineup(xlmr_model, ["transformers"])) as bench:
        verdicts = compare_case(bench, case).verdicts["transformers"]
    assert {verdict.result for verdict in verdicts} == {"agreed"}
    assert [unpack(verdict.expected) for verdict in verdicts[:2]] == [[35378, 8999], [10, 3]]


def test_another_class_that_renumbers_is_refused_with_the_reason(xlmr, tmp_path):
    shutil.copy(xlmr.folder / "sentencepiece.bpe.model", tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "mbart"}))
    host = Host(resolve_backend("transformers"), load_tokenizer(str(tmp_path)))
    with pytest.raises(LoadError, match="numbers the pieces otherwise"), host:
        host.ready()
