"""The trigger for long runs of similar characters."""

import re
from collections.abc import Iterator
from functools import cached_property

from tokfuzz.model.text import byte_length
from tokfuzz.triage.triggers.base import fill
from tokfuzz.triage.triggers.in_text import InText, Span

BREAKER = "a 1.\n"
"""Holds five different classes of character, so that it interrupts a run of any one class."""
RUN_GROUPS = {
    "whitespace": r"\s",
    "letters": r"[^\W\d_]",
    "small letters": "[a-z]",
    "capital letters": "[A-Z]",
    "letters beyond ASCII": r"[^\W\d\x00-\x7f]",
    "digits": r"\d",
    "punctuation": r"(?:[^\w\s]|_)",
    "ASCII punctuation": r"[!-/:-@\[-`{-~]",
    "symbols and marks": r"[^\w\s\x00-\x7f]",
    "text without a space": "[^ ]",
    "text without whitespace": r"\S",
    "text without a line break": r"[^\n]",
}
_EVERY_PIECE = {"whitespace", "letters", "punctuation"}


class Run(InText):
    """`bytes` or more in a row, all from `chars` or all from one of the `groups`.

    A run may also mix the groups and characters in `mixed`.
    """

    @cached_property
    def _least(self) -> int:
        """The shortest run that matches. It is a little under the threshold, because a split pattern may put a
        space or a punctuation mark into the same piece as the run.

        If runs of every kind show the bug, it is about long pieces. One piece may join two runs, so half is enough.
        """
        size = int(self.data["bytes"])
        return size // 2 if _EVERY_PIECE.issubset(self.data["groups"]) else size * 7 // 8

    @cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        groups = set(self.data["groups"])
        sets = [f"[{re.escape(self.data['chars'])}]"] if self.data["chars"] else []
        if {"letters", "punctuation"} <= groups:
            sets.append(r"\S" if "digits" in groups else r"[^\s\d]")
            groups -= {"letters", "punctuation", "digits"}
        sets += [RUN_GROUPS[group] for group in sorted(groups)]
        if mixed := self.data.get("mixed"):
            sets.append(f"(?:{'|'.join(RUN_GROUPS.get(name) or re.escape(name) for name in mixed)})")
        return [re.compile(rf"(?<!{s}){s}{{{max(2, self._least // 4)},}}+") for s in sets]

    def spans(self, text: str) -> Iterator[Span]:
        if len(text) * 4 < self._least:
            return
        runs = (run for pattern in self._patterns for run in pattern.finditer(text))
        done = 0
        for start, end in sorted(run.span() for run in runs if byte_length(run[0]) >= self._least):
            if start >= done:
                yield start, end
                done = end

    def _replacement(self, stretch: str, filler: str | None) -> str:
        return break_run(stretch, self._least)


def break_run(run: str, longest: int) -> str:
    """Interrupts a run at intervals, so that no stretch reaches `longest` bytes. The total byte length stays.

    The stretches are left nearly that long, so that another bug with a lower threshold still shows.
    """
    widest = byte_length(max(run))
    step = max(2 * len(BREAKER), min(len(run) // 2 + len(BREAKER), longest * 3 // 4 // widest))
    chunks = (run[i : i + step] for i in range(0, len(run), step))
    cut = -len(BREAKER)
    return "".join(c[:cut] + fill(BREAKER, byte_length(c[cut:])) if len(c) == step else c for c in chunks)
