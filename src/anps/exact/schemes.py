"""Policy iteration with an imperfect critic: ordinary, conservative, and with stable values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anps.exact.bound import Improvement, improvement
from anps.exact.mdp import MDP, Table, greedy

Improve = Callable[[Table, Table], Table]
"""From a policy and an estimate of action values to a better policy."""


class Update(NamedTuple):
    policy: Table
    improvement: Improvement
    rounds: int


@dataclass(frozen=True)
class NoisyCritic:
    """Averages noisy samples of the true action values, so it errs most where data is scarce."""

    random: np.random.Generator
    noise: float
    """The standard deviation of a sample, and of the guess where there is none."""
    samples: int
    """Drawn in each round."""

    def fit(self, truth: Table) -> Callable[[Table], tuple[Table, Table]]:
        """A function that learns from one more round of an occupancy: (q, all data so far)."""
        counts = np.zeros_like(truth)
        errors = self.noise * self.random.normal(size=truth.shape)

        def train_on(occupancy: Table) -> tuple[Table, Table]:
            shares = occupancy.ravel() / occupancy.sum()
            drawn = self.random.multinomial(self.samples, shares).reshape(truth.shape)
            counts[:] += drawn
            errors[:] += self.noise * np.sqrt(drawn) * self.random.normal(size=truth.shape)
            return truth + errors / (1 + counts), counts / counts.sum()

        return train_on


def conservative(step: float) -> Improve:
    """Conservative policy iteration's step: only `step` of the way to the greedy policy."""
    return lambda policy, q: (1 - step) * policy + step * greedy(policy, q)


def policy_iteration(
    mdp: MDP, critic: NoisyCritic, improve: Improve = greedy, rounds: int = 1
) -> Iterator[Update]:
    """Endless updates, each after `rounds` rounds of the current policy's own data."""
    policy = mdp.uniform_policy()
    while True:
        train_on, occupancy = critic.fit(mdp.action_values(policy)), mdp.occupancy(policy)
        for _ in range(rounds):
            q, data = train_on(occupancy)
        policy, old = improve(policy, q), policy
        yield Update(policy, improvement(mdp, old, policy, q, data), rounds)


def stable_value_iteration(
    mdp: MDP,
    critic: NoisyCritic,
    improve: Improve = greedy,
    threshold: float = 0.01,
    max_hold: int = 8,
) -> Iterator[Update]:
    """SV-API: endless commits, each once the critic has settled on the behaviour policy's data."""
    target = mdp.uniform_policy()
    while True:
        train_on, behaviour = critic.fit(mdp.action_values(target)), target
        q, held, settled = np.full_like(target, np.nan), 0, False
        while not settled and held < max_hold:
            occupancy, before = mdp.occupancy(behaviour), q
            q, data = train_on(occupancy)
            behaviour, held = improve(behaviour, q), held + 1
            change, size = (occupancy * np.abs(q - before)).sum(), (occupancy * np.abs(q)).sum()
            settled = change < threshold * size
        target, old = behaviour, target
        yield Update(target, improvement(mdp, old, target, q, data), held)
