"""Generalizes a minimal case of several calls: what must an earlier call have in common with the last one?"""

from typing import Any

from tokfuzz.model.case import Case
from tokfuzz.model.difference import common_prefix
from tokfuzz.model.payloads import TEXT
from tokfuzz.model.text import expression, utf8
from tokfuzz.triage.experiment import Experiment
from tokfuzz.triage.generalize.generalization import Generalization
from tokfuzz.triage.generalize.short_text import ShortText
from tokfuzz.triage.order import unusual_characters
from tokfuzz.triage.symptom import LONG, main_text
from tokfuzz.triage.triggers.state import FOLDS, content_of, shared_key

_FEW_CALLS = 8
_PARTS = ("prefix", "suffix", "length")


def generalize_history(case: Case, experiment: Experiment) -> Generalization:
    earlier = len(case) - 1
    varies = [f"The earlier call{'s are' if earlier > 1 else ' is'} needed: alone, the last call agrees."]
    shown = expression(main_text(case[-1]), limit=30)
    subject = f"{shown} after {earlier:,} earlier call{'s' * (earlier > 1)}"
    if earlier > _FEW_CALLS:
        return Generalization([{"type": "history", "calls": earlier}], subject, varies=varies)
    found = _ConfusedCalls(case, experiment).generalize(subject)
    found.varies = varies
    return found


def _likeness(key: dict[str, Any]) -> int:
    return int(1e9 * ("same" in key) + ("length" in key) + key.get("prefix", 0) + key.get("suffix", 0))


def _other(char: str) -> str:
    return "q" if char != "q" else "z"


class _ConfusedCalls:
    """The last call, and the earlier one that is most like it, which a cache would confuse it with."""

    def __init__(self, case: Case, experiment: Experiment) -> None:
        self._case, self._experiment = case, experiment
        self._index = max(range(len(case) - 1), key=lambda i: _likeness(shared_key(case[i], case[-1])))
        self._first, self._last = content_of(case[self._index]), content_of(case[-1])

    def generalize(self, subject: str) -> Generalization:
        case, first, last = self._case, self._first, self._last
        key = shared_key(case[self._index], case[-1])
        is_text = case[self._index].holds(TEXT) and case[-1].holds(TEXT)
        if is_text and "same" not in key:
            key = self._terminator(key) or self._fold(key) or self._needed_parts(key)
        found = Generalization([{"type": "history", "key": key}], subject)
        parts = [part for part in _PARTS if part in key]
        if "same" in key:
            how = "" if key["same"] == "call" else " in another kind of call"
            found.subject = f"a text that was just seen{how}"
        elif "ends_at" in key:
            found.subject = f"a text that equals an earlier one up to {expression(key['ends_at'])}"
        elif "ignores" in key:
            found.subject = f"a text that differs from an earlier one only in {key['ignores']}"
        elif key.get("prefix", 0) >= LONG and is_text:
            size = common_prefix(utf8(first), utf8(last))
            found.subject = f"a text that shares its first {size:,} bytes with the call before"
            found.boundary = f"The shared prefix could not be made shorter than {size:,} bytes."
        elif parts:
            found.subject += f" with the same {' and '.join(parts)}"
        elif is_text and len(first) < LONG and not self._diverges("Two words"):
            # Something in the earlier text is left over for the next call.
            inner = ShortText(first, self._with, self._experiment).generalize(overwrites=False)
            if inner.type == "slots":
                trigger = {"type": "history", "key": {}, "earlier": inner.triggers[0]}
                return Generalization([trigger], f"a call after one with {inner.subject}")
        is_about_words = is_text and (parts or "ignores" in key) and len(first) < 4 * LONG
        if is_about_words and self._diverges(f"One {first} two", f"three {last} 4"):
            found.triggers.append(found.triggers[0] | {"words": True})
        return found

    def _with(self, first: str, last: str | None = None) -> Case:
        case, index = self._case, self._index
        end = case[-1] if last is None else case[-1].with_payload(last)
        return (*case[:index], case[index].with_payload(first), *case[index + 1 : -1], end)

    def _diverges(self, first: str, last: str | None = None) -> bool:
        """Whether these texts diverge together, while the last call agrees alone. A stale answer looks different
        on each text, so any divergence counts that no known finding explains."""
        case, differs = self._with(first, last), self._experiment.shows_a_new_bug
        return differs(case, cold=True) is True and differs(case[-1:], cold=True) is False

    def _terminator(self, key: dict[str, Any]) -> dict[str, Any] | None:
        """Tests whether the cache's key ends at some unusual character of the texts, as a C string ends at NUL."""
        first, last = self._first, self._last
        for char in dict.fromkeys(unusual_characters(first + last)):
            tail, starts_alike = "q" * len(last), first.partition(char)[0] == last.partition(char)[0]
            if starts_alike and self._diverges(f"b{char}{tail}", f"b{char}z{tail}z"):
                return {"ends_at": char, "least": key["least"]}
        return None

    def _fold(self, key: dict[str, Any]) -> dict[str, Any] | None:
        """Tests whether the cache's key ignores something, such as letter case. One of `FOLDS` must make the two
        texts equal, and the backend must also confuse that fold's own example texts."""
        for name, fold in FOLDS.items():
            if fold.apply(self._first) == fold.apply(self._last):
                one, other = (text * (1 + len(self._last) // len(fold.example[0])) for text in fold.example)
                if self._diverges(*((f"\n{one}", f"{other}\t") if one == other else (one, other))):
                    unrelated = "".join(map(_other, self._first))
                    return None if self._diverges(unrelated) else {"ignores": name, "least": key["least"]}
        return None

    def _needed_parts(self, key: dict[str, Any]) -> dict[str, Any]:
        """Drops the prefix, suffix or length from the key if the bug still shows when the calls differ in it."""
        first = self._first
        middle = max(key.get("prefix", 0) * 8 // 7 + 1, len(first) // 2)
        changes = {
            "prefix": _other(first[:1]) + first[1:],
            "suffix": first[:-1] + _other(first[-1:]),
            "length": first[:middle] + "qqq" + first[middle:],
        }
        key = {k: v for k, v in key.items() if k not in changes or not self._diverges(changes[k])}
        if "prefix" in key and "suffix" in key and len(first) < 4 * LONG:
            # The texts may share a longer start and end than the cache looks at. The positions that can change
            # without ending the bug show how much of each is really in the key.
            edited = (first[:i] + _other(char) + first[i + 1 :] for i, char in enumerate(first))
            spare = [i for i, text in enumerate(edited) if self._diverges(text)]
            key |= {"prefix": spare[0], "suffix": len(first) - 1 - spare[-1]} if spare else {}
        return key
