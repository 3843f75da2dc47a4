"""Keeps the user's prompts from becoming public through a bug that depends on earlier calls.

A generated case is public, but the calls that the backend served before it may be imported prompts.
"""

from dataclasses import replace

from tokfuzz.model.finding import Divergence, Finding
from tokfuzz.triage.triage import Explained, Triaged, Unfinished


def with_private_history(triaged: Triaged) -> Triaged:
    """Marks as private whatever has kept an earlier call. A bug that shows in a single call stays public."""
    result = triaged.result
    if isinstance(result, Finding) and len(result.case) > 1:
        result = replace(result, private=True)
    elif isinstance(result, Unfinished):
        result = Unfinished(_marked(result.divergence))
    elif (
        isinstance(result, Explained) and result.cause and any("earlier" in t for t in result.cause.triggers)
    ):
        result = replace(result, cause=None)  # Such a trigger spells out a part of the earlier call.
    return replace(triaged, result=result, strays=tuple(map(_marked, triaged.strays)))


def _marked(divergence: Divergence) -> Divergence:
    return replace(divergence, private=True) if len(divergence.case) > 1 else divergence
