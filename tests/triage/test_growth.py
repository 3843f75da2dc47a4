"""How timings are read. The times are made up, so that no test depends on a clock."""

import pytest

from tokfuzz.compare.growth import timings
from tokfuzz.model.case import Call

CALL = Call("encode", "a" * 2048)


class Timed:
    def __init__(self, milliseconds):
        self._readings = iter(milliseconds)

    def run(self, calls):
        return [next(self._readings) * 1_000_000]


@pytest.mark.parametrize("first", [0, 20], ids=["a clock that lags", "a host that warms up"])
def test_one_odd_reading_does_not_change_quadratic_times(first):
    assert timings(Timed([first, 32, 512] + [2, 32, 512] * 2), CALL) == [0.002, 0.032, 0.512]


@pytest.mark.parametrize("readings", [[0, 32, 512] * 3, [0, 32, 512] + [8, 32, 512] * 2])
def test_a_clock_that_did_not_move_is_no_evidence_of_growth(readings):
    assert timings(Timed(readings), CALL) is None
