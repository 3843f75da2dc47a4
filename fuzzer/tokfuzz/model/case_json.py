"""Cases as JSON, in full or with text in compact parts. Reading validates, and names the field at fault."""

import hashlib
import json
from difflib import get_close_matches
from typing import Any

from tokfuzz.errors import TokfuzzError
from tokfuzz.model.added_tokens import ADDED_TOKENS, check_added_token
from tokfuzz.model.case import Call, Case, make_call
from tokfuzz.model.json_reading import NULL, InvalidField, TextReader, expect, fail, required
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.payloads import read_id

FORMAT_VERSION = 1
MAX_DEPTH = 64


def case_to_json(case: Case, *, compact: bool = False) -> dict[str, Any]:
    return {"calls": [call_to_json(call, compact=compact) for call in case]}


def call_to_json(call: Call, *, compact: bool = False) -> dict[str, Any]:
    return {"op": call.op, **call.operation.payload_type.write(call.payload, compact=compact), **call.options}


def case_key(case: Case) -> str:
    return hashlib.sha256(json.dumps(case).encode()).hexdigest()[:20]


def case_from_json(data: Any, where: str = "case") -> Case:
    """`where` names the source in error messages."""
    try:
        expect(data, "the top level", dict)
        if expect(data.get("version", FORMAT_VERSION), "version", int) > FORMAT_VERSION:
            fail("version", f"is {data['version']}, from a newer tokfuzz; upgrade to read it")
        calls = required(data, "calls", "", list)
        if not calls:
            fail("calls", "is empty")
        texts = TextReader()
        return tuple(_read_call(call, f"calls[{i}]", texts) for i, call in enumerate(calls))
    except InvalidField as error:
        raise TokfuzzError(f"{where}: {error}") from None


def _read_call(data: Any, path: str, texts: TextReader) -> Call:
    _check_depth(data, path)
    op = required(expect(data, path, dict), "op", path, str)
    if op not in OPERATIONS:
        fail(f"{path}.op", f"is {json.dumps(op[:40])}; {_choices(op, list(OPERATIONS))}")
    if op == "encode" and "pair" in data:
        op = "encode_inputs"
    payload_type, defaults, choices = (
        OPERATIONS[op].payload_type,
        OPERATIONS[op].options,
        OPERATIONS[op].choices,
    )
    options = {key: value for key, value in data.items() if key not in ("op", *payload_type.schema)}
    for key, value in options.items():
        if key not in defaults:
            known = [*payload_type.schema, *defaults]
            fail(f"{path}.{key}", f"is not a field of {op}; {_choices(key, known)}")
        if defaults[key] is None:
            for i, item in enumerate(expect(value, f"{path}.{key}", list, NULL) or ()):
                expect(item, f"{path}.{key}[{i}]", dict)
                if key == ADDED_TOKENS:
                    check_added_token(item, f"{path}.{key}[{i}]")
        elif isinstance(defaults[key], list):
            for i, item in enumerate(expect(value, f"{path}.{key}", list)):
                read_id(item, f"{path}.{key}[{i}]")
        elif type(defaults[key]) is int:
            read_id(value, f"{path}.{key}")
        else:
            expect(value, f"{path}.{key}", type(defaults[key]))
        if key in choices and value not in choices[key]:
            fail(f"{path}.{key}", f"is {json.dumps(value[:40])}; {_choices(value, list(choices[key]))}")
    return make_call(op, payload_type.read(data, path, texts), **options)


def _choices(word: str, known: list[str]) -> str:
    close = get_close_matches(word, known, 1)
    return f"did you mean {close[0]}?" if close else f"expected one of {', '.join(known)}"


def _check_depth(value: Any, path: str, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        fail(path, f"is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, path, depth + 1)
