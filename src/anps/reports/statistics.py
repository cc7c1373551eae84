"""Statistics over seeds and tasks, after Agarwal et al. (2021).

A `Scores` holds one array for each task, with one entry a seed. Tasks are strata: resampling
never moves a score from one to another.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import stats

Scores = Sequence[Float[np.ndarray, "... seeds"]]

_RESAMPLES = 4_999


class Estimate(NamedTuple):
    """A figure with its 95% interval, which is None when a task has only one seed."""

    value: float
    low: float | None
    high: float | None


def relative_scores(
    scores: Float[np.ndarray, " seeds"], baseline: float, start: float, span: float
) -> Float[np.ndarray, " seeds"]:
    """0 is where training started and 1 is the baseline's mean, whatever the returns' signs.

    Where the baseline has gained almost nothing, a tenth of `span` stands in for its gain, so that
    one such task cannot swamp the others.
    """
    gain = max(baseline - start, span / 10)
    return 1 + (scores - baseline) / (gain or 1.0)


def interquartile_mean(scores: Scores) -> Estimate:
    return _bootstrapped(_middle_half, scores)


def ratio(scores: Scores, baseline: Scores, *, interquartile: bool = False) -> Estimate:
    """Of two means over tasks and seeds. The interval allows for the luck of both sides."""
    average = _middle_half if interquartile else lambda tasks: np.concatenate(tasks, -1).mean(-1)
    return _bootstrapped(lambda ours, theirs: average(ours) / average(theirs), scores, baseline)


def probability_of_improvement(scores: Scores, baseline: Scores) -> Estimate:
    """The chance that a run beats a run of the baseline on a random task. Ties count ½."""
    return _bootstrapped(_win_rate, scores, baseline)


def p_value(scores: Scores, baseline: Scores) -> float:
    """How often dealing each task's runs out at random gives a win rate at least this far from ½.

    Unlike a bootstrap interval, this stays valid with very few seeds.
    """
    random = np.random.default_rng(0)
    dealt = [
        np.split(
            random.permuted(np.tile([*ours, *theirs], (_RESAMPLES, 1)), axis=1), [len(ours)], 1
        )
        for ours, theirs in zip(scores, baseline, strict=True)
    ]
    by_chance = np.abs(_win_rate(*zip(*dealt, strict=True)) - 0.5)
    as_extreme = by_chance >= abs(_win_rate(scores, baseline) - 0.5) - 1e-12
    return float((as_extreme.sum() + 1) / (_RESAMPLES + 1))


def _middle_half(scores: Scores) -> np.ndarray:
    return stats.trim_mean(np.concatenate(scores, -1), 0.25, -1)


def _win_rate(scores: Scores, baseline: Scores) -> np.ndarray:
    def on_task(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        count, rivals = ours.shape[-1], theirs.shape[-1]
        ranks = stats.rankdata(np.concatenate([ours, theirs], -1), axis=-1)
        return (ranks[..., :count].mean(-1) - (count + 1) / 2) / rivals  # Mann and Whitney's U.

    return np.mean([on_task(*pair) for pair in zip(scores, baseline, strict=True)], axis=0)


def _bootstrapped(statistic: Callable[..., np.ndarray], *arms: Scores) -> Estimate:
    value = float(statistic(*arms))
    if any(len(task) < 2 for arm in arms for task in arm):
        return Estimate(value, None, None)
    random = np.random.default_rng(0)
    resampled = [[random.choice(task, (_RESAMPLES, len(task))) for task in arm] for arm in arms]
    return Estimate(value, *np.percentile(statistic(*resampled), [2.5, 97.5]).tolist())
