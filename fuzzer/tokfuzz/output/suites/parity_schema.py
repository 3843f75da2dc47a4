"""The JSON Schema of a parity file. Its calls are derived from the table of operations."""

from typing import Any

from tokfuzz.model.operations import OPERATIONS, Operation

FORMAT = "tokfuzz-parity"
FORMAT_VERSION = 1

_STRING = {"type": "string"}
_OPTIONAL_STRING = {"type": ["string", "null"]}
_BOOLEAN = {"type": "boolean"}
_NATURAL = {"type": "integer", "minimum": 0}
_TEXT = {"$ref": "#/$defs/text"}
_DIGEST = {"type": "string", "pattern": "^[0-9a-f]{12}$"}
_HASHES = {"type": "object", "additionalProperties": {"type": "string", "pattern": "^[0-9a-f]{64}$"}}


def _list(items: Any) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _tuple(*items: Any) -> dict[str, Any]:
    return {"type": "array", "prefixItems": list(items), "items": False, "minItems": len(items)}


def _record(required: dict[str, Any], **optional: Any) -> dict[str, Any]:
    properties = required | optional
    return {
        "type": "object",
        "required": [*required],
        "properties": properties,
        "additionalProperties": False,
    }


def _call(operation: Operation) -> dict[str, Any]:
    payloads = {
        "text": _TEXT,
        "texts": _list(_TEXT),
        "ids": _list(_NATURAL),
        "segments": _list(_record({"text": _TEXT, "allow_special": _BOOLEAN})),
        "messages": _list({"type": "object", "required": ["role"]}),
    }
    types = {bool: "boolean", dict: "object", type(None): ["array", "null"]}
    options = {name: {"type": types[type(v)], "default": v} for name, v in operation.defaults.items()}
    return _record(
        {"op": {"const": operation.name}, operation.payload: payloads[operation.payload]}, **options
    )


def _expected() -> dict[str, Any]:
    results = {
        "ids": _list(_NATURAL),
        "text": _STRING,
        "batch": _list(_list(_NATURAL)),
        "offsets": _list(_tuple(_NATURAL, _NATURAL)),
    }
    shapes: list[dict[str, Any]] = [
        *({field: value, "length": _NATURAL, "checksum": _DIGEST} for field, value in results.items()),
        {"error": _STRING | {"description": "The reference refuses the call, with this exception."}},
        {"none": _STRING | {"description": "Why there is no right answer."}},
    ]
    leeway = {"$ref": "#/$defs/leeway"}
    return {"oneOf": [_record(shape, reference=_STRING, policy=_STRING, leeway=leeway) for shape in shapes]}


def _leeway() -> dict[str, Any]:
    call, outcome = {"$ref": "#/$defs/call"}, {"type": "object", "minProperties": 1, "maxProperties": 1}
    return _record(
        {},
        text=_STRING,
        loose={"type": "object", "additionalProperties": _NATURAL},
        tail=_NATURAL,
        answers=_list(outcome),
        may_raise=_BOOLEAN,
        rest=_record({"call": call, "expected": outcome}),
        alone=_list(call),
        whole=call,
    ) | {"description": "How far the policy lets an answer stray; parity_leeway.py explains the fields."}


def schema() -> dict[str, Any]:
    pin = {
        "call": _NATURAL,
        "library": _STRING,
        "finding": _STRING,
        "behaviour": {"oneOf": [_DIGEST, {"type": "null"}]},
        "note": _STRING,
    }
    case = _record(
        {
            "name": _STRING,
            "calls": _list({"$ref": "#/$defs/call"}) | {"minItems": 1},
            "expected": _list(_expected()) | {"description": "One for each call."},
        },
        finding=_record({"id": _STRING, "library": _STRING, "title": _STRING}, strict=_BOOLEAN),
        private=_BOOLEAN,
        pins=_list(_record(pin)),
    )
    tokenizer = {
        "name": _STRING,
        "format": _STRING,
        "hashes": _HASHES | {"description": "SHA-256 of the model's own files."},
        "files": _HASHES | {"description": "SHA-256 of the files that the cases ran on."},
        "markers": _list(_tuple(_STRING, _NATURAL, _BOOLEAN)) | {"description": "Text, id, special flag."},
        **dict.fromkeys(("revision", "variant", "rank_file", "json_file", "pattern"), _OPTIONAL_STRING),
    }
    suite = {
        "key": _STRING,
        "versions": {"type": "object", "additionalProperties": _STRING},
        "tokenizer": _record(tokenizer),
        "cases": _list({"$ref": "#/$defs/case"}),
    }
    top = {"format": {"const": FORMAT}, "version": {"const": FORMAT_VERSION}, "suites": _list(_record(suite))}
    text = {
        "description": "A string, or [unit, count] parts to be repeated and joined.",
        "oneOf": [_STRING, _list(_tuple(_STRING, _NATURAL))],
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A tokfuzz parity suite",
        **_record(top, **{"$schema": _STRING}),
        "$defs": {
            "text": text,
            "case": case,
            "call": {"oneOf": [_call(op) for op in OPERATIONS.values()]},
            "leeway": _leeway(),
        },
    }
