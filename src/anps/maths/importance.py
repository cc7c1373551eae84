"""A policy's mean return from another's episodes, by importance sampling.

With ρₜ = π(aₜ|sₜ) / β(aₜ|sₜ), an episode's weight is w = ρ₀·ρ₁·…, and its return is G.
Episodes lie along the last axis.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

Steps = Float[np.ndarray, "*episodes time"]
PerEpisode = Float[np.ndarray, "*episodes"]

# Keeps sums and squares of weights finite. An estimate that rests on such a weight is useless.
_LARGEST_LOG = 300.0


class Weighed(NamedTuple):
    log_weight: PerEpisode
    total: PerEpisode
    """G."""
    per_decision: PerEpisode
    """Σₜ γᵗ·ρ₀·…·ρₜ·rₜ, since a reward does not depend on later actions."""


def weigh(log_ratios: Steps, rewards: Steps, gamma: float) -> Weighed:
    log_weights = log_ratios.cumsum(axis=-1)
    discounted = rewards * gamma ** np.arange(rewards.shape[-1])
    parts = log_weights[..., -1], discounted.sum(-1), (_exp(log_weights) * discounted).sum(-1)
    return Weighed._make(map(np.asarray, parts))


def estimates(episodes: Weighed) -> dict[str, np.ndarray | np.floating]:
    """Ordinary: mean w·G. Weighted: Σ w·G / Σ w, which is NaN if every weight is 0."""
    return {
        "ordinary": (_exp(episodes.log_weight) * episodes.total).mean(axis=-1),
        "weighted": (_shares(episodes.log_weight) * episodes.total).sum(axis=-1),
        "per_decision": episodes.per_decision.mean(axis=-1),
    }


def effective_sample_size(episodes: Weighed) -> np.ndarray:
    """(Σ w)² / Σ w²: about how many episodes of π's own would say as much."""
    return np.asarray(np.nan_to_num(1 / np.square(_shares(episodes.log_weight)).sum(axis=-1)))


def _shares(log_weights: PerEpisode) -> PerEpisode:
    with np.errstate(invalid="ignore"):
        weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def _exp(logs: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(logs, _LARGEST_LOG))
