"""The JSON Schema of a parity file. The shapes of calls and results come from the table of operations."""

from tokfuzz.model.json_schema import BOOLEAN, NATURAL, STRING, Schema, list_of, record, tuple_of
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.results import RESULT_TYPES

FORMAT = "tokfuzz-parity"
FORMAT_VERSION = 1

_OPTIONAL_STRING = {"type": ["string", "null"]}
_DIGEST = {"type": "string", "pattern": "^[0-9a-f]{12}$"}
_HASHES = {"type": "object", "additionalProperties": {"type": "string", "pattern": "^[0-9a-f]{64}$"}}


def _expected() -> Schema:
    shapes: list[Schema] = [
        *({name: kind.schema, "length": NATURAL, "checksum": _DIGEST} for name, kind in RESULT_TYPES.items()),
        {"count": NATURAL},
        {"error": STRING | {"description": "The reference refuses the call, with this exception."}},
        {"none": STRING | {"description": "Why there is no right answer."}},
    ]
    leeway = {"$ref": "#/$defs/leeway"}
    return {"oneOf": [record(shape, reference=STRING, policy=STRING, leeway=leeway) for shape in shapes]}


def _leeway() -> Schema:
    call, outcome = {"$ref": "#/$defs/call"}, {"type": "object", "minProperties": 1, "maxProperties": 1}
    return record(
        {},
        text=STRING,
        loose={"type": "object", "additionalProperties": NATURAL},
        tail=NATURAL,
        answers=list_of(outcome),
        may_raise=BOOLEAN,
        rest=record({"call": call, "expected": outcome}),
        alone=list_of(call),
        whole=call,
    ) | {"description": "How far the policy lets an answer stray; parity_leeway.py explains the fields."}


def schema() -> Schema:
    pin = {
        "call": NATURAL,
        "library": STRING,
        "finding": STRING,
        "behaviour": {"oneOf": [_DIGEST, {"type": "null"}]},
        "note": STRING,
    }
    case = record(
        {
            "name": STRING,
            "calls": list_of({"$ref": "#/$defs/call"}) | {"minItems": 1},
            "expected": list_of(_expected()) | {"description": "One for each call."},
        },
        finding=record({"id": STRING, "library": STRING, "title": STRING}, strict=BOOLEAN, unchecked=STRING),
        private=BOOLEAN,
        pins=list_of(record(pin)),
    )
    tokenizer = {
        "name": STRING,
        "format": STRING,
        "hashes": _HASHES | {"description": "SHA-256 of the model's own files."},
        "files": _HASHES | {"description": "SHA-256 of the files that the cases ran on."},
        "markers": list_of(tuple_of(STRING, NATURAL, BOOLEAN)) | {"description": "Text, id, special flag."},
        **dict.fromkeys(("revision", "variant", "rank_file", "json_file", "pattern"), _OPTIONAL_STRING),
    }
    suite = {
        "key": STRING,
        "versions": {"type": "object", "additionalProperties": STRING},
        "tokenizer": record(tokenizer),
        "cases": list_of({"$ref": "#/$defs/case"}),
    }
    top: dict[str, Schema] = {
        "format": {"const": FORMAT},
        "version": {"const": FORMAT_VERSION},
        "suites": list_of(record(suite)),
    }
    text = {
        "description": "A string, or [unit, count] parts to be repeated and joined.",
        "oneOf": [STRING, list_of(tuple_of(STRING, NATURAL))],
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A tokfuzz parity suite",
        **record(top, **{"$schema": STRING}),
        "$defs": {
            "text": text,
            "case": case,
            "call": {"oneOf": [op.schema for op in OPERATIONS.values()]},
            "leeway": _leeway(),
        },
    }
