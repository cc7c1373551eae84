"""Behaviour cloning: make the data's actions likely.

A critic learns the data's values alongside, so that a run which starts from this policy has one.
"""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from anps.algos.protocol import Metrics
from anps.algos.replayed import Batch, Clock, ReplayAlgorithm, ReplayState
from anps.envs.observations import Observations
from anps.networks.agent import Agent, map_layers
from anps.networks.heads import GaussianHead
from anps.settings.off_policy import BCSettings

# Data without noise would shrink the policy's own to nothing, and leave no way to explore later.
_LEAST_LOG_STD = -2.0


class BC(ReplayAlgorithm):
    settings: BCSettings

    def start(self, agent: Agent) -> tuple[dict[str, PyTree], Any]:
        return {"network": agent.network}, None

    def observe(
        self, state: ReplayState, seen: Observations, rewards: Float[Array, " new"], clock: Clock
    ) -> tuple[ReplayState, Metrics]:
        """Its value unit follows the critic's targets, as PPO's does, and not the rewards."""
        rate = jnp.float32(self.settings.rate_at(clock.progress))
        agent = state.agent.adapted_to_observations(seen)
        return state._replace(agent=agent), {"learning_rate": rate}

    def learn(
        self, state: ReplayState, batch: Batch, clock: Clock, key: PRNGKeyArray
    ) -> tuple[ReplayState, Metrics]:
        targets = batch.reward + batch.discount * state.agent.value(*batch.reached)
        state = state._replace(agent=state.agent.adapted_to_targets(targets))

        def loss(state: ReplayState) -> tuple[Float[Array, ""], Metrics]:
            policy: Any
            policy, values, _ = state.agent(*batch.seen)
            surprise = -policy.log_prob(batch.action).mean()
            error = 0.5 * jnp.square((values - targets) / state.agent.value_unit).mean()
            entropy = policy.entropy().mean()
            return surprise + error, {
                "policy_loss": surprise,
                "value_loss": error,
                "entropy": entropy,
            }

        state, metrics = self.descend(state, "network", lambda it: it.agent.network, loss, clock)
        return state._replace(agent=map_layers(GaussianHead, _kept_noisy, state.agent)), metrics


def _kept_noisy(head: GaussianHead) -> GaussianHead:
    return replace(head, log_std=jnp.maximum(head.log_std, _LEAST_LOG_STD))
