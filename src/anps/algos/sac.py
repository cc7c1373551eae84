"""Soft actor-critic with a learned temperature (Haarnoja et al., 2018).

A critic gives the soft value in two parts, the rewards' and the entropy's. The actor climbs their
sum, and `policy.value` reports the first, which is in the environment's own units.
"""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from anps.algos.actor_q import ActorQAlgorithm
from anps.algos.protocol import Metrics
from anps.algos.replayed import Batch, Clock, ReplayState
from anps.networks.agent import Agent
from anps.settings.off_policy import SACSettings


class SAC(ActorQAlgorithm):
    """Its own state is the log of the temperature."""

    settings: SACSettings

    def start(self, agent: Agent) -> tuple[dict[str, PyTree], Any]:
        log_temperature = jnp.log(jnp.float32(self.settings.initial_temperature))
        return super().start(agent)[0] | {"temperature": log_temperature}, log_temperature

    def learn(
        self, state: ReplayState, batch: Batch, clock: Clock, key: PRNGKeyArray
    ) -> tuple[ReplayState, Metrics]:
        temperature = jnp.exp(state.own)
        next_noise, noise = state.agent.noise(key, (2, len(batch.reward)))
        reached = state.agent.inputs(*batch.reached)
        policy = state.agent.network.actor(reached)
        later = state.target.network.lower_values(reached, policy.sample(next_noise))
        later = later.at[:, 1].add(-temperature * policy.log_prob_of_sample(next_noise))
        state, critic_metrics = self.fit_critics(state, batch, later, clock)

        def loss(network: Any, inputs: list[Array]) -> tuple[Float[Array, ""], Metrics]:
            policy = network.actor(inputs)
            entropy = -policy.log_prob_of_sample(noise).mean()
            value = network.lower_values(inputs, policy.sample(noise)).sum(axis=1).mean()
            shortfall = -(value + temperature * entropy)
            return shortfall, {"policy_loss": shortfall, "entropy": entropy}

        state, metrics = self.fit_actor(state, batch, loss, clock)
        excess = metrics["entropy"] - self.settings.target_entropy * noise.shape[1]
        state, _ = self.descend(
            state, "temperature", lambda it: it.own, lambda it: (it.own * excess, {}), clock
        )
        return state, critic_metrics | metrics | {"temperature": temperature}
