"""The one order of cases: simpler means fewer calls, then fewer unusual characters, then shorter.

The order in which the characters stand does not count.
"""

import string
from collections import Counter

from tokfuzz.compare.token_table import TokenTable
from tokfuzz.model.case import Case, ids_of
from tokfuzz.model.operations import OPERATIONS
from tokfuzz.model.payloads import ID_LISTS, IDS

USUAL = "a 1\n." + string.ascii_lowercase[1:] + string.ascii_uppercase + "023456789"
USUAL += "".join(sign for sign in string.punctuation if sign != ".") + "\t\r"
"""The characters that people commonly type, from the simplest to the least simple."""
_RANKS = {char: rank for rank, char in enumerate(USUAL)}
_DROP_USUAL = dict.fromkeys(map(ord, USUAL))
_SAMPLE = 4096
"""Ties between long texts are broken by this many characters at each end."""


def sort_key(case: Case, plain_id: int, tokens: TokenTable | None = None) -> tuple[int, int, int, int]:
    """The number of calls, the number of unusual characters, the length, and a tie-breaker that prefers simpler
    characters, roles and operations, and shorter tokens.

    Every id but `plain_id` counts as an unusual character. In a conversation, each field adds to the length.
    """
    totals = [0, 0, 0]

    def add(value: object) -> None:
        if isinstance(value, str):
            sample = value if len(value) <= 2 * _SAMPLE else value[:_SAMPLE] + value[-_SAMPLE:]
            totals[0] += len(value.translate(_DROP_USUAL))
            totals[1] += len(value)
            totals[2] += sum(_RANKS.get(c, len(USUAL) + ord(c)) * n for c, n in Counter(sample).items())
        elif isinstance(value, list):
            totals[1] += 1 + len(value)
            for item in value:
                add(item)
        elif isinstance(value, dict):
            totals[1] += len(value)
            totals[2] += value.get("role", "user") != "user"
            for item in (item for key, item in value.items() if key != "role"):
                add(item)
        elif isinstance(value, int):
            totals[2] += abs(value)

    for call in case:
        totals[2] += list(OPERATIONS).index(call.op)
        add({name: True if name in call.operation.choices else value for name, value in call.options.items()})
        if call.holds(IDS, ID_LISTS):
            ids = ids_of(call)
            totals[0] += len(ids) - ids.count(plain_id)
            totals[1] += len(ids) + call.holds(ID_LISTS) * len(call.payload)
            totals[2] += sum(ids) + (len(tokens.join(ids)) << 24 if tokens else 0)
        else:
            add(call.payload)
    return len(case), totals[0], totals[1], totals[2]


def unusual_characters(text: str) -> str:
    return text.translate(_DROP_USUAL)
