"""Steps are found in made-up timings, and in the threads of a real host."""

import random
from dataclasses import replace

import pytest

from running import planted
from tokfuzz.compare.bench import Bench
from tokfuzz.compare.lineup import make_lineup
from tokfuzz.compare.repetition import RepetitionScreen
from tokfuzz.compare.thresholds import SIZES, ThresholdSearch, steps_in_time
from tokfuzz.model.threshold import Threshold


def steps(nanoseconds):
    noise = random.Random(0)
    return list(filter(None, steps_in_time(lambda size: nanoseconds(size) * noise.uniform(1, 1.08), SIZES)))


@pytest.mark.parametrize("factor", [0.4, 2, 10])
@pytest.mark.parametrize("threshold", [500, 4096, 77_777])
def test_a_step_in_time_is_found_to_the_byte(threshold, factor):
    assert steps(lambda size: 2000 + size * 100 * (factor if size >= threshold else 1)) == [threshold]


@pytest.mark.parametrize("nanoseconds", [lambda n: 90_000 + n, lambda n: 50 * n, lambda n: n * n / 100])
def test_gradual_growth_is_no_step(nanoseconds):
    assert steps(nanoseconds) == []


def test_the_size_at_which_threads_start_is_found(tmp_path, builtin):
    spec = planted(tmp_path, "UsesAThread")
    with Bench(replace(make_lineup(builtin, [spec], None), max_size=4000)) as bench:
        search = ThresholdSearch(bench)
        search.go_on(float("inf"))
    assert [each for each in search.found if each.sign == "threads"] == [Threshold(spec, 1234, "threads")]


def test_screening_keeps_just_the_texts_that_a_cut_changes(tmp_path, builtin):
    spec = planted(tmp_path, "CutsALineEnd")
    texts = [[("x" * shift, 1), ("ab.\n\n", 700), ("end", 1)] for shift in range(5)]
    with Bench(make_lineup(builtin, [spec], None)) as bench:
        assert RepetitionScreen(bench).irregular("encode", texts) == [2]
