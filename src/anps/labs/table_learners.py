"""A policy gradient, PPO and Q-learning on tables, many runs at once."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.special import softmax

from anps.exact import MDP
from anps.labs.walks import Walks, walk
from anps.maths.losses import clipped_loss

Tables = Float[np.ndarray, "runs states actions"]

CLIP, PASSES = 0.2, 10
ROUND = (25, 4)
"""Steps in a walk, and walks in a round."""


def after_each_pass(
    logits: Tables, walks: Walks, gamma: float, rates: np.ndarray, clip: float, passes: int
) -> Float[np.ndarray, "runs passes states actions"]:
    """Gradient steps on one batch. The first is the plain policy gradient, whatever `clip` is."""
    returns = walks.returns(gamma)
    advantages = returns - returns.mean(axis=2, keepdims=True)
    steps = walks.states, walks.actions, advantages
    return np.asarray(_descend(logits.astype(np.float32), steps, rates, clip, passes))


@partial(jax.jit, static_argnums=4)
@partial(jax.vmap, in_axes=(0, 1, 0, None, None))
def _descend(first: Array, steps: Any, rate: Array, clip: float, passes: int) -> Array:
    states, actions, advantages = steps

    def loss(logits: Array) -> Array:
        ratios = jnp.exp(jax.nn.log_softmax(logits) - jax.nn.log_softmax(first))
        return clipped_loss(ratios[states, actions], advantages, clip).mean()

    def step(logits: Array, _: None) -> tuple[Array, Array]:
        return (logits - rate * jax.grad(loss)(logits),) * 2

    return jax.lax.scan(step, first, length=passes)[1]


class ReplayedQ:
    """Each sweep moves every entry to its mean target over all the steps seen so far."""

    def __init__(self, mdp: MDP, runs: int) -> None:
        self._gamma = mdp.gamma
        self._counts = np.zeros((runs, *mdp.transitions.shape))
        self._rewards, self._values = np.zeros((2, runs, *mdp.rewards.shape))

    def learn(self, walks: Walks, sweeps: int) -> Tables:
        """Gives the greedy policies."""
        taken = (np.arange(len(self._values))[:, None], walks.states, walks.actions)
        np.add.at(self._counts, (*taken, walks.next_states), 1)
        np.add.at(self._rewards, taken, walks.rewards)
        visits = np.maximum(self._counts.sum(axis=-1), 1)
        for _ in range(sweeps):
            later = np.einsum("rsat,rt->rsa", self._counts, self._values.max(axis=-1))
            self._values = (self._rewards + self._gamma * later) / visits
        return np.eye(self._values.shape[-1])[self._values.argmax(axis=-1)]


def learn_online(
    mdp: MDP, method: str, dials: np.ndarray, rounds: int, random: np.random.Generator
) -> list[Tables]:
    """Each round's greedy policies. A run's dial is its step size, or Q-learning's ε."""
    logits = np.zeros((len(dials), *mdp.rewards.shape))
    playing, replayed, greedy = softmax(logits, axis=-1), ReplayedQ(mdp, len(dials)), []
    for _ in range(rounds):
        walks = walk(mdp, playing, random, ROUND)
        if method == "Q-learning":
            greedy.append(replayed.learn(walks, PASSES))
            playing = greedy[-1] + dials[:, None, None] * (mdp.uniform_policy() - greedy[-1])
        else:
            passes = PASSES if method == "PPO" else 1
            logits = after_each_pass(logits, walks, mdp.gamma, dials, CLIP, passes)[:, -1]
            playing = softmax(logits, axis=-1)
            greedy.append(np.eye(logits.shape[-1])[logits.argmax(axis=-1)])
    return greedy
