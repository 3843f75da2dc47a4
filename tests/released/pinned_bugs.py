"""The planted bugs that have a frozen pin: one for each type of trigger, an error and a crash."""

from typing import NamedTuple

BACKEND = "./planted.py"
"""A pin names its backend, so both classes of a pair are written to this one file name."""
THINK_ID, TOOL_ID = 3092, 3094
"""The built-in tokenizer's markers <think> and [TOOL], neither of which is flagged special."""


class PinnedBug(NamedTuple):
    trigger: str
    kind: str
    family: str
    """A family of inputs that meets the pinned bug in many forms."""
    one_bug: str
    two_bugs: str
    second_witness: list[dict]
    """Calls that show only the second bug. They are imported as a seed, so that meeting it needs no luck."""


def encode(*texts):
    return [{"op": "encode", "text": text} for text in texts]


PINNED_BUGS = {
    "slots": PinnedBug("slots", "ids", "controls", "DropsFormFeed", "AlsoDropsEscape", encode("a\x1bb")),
    "run": PinnedBug("run", "ids", "runs", "ShortensSpaceRuns", "AlsoShortensNewlineRuns", encode("\n" * 300)),
    "size": PinnedBug(
        "size", "ids", "runs", "LosesLastIdOfLongText", "AlsoLosesLastIdAfterDigits", encode("7" * 500)
    ),
    "history": PinnedBug(
        "history", "ids", "twins", "CachesByStart", "AlsoCachesByEnd", encode("a" + " no" * 30, "b" + " no" * 30)
    ),
    "ids": PinnedBug(
        "ids", "text", "decode", "DecodeDropsThinkMarker", "AlsoDropsToolMarker",
        [{"op": "decode", "ids": [97, TOOL_ID, 98]}],
    ),
    "conversation": PinnedBug(
        "conversation", "ids", "chat", "ChatDropsSystemTurns", "AlsoDropsToolTurns",
        [{"op": "chat", "messages": [{"role": "user", "content": "Hi"}, {"role": "tool", "content": "42"}]}],
    ),
    "any": PinnedBug(
        "any", "ids", "batch", "BatchEndsFourthRow", "AlsoEndsRowsWithNewline",
        [{"op": "encode_batch", "texts": ["a\nb", "c"]}],
    ),
    "none": PinnedBug("none", "ids", "runs", "CutsAt64Ids", "AlsoCutsAtNull", encode("a\0b")),
    "error": PinnedBug("slots", "error", "controls", "RaisesOnNull", "AlsoRaisesOnEscape", encode("a\x1bb")),
    "crash": PinnedBug("slots", "crash", "controls", "AbortsOnDelete", "AlsoAbortsOnEscape", encode("a\x1bb")),
}  # fmt: skip
