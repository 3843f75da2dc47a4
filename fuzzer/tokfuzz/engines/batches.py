"""Hands cases to a probe in batches. Work is measured by estimated cost, not by time, so that a seed repeats."""

from collections.abc import Iterable
from typing import cast

from tokfuzz.engines.engine import Probe
from tokfuzz.model.case import Case
from tokfuzz.model.payloads import ID_LISTS, IDS, TEXT_OR_PAIR, TEXTS

CALL_COST = 70
"""Costs are counted in bytes of text. This is the fixed cost of a call, on top of its text."""
UNIT_COST = 400_000
"""The cost of one unit of work: about a tenth of a second with two fast backends."""
MAX_BATCH_CASES = 600
MAX_BATCH_COST = 200_000


def cost(case: Case) -> int:
    total = 0
    for call in case:
        if type(payload := call.payload) is str:
            total += CALL_COST + (len(payload) if payload.isascii() else 2 * len(payload))
        elif call.holds(IDS):
            total += CALL_COST + len(payload) * (8 if call.operation.streams else 2)
        elif call.holds(TEXTS):
            # Each text is encoded twice: in the batch, and alone for the expected outcome.
            singly = CALL_COST * len(payload) + sum(map(len, cast(list[str], payload)))
            total += (4000 if call.operation.threaded else 400) + 2 * singly
        elif call.holds(ID_LISTS):
            # A library may start threads for each batch.
            total += 4000 + CALL_COST * len(payload) + len(str(payload))
        elif call.holds(TEXT_OR_PAIR):
            total += 600 + len(str(payload))
        else:
            total += (1500 if call.operation.uses_template else 150) + len(str(payload))
    return total


def compare_all(cases: Iterable[Case], probe: Probe, budget: float = float("inf")) -> None:
    """Compare cases until they run out, their cost reaches the budget or the probe expires."""
    batch: list[Case] = []
    batch_cost = 0
    for case in cases:
        case_cost = cost(case)
        if batch and (batch_cost + case_cost > MAX_BATCH_COST or len(batch) == MAX_BATCH_CASES):
            probe.compare(batch)
            if probe.expired():
                return
            batch, batch_cost = [], 0
        batch.append(case)
        batch_cost += case_cost
        budget -= case_cost
        if budget <= 0:
            break
    if batch:
        probe.compare(batch)
