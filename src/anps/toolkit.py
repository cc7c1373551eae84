"""The parts from which to build an algorithm of your own. See `anps.register`."""

from anps.algos.clipped_step import Learner, improve, observe, start_learning
from anps.algos.ppo import PPO
from anps.algos.protocol import Algorithm
from anps.algos.rollouts import critique, log_probs_of, values_of
from anps.envs.protocols import Transition
from anps.maths.returns import (
    gae,
    monte_carlo_returns,
    n_step_returns,
    retrace_advantages,
    vtrace_targets,
)
from anps.networks.agent import Agent
from anps.networks.kinds import build_agent
from anps.settings.algorithms import AlgorithmSettings
from anps.settings.on_policy import PPOSettings

__all__ = [
    "PPO",
    "Agent",
    "Algorithm",
    "AlgorithmSettings",
    "Learner",
    "PPOSettings",
    "Transition",
    "build_agent",
    "critique",
    "gae",
    "improve",
    "log_probs_of",
    "monte_carlo_returns",
    "n_step_returns",
    "observe",
    "retrace_advantages",
    "start_learning",
    "values_of",
    "vtrace_targets",
]
