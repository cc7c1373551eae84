"""Proximal Policy Optimisation (Schulman et al., 2017)."""

import equinox as eqx
import jax
from jaxtyping import Array, Float, PRNGKeyArray

from anps.algos.clipped_step import Learner, improve, observe, start_learning
from anps.algos.protocol import Metrics
from anps.algos.rollouts import critique, policy_distances
from anps.envs.protocols import Transition
from anps.envs.spaces import Spaces
from anps.maths.returns import gae
from anps.networks.agent import Agent, build_agent
from anps.settings.algorithms import PPOSettings


class PPO(eqx.Module):
    settings: PPOSettings

    def init(self, spaces: Spaces, key: PRNGKeyArray) -> Learner:
        return start_learning(build_agent(spaces, self.settings, key), self.settings)

    def behaviour(self, state: Learner) -> Agent:
        return state.agent

    def deployed(self, state: Learner, *, finished: bool) -> Agent:
        return state.agent

    def update(
        self, state: Learner, rollout: Transition, progress: Float[Array, ""], key: PRNGKeyArray
    ) -> tuple[Learner, Metrics]:
        settings = self.settings
        improve_key, measure_key = jax.random.split(key)

        values, residuals = critique(state.agent, rollout, settings.gamma)
        advantages = gae(residuals, rollout.ended, settings.gamma, settings.gae_lambda)
        learner, metrics = improve(
            state, rollout, advantages, values + advantages, settings, progress, improve_key
        )
        learner = observe(learner, rollout)

        step = policy_distances(
            "step", (state.agent, rollout), (learner.agent, rollout), measure_key
        )
        return learner, metrics | step
