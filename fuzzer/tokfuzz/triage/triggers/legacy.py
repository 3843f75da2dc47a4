"""Reads the triggers of tokfuzz 0.1.0, which stored pins and findings still hold.

That release also recognised a cause by its error message or its shape, so its triggers could be vague. Each is
narrowed here to what the finding's own case shows. The backend is not asked, since it may have a new bug by now.
"""

from typing import Any

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import call_size
from tokfuzz.model.finding import Finding
from tokfuzz.model.payloads import IDS
from tokfuzz.triage.triggers.state import shared_key

_CONDITIONS = ("ops", "not_ops", "options", "features")
_CUT = "cut at "


def current_form(data: dict[str, Any], finding: Finding, tokens: TokenTable) -> dict[str, Any]:
    """Converts a trigger of tokfuzz 0.1.0. A trigger in the current format is returned unchanged."""
    conditions = {name: data[name] for name in _CONDITIONS if name in data}
    call = finding.case[-1]
    unit = "ids" if call.holds(IDS) else "bytes"
    has_several_items = call.operation.payload_type.holds_items and len(call.payload) > 1
    match data:
        case {"type": "size", "bytes": amount}:
            return {"type": "size", "unit": unit, "amount": amount} | conditions
        case {"type": "history", "prefix": prefix} if prefix:
            return {"type": "history", "key": {"prefix": prefix * 7 // 8}} | conditions
        case {"type": "history", "prefix": _} if len(finding.case) == 2:
            return {"type": "history", "key": shared_key(*finding.case)} | conditions
        case {"type": "history", "prefix": _}:
            return {"type": "history", "calls": len(finding.case) - 1} | conditions
        case {"type": "ids", "filler": plain, "ids": ids} if ids and set(ids) <= set(call.payload):
            return _spelled(tokens.join(call.ids), call.ids, plain) | conditions
        case {"type": "ids", "filler": plain}:
            slot = {"ids": data["ids"], "classes": data["classes"]}
            return {"type": "ids", "sequence": [slot], "plain_id": plain} | conditions
        case {"type": "any"} if finding.cause.shapes and has_several_items:
            return {"type": "size", "unit": "items", "amount": len(call.payload)} | conditions
        case {"type": "none"} if finding.rate < 1:
            return {"type": "chance"}
        case {"type": "none"} if finding.cause.signature.startswith(_CUT):
            amount = int(finding.cause.signature.removeprefix(_CUT))
            return {"type": "size", "unit": "tokens", "amount": amount} | conditions
        case {"type": "none"} if "a marker once normalized" in finding.cause.shapes:
            return {"type": "disguised marker"} | conditions
        case {"type": "none"}:
            return {"type": "size", "unit": unit, "amount": call_size(call)} | conditions
    return data


def _spelled(spelling: bytes, ids: list[int], plain: int) -> dict[str, Any]:
    """Converts an old trigger that listed the case's own ids. It meant those ids in that order, and not any one
    of them, so it becomes a sequence of ids, or of the characters that they spell."""
    text = spelling.decode(errors="surrogateescape")
    if text.isalnum() or not text:
        return {"type": "ids", "sequence": [{"ids": [token]} for token in ids], "plain_id": plain}
    return {"type": "slots", "slots": [{"chars": char} for char in text], "plain_id": plain}
