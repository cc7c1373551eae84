"""Trajectories sampled from a finite MDP."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from anps.exact import MDP
from anps.maths.returns import monte_carlo_returns

Indices = Int[np.ndarray, "time *walks"]
Series = Float[np.ndarray, "time *walks"]


class Walks(NamedTuple):
    states: Indices
    actions: Indices
    rewards: Series
    next_states: Indices

    @property
    def never(self) -> np.ndarray:
        """Flags for the estimators: these walks have no episode ends."""
        return np.zeros(self.rewards.shape, bool)

    def returns(self, gamma: float, next_values: Series | None = None) -> Series:
        """From each step on. Past the last one they are `next_values`, or else nothing."""
        later = np.zeros_like(self.rewards) if next_values is None else next_values
        return np.asarray(_returns(self.rewards, later, self.never, self.never, gamma))


def walk(
    mdp: MDP,
    policy: Float[np.ndarray, "*runs states actions"],
    random: np.random.Generator,
    shape: tuple[int, int],
    first: tuple[np.ndarray, np.ndarray] | None = None,
) -> Walks:
    """`shape` is (time, walks), for each policy. `first` fixes the first states and actions."""
    time, walks = shape[0], (*policy.shape[:-2], shape[1])
    moves, choices = mdp.transitions.cumsum(axis=-1), policy.cumsum(axis=-1)

    def draw(thresholds: np.ndarray) -> np.ndarray:
        return (random.random((*walks, 1)) > thresholds[..., :-1]).sum(axis=-1)

    states, actions = first or (draw(mdp.start.cumsum()), None)
    steps = []
    for _ in range(time):
        if actions is None:
            actions = draw(np.take_along_axis(choices, states[..., None], axis=-2))
        reached = draw(moves[states, actions])
        steps.append((states, actions, mdp.rewards[states, actions].astype(np.float32), reached))
        states, actions = reached, None
    return Walks._make(map(np.array, zip(*steps, strict=True)))


def exact_gradient(mdp: MDP, policy: Float[np.ndarray, "states actions"]) -> np.ndarray:
    """Of (1 − γ)·J with respect to a softmax policy's logits: d(s, a)·A(s, a)."""
    return mdp.occupancy(policy) * advantages(mdp, policy)


def advantages(mdp: MDP, policy: Float[np.ndarray, "states actions"]) -> np.ndarray:
    return mdp.action_values(policy) - mdp.values(policy)[:, None]


def score_terms(
    policy: Float[np.ndarray, "states actions"],
    states: Int[np.ndarray, " samples"],
    actions: Int[np.ndarray, " samples"],
    weights: Float[np.ndarray, " samples"],
) -> tuple[Float[np.ndarray, "states actions"], float]:
    """The mean of weight·∇log π(a|s) over samples, and the total variance of one sample."""
    terms = weights[:, None] * (np.eye(policy.shape[1])[actions] - policy[states])
    mean = np.array([np.bincount(states, x, len(policy)) for x in terms.T]).T / len(states)
    return mean, float(np.square(terms).sum(axis=1).mean() - np.square(mean).sum())


_returns = jax.jit(monte_carlo_returns)
