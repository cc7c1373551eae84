"""Finite MDPs, on which every quantity of the theory can be computed exactly."""

from anps.exact.bound import Improvement, improvement
from anps.exact.mdp import MDP, greedy, random_mdp
from anps.exact.schemes import NoisyCritic, conservative, policy_iteration, stable_value_iteration

__all__ = [
    "MDP",
    "Improvement",
    "NoisyCritic",
    "conservative",
    "greedy",
    "improvement",
    "policy_iteration",
    "random_mdp",
    "stable_value_iteration",
]
