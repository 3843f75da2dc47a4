"""Computes the SVG coordinates for plotting a count, such as findings, against a campaign's time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 480, 124
LEFT, RIGHT, TOP, BOTTOM = 52, 460, 10, 102
_TIME_UNITS = ((3600, "h"), (60, "min"), (1, "s"))


@dataclass(frozen=True)
class Plot:
    name: str
    last: int
    line: str
    """An SVG path."""
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def plot(name: str, points: Sequence[tuple[float, int]]) -> Plot:
    """`points` are (seconds, count), in order of time."""
    seconds = max(points[-1][0], 1.0)
    most = max(1, *(count for _, count in points))
    step = max(1, round(_round_step(most / 4)))
    top = step * math.ceil(most / step)

    def x(at: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * at / seconds, 1)

    def y(count: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * count / top, 1)

    line = f"M{x(points[0][0])} {y(points[0][1])}" + "".join(f"H{x(at)}V{y(n)}" for at, n in points[1:])
    size, unit = next(((s, u) for s, u in _TIME_UNITS if seconds >= 3 * s), _TIME_UNITS[-1])
    stride = _round_step(seconds / size / 5)
    times = [i * stride for i in range(int(seconds / size / stride) + 1)]
    return Plot(
        name,
        points[-1][1],
        line,
        [(x(at * size), f"{at:g} {unit}" if at else "0") for at in times],
        [(y(count), f"{count:,}") for count in range(0, top + 1, step)],
    )


def _round_step(least: float) -> float:
    """The smallest of 1, 2, 5, 10, 20 and so on that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
