"""Writes `fixture.json`: the public form of the finding, and the shrunk tokenizer if the script uses one."""

import json

from tokfuzz.backends.ecosystems.repro import Example
from tokfuzz.model.case_json import case_to_json
from tokfuzz.model.serialize import to_data
from tokfuzz.output.repro.evidence import Evidence
from tokfuzz.tokenizer.shrink.compact import compact_form

FIXTURE_VERSION = 1


def fixture(evidence: Evidence, used: Example) -> str:
    shrunk = None
    if used is evidence.shrunk:
        shrunk = {"tokenizer": compact_form(used.tokenizer), "case": case_to_json(used.case, compact=True)}
    parts = {"version": FIXTURE_VERSION, "finding": to_data(evidence.public), "shrunk": shrunk}
    return "{\n" + ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in parts.items()) + "\n}\n"
