"""How two outcomes differ, in terms that stay the same across the many inputs of one cause.

A symptom can tell two bugs apart. It never shows that two divergences are one bug.
"""

import re

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Call, texts_of
from tokfuzz.model.difference import difference
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.outcome import Failure, unpack
from tokfuzz.model.verdict import Verdict

LONG = 24
"""Text of this many bytes is described by its runs and size, and shorter text character by character."""
_LONG_ECHO = 100
_VARIABLE = re.compile(
    r"""0x[0-9a-fA-F]+|\d+|(?<!\w)b?'(?:[^'\\]|\\.)*(?:'|\\?$)|"(?:[^"\\]|\\.)*(?:"|\\?$)|`[^`]*`|[^ -~]+"""
)
"""Numbers and quotations. A long message is cut off, and its last quotation with it."""


def id_lists(call: Call, verdict: Verdict) -> tuple[list[int], list[int]] | None:
    expected, actual = verdict.expected, verdict.actual
    if isinstance(expected, bytes) and isinstance(actual, bytes) and OPERATIONS[call.op].result != "offsets":
        return unpack(expected), unpack(actual)
    return None


def spells_other_text(call: Call, verdict: Verdict, tokens: TokenTable) -> bool:
    lists = id_lists(call, verdict)
    if lists is None:
        return False
    _, removed, added = difference(*lists)
    return tokens.join(removed) != tokens.join(added)


def symptom(call: Call, verdict: Verdict, tokens: TokenTable) -> str:
    """One of reordered, resplit, control, marker, missing, extra and changed; else the divergence's kind."""
    if lists := id_lists(call, verdict):
        _, removed, added = difference(*lists)
        if not removed or not added:
            return "missing" if removed else "extra"
        if sorted(removed) == sorted(added):
            return "reordered"
        markers = sum(t in tokens.control_ids for t in added) - sum(t in tokens.control_ids for t in removed)
        if markers:
            return "control" if markers > 0 else "marker"
        return _edit(tokens.join(removed), tokens.join(added))
    if isinstance(verdict.expected, str) and isinstance(verdict.actual, str):
        return _edit(verdict.expected, verdict.actual)
    return verdict.kind


def _edit(expected: str | bytes, actual: str | bytes) -> str:
    _, removed, added = difference(expected, actual)
    return "changed" if removed and added else "missing" if removed else "extra" if added else "resplit"


def effect(call: Call, verdict: Verdict, tokens: TokenTable) -> str:
    """The symptom by what it does to the text. Recut and reordered tokens count alike, as do new and changed text."""
    return symptom(call, verdict, tokens).replace("reordered", "resplit").replace("extra", "changed")


def damage(call: Call, verdict: Verdict, tokens: TokenTable) -> str:
    """A coarse symptom: `split` or `control` where the ids spell the same text, or an error's type; else empty."""
    if verdict.kind == "error":
        return message_of(call, verdict).partition(":")[0]
    # Where the tokenizer loses text, another split can spell other text, so the two cannot be told apart.
    how = effect(call, verdict, tokens) if tokens.lossless and id_lists(call, verdict) else ""
    if how not in ("resplit", "marker", "control") or spells_other_text(call, verdict, tokens):
        return ""
    return "control" if how == "control" else "split"


def message_of(call: Call, verdict: Verdict) -> str:
    """A failure's message without the parts that depend on the input."""
    failure = next((o for o in (verdict.actual, verdict.expected) if isinstance(o, Failure)), None)
    if failure is None or failure.kind in ("timeout", "slow"):
        return ""
    return _VARIABLE.sub("_", _without_echo(failure.message, main_text(call)))[:100]


def _without_echo(message: str, text: str) -> str:
    """Some messages end in the input itself, unquoted and perhaps cut off."""
    for start in (space.end() for space in re.finditer(" ", message)):
        rest = message[start:]
        if rest == text or (len(rest) >= _LONG_ECHO and text.startswith(rest)):
            return message[:start]
    return message


def main_text(call: Call) -> str:
    return max(texts_of(call), key=len, default="")
