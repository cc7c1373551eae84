"""Figures with their 95% intervals, as the cells of a table."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import stats

from anps.maths.paired import mean_gain

_RESAMPLES = 9999


def mean_cell(values: Sequence[float]) -> str:
    """By Student's t."""
    figures = mean_gain(np.array(values), 0.025)
    digits = 0 if max(map(abs, values)) >= 100 else 1
    return _cell(*figures, f",.{digits}f")


def ratio_cell(
    ours: Sequence[Sequence[float]],
    theirs: Sequence[Sequence[float]],
    average: Callable[..., np.ndarray] = np.mean,
) -> str:
    """Of two averages over tasks and seeds. Both sides' seeds are resampled within each task."""
    random = np.random.default_rng(0)

    def averages(tasks: Sequence[Sequence[float]]) -> tuple[float, np.ndarray]:
        resampled = [random.choice(task, (_RESAMPLES, len(task))) for task in tasks]
        return float(average(np.hstack(tasks), axis=0)), average(np.hstack(resampled), axis=1)

    (top, tops), (bottom, bottoms) = averages(ours), averages(theirs)
    return _cell(top / bottom, *np.percentile(tops / bottoms, [2.5, 97.5]), ".2f")


def interquartile_mean(values: np.ndarray, axis: int) -> np.ndarray:
    return stats.trim_mean(values, 0.25, axis)


def _cell(value: float, low: float, high: float, style: str) -> str:
    return f"{value:{style}} ({low:{style}} to {high:{style}})".replace("-", "−")
