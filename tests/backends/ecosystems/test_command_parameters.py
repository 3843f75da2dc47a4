"""The line protocol's optional parameters and its replies of counts and texts. The program only echoes its calls."""

import json
import sys

import pytest

from tokfuzz.backends.ecosystems.command.adapter import Command
from tokfuzz.backends.host.dispatch import handlers_for
from tokfuzz.model.results import BATCH, TEXT_LIST

PROGRAM = """
import json
input()
operations = ["encode", "encode_inputs", "decode_batch", "vocab_size"]
print(json.dumps({"protocol": 1, "operations": operations, "parameters": {"encode_inputs": ["pair", "max_length"]}}))
for line in open(0):
    print(json.dumps({"batch": [list(line.encode())], "texts": [line], "count": len(json.loads(line))}))
"""


def test_a_program_gets_the_parameters_that_it_lists():
    handlers = handlers_for(Command({}, {"command": [sys.executable, "-uc", PROGRAM]}))

    def sent(texts, **options):
        (row,) = BATCH.unpack(handlers["encode_inputs"](texts, options))
        return json.loads(bytes(row))

    assert sent(["a"]) == {"op": "encode_inputs", "text": "a", "pair": None, "max_length": 0}
    assert sent(["a", ""], max_length=3) == {"op": "encode_inputs", "text": "a", "pair": "", "max_length": 3}
    with pytest.raises(NotImplementedError, match="pad_to"):
        sent(["a"], pad_to=4)
    (line,) = TEXT_LIST.unpack(handlers["decode_batch"]([[1], []], {}))
    assert json.loads(line) == {"op": "decode_batch", "batch": [[1], []], "skip_special_tokens": False}
    assert handlers["vocab_size"]([], {}) == 1
