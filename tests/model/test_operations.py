"""An operation lives in one row of the table. The backend files here are planted."""

import json
import shutil
from pathlib import Path

import pytest

import tokfuzz as package
from running import tokfuzz
from tokfuzz.model.case import Call
from tokfuzz.model.case_json import call_to_json, case_from_json
from tokfuzz.model.display import outcome_line
from tokfuzz.model.operations import HOST_OPERATIONS, OPERATIONS
from tokfuzz.model.outcome import outcome_from_json, outcome_to_json
from tokfuzz.model.payloads import MESSAGES

NEW_ROW = 'Operation("encode_words", TEXT, BATCH, {"separator": " "}),'
BACKEND = """
class load:
    def __init__(self, path): pass
    def encode(self, text): return list(text.encode())
    def encode_words(self, text, separator): return [self.encode(word) for word in {words}]
"""


def test_a_row_and_a_method_are_enough_to_parse_run_compare_and_show_an_operation(tmp_path):
    copy = shutil.copytree(Path(package.__file__).parent, tmp_path / "tokfuzz")
    table = copy / "model" / "operations.py"
    table.write_text(
        table.read_text().replace("\nOPERATIONS = _by_name(", f"\nOPERATIONS = _by_name({NEW_ROW}")
    )
    for name, words in [("right", "text.split(separator)"), ("wrong", "text.split(separator, 1)")]:
        (tmp_path / f"{name}.py").write_text(BACKEND.format(words=words))
    calls = [{"op": "encode_words", "text": "a b"}, {"op": "encode_words", "text": "a,b,c", "separator": ","}]
    (tmp_path / "case.json").write_text(json.dumps({"calls": calls}))

    # `python -m` imports from the working folder first, so this runs the copy.
    arguments = ["-b", "./wrong.py", "--reference", "./right.py", "--case", "case.json"]
    done = tokfuzz("check", "builtin", *arguments, cwd=tmp_path)

    assert done.returncode == 1, done.stderr
    assert """encode_words("a,b,c", separator=',')""" in done.stdout
    for shown in ("[97, |, 98, |]", "[97, |, 98, |, 99, |]", "[97, |, 98, 44, 99, |]"):
        assert shown in done.stdout


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_a_row_refers_only_to_operations_on_the_same_payload(operation):
    for name in filter(None, (operation.baseline, operation.simpler, operation.twin)):
        assert HOST_OPERATIONS[name].payload_type is operation.payload_type
    call = Call(operation.name, operation.payload_type.trivial)
    assert case_from_json({"calls": [call_to_json(call)]}) == (call,)


@pytest.mark.parametrize(
    ("op", "data", "shown"),
    [
        ("encode", {"ids": [*range(12)]}, "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, …] (12 ids)"),
        ("encode_batch", {"batch": [[1], [], [2, 3]]}, "[1, |, |, 2, 3, |]"),
        ("encode_offsets", {"offsets": [[0, 1], [1, 3]]}, "[0-1, 1-3]"),
        ("decode", {"text": "é\n"}, '"\\xe9\\n"'),
    ],
)
def test_a_result_survives_packing_and_shows_itself(op, data, shown):
    outcome = outcome_from_json(data)
    assert (outcome_to_json(outcome, op), outcome_line(outcome, op)) == (data, shown)


def test_a_typed_accessor_refuses_another_payload():
    with pytest.raises(TypeError, match="encode_batch takes no ids"):
        _ = Call("encode_batch", ["a"]).ids


def test_shrinking_keeps_the_fields_that_a_conversation_needs():
    assert MESSAGES.deletable_keys({"role": "user", "name": "a", "content": ""}, (0,)) == ["name"]
    assert MESSAGES.deletable_keys({"name": "f", "arguments": {}}, (0, "tool_calls", 0, "function")) == []
    assert MESSAGES.deletable_keys({"name": "f", "type": "object"}, ("tools", 0, "function")) == ["type"]
