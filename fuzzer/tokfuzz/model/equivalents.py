"""Says which plainer calls a call stands for, so that a backend can be checked against itself."""

from tokfuzz.model.case import Call
from tokfuzz.model.payloads import SEGMENTS


def equivalent_calls(call: Call) -> list[Call]:
    """Calls whose ids, joined, are the ids of this call. Empty if there are none.

    Text that is encoded without markers equals `encode` only if it holds no marker, which the caller must check.
    """
    if call.holds(SEGMENTS):
        return [
            Call("encode" if segment["allow_special"] else "encode_ordinary", segment["text"])
            for segment in call.segments
            if segment["text"]
        ]
    is_ordinary = call.operation.plain_encode and call.operation.markers_as_text
    return [Call("encode", call.text)] if is_ordinary else []
