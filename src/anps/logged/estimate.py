"""Off-policy evaluation: a policy's mean return, from episodes that another policy played."""

import logging
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from anps.datasets import LOG_PROB_KEY, Dataset, Episode
from anps.errors import UsageError
from anps.logged.probabilities import Probabilities, has_probabilities
from anps.maths.importance import Weighed, effective_sample_size, estimates, weigh
from anps.reports.statistics import Estimate
from anps.runs.store import PathLike
from anps.settings.run import EstimateSettings
from anps.training.policy import Policy, require_policy

_RESAMPLES = 1999
_ENOUGH_EPISODES = 30

log = logging.getLogger("anps")


@dataclass(frozen=True)
class OffPolicyEvaluation:
    estimates: dict[str, Estimate]
    """`ordinary`, `weighted` and `per_decision`, each with its 95% bootstrap interval."""
    effective_sample_size: float
    episodes: int
    behaviour_return: float
    """The plain mean of the recorded returns."""


def estimate(policy: Policy, data: PathLike, **options: Any) -> OffPolicyEvaluation:
    """Estimate the mean return of `policy` from a dataset, by importance sampling.

    `options` are `deterministic` (true: the policy takes its most likely actions), `gamma` (1)
    and `seed`, for the intervals. The data must hold its behaviour policy's probabilities.
    """
    settings = EstimateSettings.parse_strictly(options)
    require_policy(policy, "estimate")
    if not has_probabilities(policy.spaces):
        raise UsageError("Importance sampling can't weigh a Box of whole numbers as actions.")
    if settings.deterministic and policy.spaces.reals:
        raise UsageError(
            "No recorded Box action is ever exactly the most likely one, so only the policy that "
            "samples can be estimated. Pass --sample, or deterministic=False."
        )
    dataset = Dataset(str(data), policy.spaces)
    probabilities = Probabilities(policy, deterministic=settings.deterministic)
    each = [
        weigh(probabilities.logs(x) - _behaviour_logs(x, dataset), x.reward, settings.gamma)
        for x in dataset
    ]
    episodes = Weighed._make(np.array(each).T)
    size = float(effective_sample_size(episodes))
    if not size:
        raise UsageError(
            "Every episode has an action that this policy would never take, so the data says "
            "nothing of its return. Try --sample, or record more or shorter episodes."
        )
    if size < _ENOUGH_EPISODES:
        log.warning(
            f"The {len(each):,} episodes count for only {size:.3g} of this policy's own. With "
            f"fewer than {_ENOUGH_EPISODES}, trust neither the estimates nor their intervals."
        )
    figures = _with_intervals(episodes, settings.seed)
    return OffPolicyEvaluation(figures, size, len(each), float(episodes.total.mean()))


def _behaviour_logs(episode: Episode, dataset: Dataset) -> np.ndarray:
    logs = episode.log_prob
    if logs is None or not np.isfinite(logs).all():
        raise UsageError(
            f"{dataset.name} lacks the probabilities with which its actions were chosen, one "
            f'number a step in infos["{LOG_PROB_KEY}"], and no estimate is sound without them. '
            "`anps record` keeps them, unless it is told to be deterministic."
        )
    return logs


def _with_intervals(episodes: Weighed, seed: int) -> dict[str, Estimate]:
    values = estimates(episodes)
    if len(episodes.total) < 2:
        return {name: Estimate(float(value), None, None) for name, value in values.items()}

    def statistic(*columns: np.ndarray, axis: int = -1) -> np.ndarray:
        return np.array([*estimates(Weighed(*columns)).values()])

    with warnings.catch_warnings():  # A resample in which every weight is 0 has no weighted mean.
        warnings.simplefilter("ignore")
        resampled = stats.bootstrap(
            episodes,
            statistic,
            n_resamples=_RESAMPLES,
            batch=max(1, 10**6 // len(episodes.total)),
            paired=True,
            method="percentile",
            random_state=np.random.default_rng(seed),
        ).bootstrap_distribution
    intervals = np.nanpercentile(resampled, [2.5, 97.5], axis=1).T.tolist()
    pairs = zip(values.items(), intervals, strict=True)
    return {name: Estimate(float(value), *interval) for (name, value), interval in pairs}
