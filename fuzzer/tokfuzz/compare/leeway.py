"""Whether an answer stays within what a policy allows for one call.

This file uses only the standard library and outcomes in their JSON form, because an exported parity suite
gets a copy of it, and so follows the same rule. A leeway is a JSON object with these fields, all optional:

    text       the reference's text, without the ids that may be left out
    loose      the strings that may be added to that text or be missing from it, and how many of each
    tail       how many more characters a stream may hold back at the end
    answers    the outcomes that may stand in for the reference's
    may_raise  whether the input is invalid in a way that a library may refuse
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

Json = dict[str, Any]
LONGEST_PLACEHOLDER = 64


def fits(leeway: Json, actual: Json, alone: Sequence[Json] = (), whole: Json | None = None) -> bool:
    """Whether the outcome `actual` is within the leeway.

    `alone` holds the backend's outcome for each unknown id decoded by itself. It shows whether the backend raises
    on that id, drops it or writes a placeholder. `whole` is the backend's outcome for a stream's ids decoded in one
    call. If that call gives text, the library does not refuse these ids by design, so its stream may not raise.
    """
    if "error" in actual:
        if any("error" in outcome for outcome in alone):
            return True
        return bool(leeway.get("may_raise")) and "text" not in (whole or {})
    if "text" not in actual or "text" not in leeway:
        return actual in leeway.get("answers", ())
    loose: Counter[str] = Counter(leeway.get("loose", {}))
    for outcome in alone:
        placeholder = outcome.get("text", "")
        if 0 < len(placeholder) <= LONGEST_PLACEHOLDER:
            word = placeholder.strip(" ")
            loose += Counter({word: bool(word), " ": len(placeholder) - len(word)})
    return _same_but_for(leeway["text"], actual["text"], loose, leeway.get("tail", 0))


def _same_but_for(expected: str, actual: str, loose: Mapping[str, int], tail: int) -> bool:
    for string in sorted(loose, key=len, reverse=True):
        surplus = actual.count(string) - expected.count(string)
        if not -loose[string] - tail <= surplus <= loose[string]:
            return False
        expected, actual = expected.replace(string, ""), actual.replace(string, "")
    return expected.startswith(actual) and len(expected) - len(actual) <= tail
