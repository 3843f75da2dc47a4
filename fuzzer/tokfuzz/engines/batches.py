"""Hands cases to a probe in batches, and measures work by a model of its cost instead of the clock."""

from collections.abc import Iterable

from tokfuzz.engines.engine import Probe
from tokfuzz.model.case import Case

CALL_COST = 70
"""What a call costs beside its text, in bytes of text."""
UNIT_COST = 400_000
"""About a tenth of a second for two fast backends."""
MAX_BATCH_CASES = 600
MAX_BATCH_COST = 200_000
_OPERATION_COSTS = {"chat": 1500, "encode_segments": 150, "encode_batch": 400, "encode_threads": 4000}


def cost(case: Case) -> int:
    total = 0
    for op, payload, _ in case:
        if type(payload) is str:
            total += CALL_COST + (len(payload) if payload.isascii() else 2 * len(payload))
        elif op in ("chat", "encode_segments"):
            total += _OPERATION_COSTS[op] + len(str(payload))
        elif op in _OPERATION_COSTS:
            # Each text is also encoded singly, for the baseline.
            total += _OPERATION_COSTS[op] + 2 * (CALL_COST * len(payload) + sum(map(len, payload)))
        else:
            total += CALL_COST + len(payload) * (8 if op == "decode_stream" else 2)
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
