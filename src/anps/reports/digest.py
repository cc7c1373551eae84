"""One run's metrics, boiled down to a size that does not depend on the run's length."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

_BINS = 200


class Curve(NamedTuple):
    steps: Float[np.ndarray, " points"]
    values: Float[np.ndarray, " points"]


@dataclass(frozen=True)
class Digest:
    env: str
    arm: str
    """What the run stands for in a comparison: an algorithm or a named variant."""
    settings: Mapping[str, Any]
    steps: int
    finished: bool
    curves: Mapping[str, Curve]
    """Each column's mean in successive stretches of the run."""
    means: Mapping[str, float]
    """Each column's mean over the whole run."""
    evaluations: Curve
    tests: list[Curve]
    """The low and the high end of the interval from each test of the verified gate."""
    first_return: float
    """Of the first training episodes to end, when the policy was still close to random."""

    @property
    def final_return(self) -> float:
        return float(self.evaluations.values[-1])

    @property
    def worst_drop(self) -> float:
        """The furthest that an evaluation fell below the best one before it."""
        values = self.evaluations.values
        return float((np.maximum.accumulate(values) - values).max())

    @property
    def update_size(self) -> float:
        """The mean KL between one deployed policy and the next."""
        return self.means.get("commit_kl", self.means.get("step_kl", np.nan))

    @property
    def lifespan(self) -> float:
        """The mean number of rounds for which a deployed policy stood."""
        commit_rate = self.means.get("commit", 1.0)
        return 1 / commit_rate if commit_rate else np.nan


def digest(
    blocks: Iterable[Mapping[str, np.ndarray]],
    env: str,
    arm: str,
    settings: Mapping[str, Any],
) -> Digest:
    """`blocks` are successive pieces of the run's metrics."""
    budget = settings["steps"]
    totals: dict[str, np.ndarray] = {}
    evaluations, first_return, steps = [np.empty((2, 0))], np.nan, 0
    tests = [np.empty((3, 0))]
    for block in blocks:
        bins = np.minimum((block["steps"] - 1) / budget * _BINS, _BINS - 1).astype(int)
        for name, column in block.items():
            known = np.isfinite(column)
            sums = np.bincount(bins[known], column[known], _BINS)
            counts = np.bincount(bins[known], minlength=_BINS)
            totals[name] = totals.get(name, 0) + np.stack([sums, counts])
        evaluations.append(_where_known(block, "eval_return"))
        if "test_low" in block:
            tests.append(_where_known(block, "test_low", "test_high"))
        if np.isnan(first_return):
            first_return = next(filter(np.isfinite, block["behaviour_return"]), np.nan)
        steps = int(block["steps"][-1])

    def curve(name: str) -> Curve:
        filled = totals[name][1] > 0
        return Curve(*(np.divide(*totals[each][:, filled]) for each in ("steps", name)))

    present = [name for name in totals if totals[name][1].any()]
    tested_at, *ends = np.hstack(tests)
    return Digest(
        env=env,
        arm=arm,
        settings=settings,
        steps=steps,
        finished=steps >= budget,
        curves={name: curve(name) for name in present},
        means={name: float(np.divide(*totals[name].sum(axis=1))) for name in present},
        evaluations=Curve(*np.hstack(evaluations)),
        tests=[Curve(tested_at, end) for end in ends],
        first_return=float(first_return),
    )


def _where_known(block: Mapping[str, np.ndarray], *names: str) -> np.ndarray:
    return np.stack([block[name] for name in ("steps", *names)])[:, np.isfinite(block[names[0]])]


def grouped(runs: Iterable[Digest], by: str) -> dict[str, list[Digest]]:
    """Runs under each value of the field `by`, in order of first appearance."""
    groups: dict[str, list[Digest]] = {}
    for run in runs:
        groups.setdefault(getattr(run, by), []).append(run)
    return groups
