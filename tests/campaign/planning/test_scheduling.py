from collections import Counter

from tokfuzz.campaign.planning.progress import SweepProgress
from tokfuzz.campaign.planning.scheduler import Scheduler
from tokfuzz.campaign.units import InputSource

FRUITFUL, BARREN, COSTLY = (InputSource("hypothesis", name) for name in "abc")


def test_time_follows_novelty_and_every_source_keeps_a_floor():
    scheduler, spent = Scheduler({FRUITFUL: 1, BARREN: 1, COSTLY: 1}), Counter()
    for _ in range(2000):
        source, index = scheduler.take()
        seconds = 2.0 if source == COSTLY else 0.1
        spent[source] += seconds
        scheduler.record(source, index, seconds, 5 * (source == FRUITFUL))
    assert spent[FRUITFUL] > 1.5 * spent[BARREN]
    assert spent[BARREN] > 0.2 * spent.total()
    assert 0.9 < spent[COSTLY] / spent[BARREN] < 1.1


def test_a_sweep_resumes_at_its_first_unfinished_unit_and_claims_only_what_agreed():
    sweeps = {"points": (3, "all 3 points")}
    progress = SweepProgress(sweeps, {})
    for index in [progress.take("points") for _ in range(3)][::2]:
        progress.done("points", index, {"bad"})
    assert progress.sentences(["good", "bad"]) == ()

    resumed = SweepProgress(sweeps, progress.positions())
    while (index := resumed.take("points")) is not None:
        assert index > 0
        resumed.done("points", index, ())
    assert resumed.sentences(["good", "bad"]) == ("all 3 points agree on good",)


def test_a_sweep_is_not_claimed_if_it_began_on_code_that_may_have_changed():
    sweeps = {"points": (2, "all 2 points")}
    stored = {}
    for units, claims in ((1, ()), (1, ()), (2, ("all 2 points agree",))):
        progress = SweepProgress(sweeps, stored, repeat=True)
        for _ in range(units):
            progress.done("points", progress.take("points"), ())
        assert progress.sentences(["./mine.py"]) == claims
        stored = progress.positions()
