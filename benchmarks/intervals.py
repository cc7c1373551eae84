"""Figures with their 95% intervals, as the cells of a table."""

from collections.abc import Sequence

import numpy as np

from anps.maths.paired import mean_gain
from anps.reports.statistics import p_value, ratio

Tasks = Sequence[Sequence[float]]


def mean_cell(values: Sequence[float]) -> str:
    """By Student's t."""
    figures = mean_gain(np.array(values), 0.025)
    digits = 0 if max(map(abs, values)) >= 100 else 1
    return _cell(*figures, f",.{digits}f")


def ratio_cell(ours: Tasks, theirs: Tasks, *, interquartile: bool = False) -> str:
    arms = ([np.array(task) for task in arm] for arm in (ours, theirs))
    return _cell(*ratio(*arms, interquartile=interquartile), ".2f")


def chance(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Of so large a difference between two equally good arms."""
    return p_value([np.array(ours)], [np.array(theirs)])


def _cell(value: float, low: float, high: float, style: str) -> str:
    return f"{value:{style}} ({low:{style}} to {high:{style}})".replace("-", "−")
