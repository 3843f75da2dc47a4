"""How two outcomes differ, in terms that stay the same across the many inputs of one cause.

A symptom can tell two bugs apart. It never shows that two divergences are one bug.
"""

import re
from itertools import dropwhile

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Call, texts_of
from tokfuzz.model.difference import difference
from tokfuzz.model.operations import OUTPUT
from tokfuzz.model.outcome import Failure
from tokfuzz.model.results import BATCH, unpack
from tokfuzz.model.verdict import Verdict

LONG = 24
"""Text of this many bytes is described by its runs and size, and shorter text character by character."""
_LONG_ECHO = 100
_VARIABLE = re.compile(
    r"""0x[0-9a-fA-F]+|\d+|(?<!\w)b?'(?:[^'\\]|\\.)*(?:'|\\?$)|"(?:[^"\\]|\\.)*(?:"|\\?$)|`[^`]*`|[^ -~]+"""
)
"""Matches the numbers and quotations in an error message. A truncated message may lack its closing quote."""


def id_lists(call: Call, verdict: Verdict) -> tuple[list[int], list[int]] | None:
    expected, actual = verdict.expected, verdict.actual
    if isinstance(expected, bytes) and isinstance(actual, bytes) and call.gives_ids:
        return unpack(expected), unpack(actual)
    return None


def spells_other_text(call: Call, verdict: Verdict, tokens: TokenTable) -> bool:
    lists = id_lists(call, verdict)
    if lists is None:
        return False
    _, removed, added = difference(*lists)
    return tokens.join(removed) != tokens.join(added)


def symptom(call: Call, verdict: Verdict, tokens: TokenTable) -> str:
    """How the actual output differs from the expected one, or the divergence's kind if the two cannot be compared.

    `reordered` is the same ids in another order, `resplit` the same text in other tokens, `control` a marker's id
    too many, and `marker` one too few. Text may also be `missing`, `extra` or `changed`.
    """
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
    """A coarser `symptom`, in which `reordered` counts as `resplit`, and `extra` counts as `changed`."""
    return symptom(call, verdict, tokens).replace("reordered", "resplit").replace("extra", "changed")


def damage(call: Call, verdict: Verdict, tokens: TokenTable) -> str:
    """The coarsest symptom, which all inputs of one bug share: the type of an error, or `split` or `control` if the
    ids spell the right text. It is empty for every other divergence."""
    if verdict.kind == "error":
        return message_of(call, verdict).partition(":")[0]
    # With a lossy tokenizer, a wrong split can also change the text that the ids spell, so nothing is concluded.
    how = effect(call, verdict, tokens) if tokens.lossless and id_lists(call, verdict) else ""
    if how not in ("resplit", "marker", "control") or spells_other_text(call, verdict, tokens):
        return ""
    return "control" if how == "control" else "split"


def row_faults(call: Call, verdict: Verdict) -> list[str]:
    """How the rows of a model's input differ. Padding hides a wrong length, so a padded call gets a second answer,
    about its rows without the padding. There is none if either outcome is a failure."""
    if not isinstance(verdict.expected, bytes) or not isinstance(verdict.actual, bytes):
        return []
    expected, actual = BATCH.unpack(verdict.expected), BATCH.unpack(verdict.actual)
    faults = [_row_fault(expected, actual)]
    if call.option("pad_to") or call.option("pad_multiple"):
        pad = 0 if OUTPUT in call.options else call.option("pad_id")
        step = 1 if call.option("padding_side") == "left" else -1
        bare = ([list(dropwhile(pad.__eq__, row[::step])) for row in rows] for rows in (expected, actual))
        faults.append(_row_fault(*bare))
    return faults


def _row_fault(expected: list[list[int]], actual: list[list[int]]) -> str:
    for ours, theirs in zip(expected, actual, strict=False):
        if ours != theirs:
            return (
                "other values"
                if len(ours) == len(theirs)
                else "shorter"
                if len(theirs) < len(ours)
                else "longer"
            )
    return "" if len(actual) == len(expected) else "fewer" if len(actual) < len(expected) else "more"


def message_of(call: Call, verdict: Verdict) -> str:
    """A failure's message without the parts that depend on the input."""
    failure = next((o for o in (verdict.actual, verdict.expected) if isinstance(o, Failure)), None)
    if failure is None or failure.kind in ("timeout", "slow"):
        return ""
    return _VARIABLE.sub("_", _without_echo(failure.message, main_text(call)))[:100]


def _without_echo(message: str, text: str) -> str:
    """Cuts the input `text` off the end of a message that repeats it, without quotes and perhaps truncated."""
    for start in (space.end() for space in re.finditer(" ", message)):
        rest = message[start:]
        if rest == text or (len(rest) >= _LONG_ECHO and text.startswith(rest)):
            return message[:start]
    return message


def main_text(call: Call) -> str:
    return max(texts_of(call), key=len, default="")
