"""The geometry of line charts, which the page's template draws as SVG.

Every run writes a page, and loading Matplotlib would take longer than many runs do.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from jaxtyping import Float

from anps.reports.digest import Curve

LEFT, RIGHT, TOP, BOTTOM = 56, 500, 10, 220
_MOST_POINTS = 400


@dataclass(frozen=True)
class Series:
    """The mean of several seeds' curves, in a band from the lowest to the highest."""

    colour: int
    curves: Sequence[Curve]
    marks: Sequence[float] = ()
    """Steps to flag along the foot of the chart."""
    level: float | None = None
    """A value to rule across the chart."""
    dots: Literal["filled", "hollow"] | None = None
    """Draw a bar and such a dot at each step, and nothing between them."""


@dataclass(frozen=True)
class Drawn:
    colour: int
    line: str
    band: str
    bars: list[list[float]]
    """Across, then the low, middle and high point."""
    dots: str | None
    marks: list[float]
    level: float | None


@dataclass
class Chart:
    title: str
    note: str
    x_ticks: dict[float, str] = field(default_factory=dict)
    y_ticks: dict[float, str] = field(default_factory=dict)
    series: list[Drawn] = field(default_factory=list)


def line_chart(
    title: str, note: str, series: Sequence[Series], last_step: int, *, logarithmic: bool = False
) -> Chart | None:
    """None if there is nothing to draw."""

    def scaled(values: Sequence[float] | np.ndarray) -> np.ndarray:
        array = np.asarray(values)
        return np.log10(array.clip(min=1e-6)) if logarithmic else array

    tables = [
        (each, _spread(each.curves)) for each in series if any(len(c.steps) for c in each.curves)
    ]
    if not tables:
        return None
    levels = [each.level for each, _ in tables if each.level is not None]
    heights = scaled(np.concatenate([levels, *(table[1:].ravel() for _, table in tables)]))
    y_values = _ticks(heights.min(), heights.max(), least_step=1 if logarithmic else 0)

    def x(steps: Sequence[float] | np.ndarray) -> np.ndarray:
        return np.interp(np.asarray(steps), [0, last_step], [LEFT, RIGHT]).round(1)

    def y(heights: np.ndarray) -> np.ndarray:
        return np.interp(heights, y_values[[0, -1]], [BOTTOM, TOP]).round(1)

    x_values = [value for value in _ticks(0, last_step) if value <= last_step]
    y_labels = [_short(10.0**value if logarithmic else value) for value in y_values]
    chart = Chart(title, note)
    chart.x_ticks = dict(zip(x(x_values).tolist(), map(_short, x_values), strict=True))
    chart.y_ticks = dict(zip(y(y_values).tolist(), y_labels, strict=True))
    for each, table in tables:
        across, (low, mean, high) = x(table[0]), y(scaled(table[1:]))
        band = f"{_points(across, low)} {_points(across[::-1], high[::-1])}"
        # The last point twice, so that a curve of one point shows as a dot.
        line = f"{_points(across, mean)} {_points(across[-1:], mean[-1:])}"
        level = None if each.level is None else float(y(scaled([each.level]))[0])
        bars = np.stack([across, low, mean, high], axis=1).tolist()
        line, band, bars = ("", "", bars) if each.dots else (line, band, [])
        marks = x(each.marks).tolist()
        chart.series.append(Drawn(each.colour, line, band, bars, each.dots, marks, level))
    return chart


def _spread(curves: Sequence[Curve]) -> Float[np.ndarray, "4 points"]:
    """Steps, and the lowest, mean and highest value among the curves that reach each."""
    steps = np.unique(np.concatenate([curve.steps for curve in curves]))
    steps = steps[np.unique(np.linspace(0, len(steps) - 1, _MOST_POINTS).round().astype(int))]
    rows = [np.interp(steps, *c, left=np.nan, right=np.nan) for c in curves if len(c.steps)]
    return np.stack([steps, np.nanmin(rows, 0), np.nanmean(rows, 0), np.nanmax(rows, 0)])


def _ticks(low: float, high: float, least_step: float = 0) -> Float[np.ndarray, " ticks"]:
    """Round numbers that enclose `low` and `high`."""
    span = max(high - low, 1e-2 * abs(high)) or 1.0
    unit = 10.0 ** math.floor(math.log10(span / 5))
    step = max(least_step, next(unit * size for size in (1, 2, 5, 10) if span / (unit * size) <= 5))
    first = math.floor(low / step)
    return np.arange(first, max(math.ceil(high / step), first + 1) + 1) * step


def _short(value: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}"


def _points(xs: np.ndarray, ys: np.ndarray) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in zip(xs, ys, strict=True))
