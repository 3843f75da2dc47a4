from dataclasses import replace
from itertools import accumulate

from hypothesis import given
from hypothesis import strategies as st

from made_up import FINDING
from tokfuzz.model.outcome import Failure
from tokfuzz.model.results import END_OF_TEXT, pack
from tokfuzz.output.html.alignment import align
from tokfuzz.output.html.glyphs import glyphs
from tokfuzz.output.html.plot import BOTTOM, LEFT, RIGHT, TOP, plot

TOKENS = {1: "a", 2: "aa", 3: "aaa", 4: "é", 5: "\udcc3", 6: "\udca9", 7: "b"}


def aligned(expected, actual):
    return align(replace(FINDING, expected=pack(expected), actual=pack(actual), tokens=TOKENS))


def shown(row):
    return [(cell.role, "".join(text for _, text in cell.glyphs), cell.width) for cell in row]


def test_tokens_meet_at_byte_offsets():
    result = aligned([7, 4, 3, 1], [7, 5, 6, 2, 2])
    assert result.ruler == ["0", "1", "2", "3", "5", "6"]
    assert [width for *_, width in shown(result.rows["expected"])] == [1, 2, 2, 1]
    assert shown(result.rows["actual"]) == [
        ("same", "b", 1),
        ("differs", "C3", 1),
        ("differs", "A9", 1),
        ("differs", "aa", 1),
        ("differs", "aa", 2),
    ]


def test_a_gap_keeps_the_rest_in_step():
    result = aligned([1, 4, 7], [1, 7])
    assert shown(result.rows["actual"]) == [("same", "a", 1), ("gap", "", 1), ("same", "b", 1)]


def test_a_difference_deep_in_a_long_outcome():
    result = aligned([2] * 100_000 + [2] + [7] * 50, [2] * 100_000 + [1, 1] + [7] * 50)
    assert result.ruler[:6] == ["", "199,994", "199,996", "199,998", "200,000", "200,001"]
    assert len(result.rows["expected"]) == 9


def test_offsets_are_relative_when_earlier_tokens_are_unknown():
    assert aligned([99, 1, 1, 1, 2], [99, 1, 1, 1, 7]).ruler == ["", "-3", "-2", "-1", "+0", "+1"]


def test_decoded_text():
    result = align(replace(FINDING, expected="a b\n", actual="ab\n"))
    assert shown(result.rows["expected"]) == [("same", "a", 1), ("differs", "␣", 1), ("same", "b\\n", 1)]


def test_failures_have_no_row():
    crashed = replace(FINDING, actual=Failure("crash", "abort"))
    assert list(align(crashed).rows) == ["expected"]
    assert align(replace(crashed, expected=None)) is None


IDS = st.lists(st.sampled_from([*TOKENS, 99, END_OF_TEXT]), max_size=30)


@given(IDS, IDS, IDS, IDS)
def test_rows_fit_the_ruler_and_show_a_difference(before, expected, actual, after):
    result = aligned(before + expected + after, before + actual + after)
    for row in result.rows.values():
        assert all(cell.width > 0 for cell in row)
        assert len(result.ruler) - list(accumulate(cell.width for cell in row))[-1] in (-1, 0, 1)
    roles = {cell.role for row in result.rows.values() for cell in row}
    assert ("differs" in roles) == (expected != actual)


def test_hidden_characters_and_runs_are_spelled_out():
    assert glyphs("\u200b\udc80") == (("escape", "\\u200b\\udc80"),)
    assert glyphs("\\n\n") == (("plain", "\\n"), ("escape", "\\n"))
    assert glyphs(" " * 1000) == (("space", "␣"), ("remark", "×1,000"))


@given(st.floats(0, 1e7), st.integers(0, 10**7))
def test_a_plot_stays_in_its_frame(seconds, count):
    drawn = plot("findings", [(0.0, 0), (seconds, count)])
    assert all(LEFT <= x <= RIGHT for x, _ in drawn.x_ticks)
    assert 2 <= len(drawn.y_ticks) <= 6
    assert TOP <= float(drawn.line.rpartition("V")[2]) <= BOTTOM
