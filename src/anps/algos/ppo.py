"""Proximal Policy Optimisation (Schulman et al., 2017)."""

from typing import Any, ClassVar

import equinox as eqx
import jax
from jaxtyping import Array, Float, PRNGKeyArray

from anps.algos.clipped_step import Learner, improve, observe, start_learning
from anps.algos.protocol import Metrics
from anps.algos.rollouts import PerStep, critique, policy_distances
from anps.envs.protocols import Transition
from anps.envs.spaces import Spaces
from anps.maths.returns import gae
from anps.networks.agent import Agent
from anps.networks.kinds import build_agent
from anps.settings.on_policy import PPOSettings


class PPO(eqx.Module):
    settings: PPOSettings
    objective: ClassVar[Any] = None
    """An `Objective` in place of the clipped loss."""

    def init(self, spaces: Spaces, key: PRNGKeyArray) -> Learner:
        return start_learning(build_agent(spaces, self.settings, key), self.settings)

    def behaviour(self, state: Learner) -> Agent:
        return state.agent

    def deployed(self, state: Learner, *, finished: bool) -> Agent:
        return state.agent

    def update(
        self, state: Learner, rollout: Transition, progress: Float[Array, ""], key: PRNGKeyArray
    ) -> tuple[Learner, Metrics]:
        improve_key, measure_key = jax.random.split(key)
        estimates = self.estimate(state.agent, rollout)
        learner, metrics = improve(
            state, rollout, *estimates, self.settings, progress, improve_key, self.objective
        )
        learner = observe(learner, rollout)

        step = policy_distances(
            "step", (state.agent, rollout), (learner.agent, rollout), measure_key
        )
        return learner, metrics | step

    def estimate(self, agent: Agent, rollout: Transition) -> tuple[PerStep, PerStep]:
        """Advantages, and the critic's targets."""
        settings = self.settings
        values, residuals = critique(agent, rollout, settings.gamma)
        advantages = gae(residuals, rollout.ended, settings.gamma, settings.gae_lambda)
        return advantages, values + advantages
