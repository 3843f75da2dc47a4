"""The pieces from which the JSON Schemas of calls, results and parity files are put together."""

from typing import Any

Schema = dict[str, Any]

STRING: Schema = {"type": "string"}
BOOLEAN: Schema = {"type": "boolean"}
NATURAL: Schema = {"type": "integer", "minimum": 0}
COMPACT_TEXT: Schema = {"$ref": "#/$defs/text"}
"""A string, or its (unit, count) parts. The schema of the whole file must define `text`."""


def list_of(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def tuple_of(*items: Schema) -> Schema:
    return {"type": "array", "prefixItems": list(items), "items": False, "minItems": len(items)}


def record(required: dict[str, Schema], **optional: Schema) -> Schema:
    properties = required | optional
    return {
        "type": "object",
        "required": [*required],
        "properties": properties,
        "additionalProperties": False,
    }
