"""A finite MDP, and its values and occupancies by linear algebra."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from anps.errors import UsageError

Table = Float[np.ndarray, "states actions"]
"""A policy, action values or an occupancy."""
PerState = Float[np.ndarray, " states"]


@dataclass(frozen=True, eq=False)
class MDP:
    """An episode's end is a state that leads only to itself, with no reward."""

    transitions: Float[np.ndarray, "states actions states"]
    rewards: Table
    start: PerState
    gamma: float

    def __post_init__(self) -> None:
        states, actions = self.rewards.shape
        if (self.transitions.shape, self.start.shape) != ((states, actions, states), (states,)):
            raise UsageError("The shapes must be (S, A, S), (S, A) and (S,).")
        for name, rows in {"transitions": self.transitions, "start": self.start}.items():
            if (rows < 0).any() or not np.allclose(rows.sum(axis=-1), 1):
                raise UsageError(f"{name} must hold probabilities that sum to 1.")
        if not 0 <= self.gamma < 1:
            raise UsageError("gamma must be at least 0 and under 1.")

    @property
    def is_terminal(self) -> Bool[np.ndarray, " states"]:
        stays = np.einsum("sas->sa", self.transitions) == 1
        return (stays & (self.rewards == 0)).all(axis=1)

    def uniform_policy(self) -> Table:
        return np.full(self.rewards.shape, 1 / self.rewards.shape[1])

    def values(self, policy: Table) -> PerState:
        """V = (I − γ·P_π)⁻¹ r_π."""
        return np.linalg.solve(self._system(policy), (policy * self.rewards).sum(axis=1))

    def action_values(self, policy: Table) -> Table:
        return self.rewards + self.gamma * self.transitions @ self.values(policy)

    def start_value(self, policy: Table) -> float:
        """J, the expected discounted return."""
        return float(self.start @ self.values(policy))

    def occupancy(self, policy: Table) -> Table:
        """The discounted share of time spent on each state and action. It sums to 1."""
        states = (1 - self.gamma) * np.linalg.solve(self._system(policy).T, self.start)
        return states.clip(min=0)[:, None] * policy

    def optimal_policy(self) -> Table:
        """By policy iteration, which ends when no action is better by more than rounding."""
        policy = self.uniform_policy()
        while True:
            q = self.action_values(policy)
            if (q.max(axis=1) - (policy * q).sum(axis=1)).max() <= 1e-11 * np.abs(q).max():
                return policy
            policy = greedy(policy, q)

    def _system(self, policy: Table) -> Float[np.ndarray, "states states"]:
        chain = np.einsum("sa,sat->st", policy, self.transitions)
        return np.eye(len(chain)) - self.gamma * chain


def greedy(policy: Table, q: Table) -> Table:
    """The improvement step of policy iteration: the best action by `q`, whatever `policy` was."""
    return np.eye(q.shape[1])[q.argmax(axis=1)]


def random_mdp(
    random: np.random.Generator, states: int = 20, actions: int = 4, gamma: float = 0.9
) -> MDP:
    """Each action leads mostly to a few states, so that policies differ in where they go."""
    transitions = random.dirichlet(np.full(states, 1 / states), (states, actions))
    return MDP(transitions, random.random((states, actions)), np.eye(states)[0], gamma)
