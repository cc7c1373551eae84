"""Deep deterministic policy gradient (Lillicrap et al., 2016)."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from anps.algos.actor_q import ActorQAlgorithm
from anps.algos.protocol import Metrics
from anps.algos.replayed import Batch, Clock, ReplayState
from anps.networks.agent import Agent
from anps.settings.off_policy import DDPGSettings


class DDPG(ActorQAlgorithm):
    settings: DDPGSettings

    def explore(self, agent: Agent, clock: Clock) -> tuple[Agent, Metrics]:
        noise = jnp.where(clock.is_warm, self.settings.action_noise, self.settings.warmup_noise)
        log_std = jnp.full_like(agent.network.actor.head.log_std, jnp.log(noise))
        return eqx.tree_at(lambda it: it.network.actor.head.log_std, agent, log_std), {}

    def learn(
        self, state: ReplayState, batch: Batch, clock: Clock, key: PRNGKeyArray
    ) -> tuple[ReplayState, Metrics]:
        target, reached = state.target.network, state.target.inputs(*batch.reached)
        later = target.lower_values(reached, target.actor(reached).mode())
        state, critic_metrics = self.fit_critics(state, batch, later, clock)

        def loss(network: Any, inputs: list[Array]) -> tuple[Float[Array, ""], Metrics]:
            shortfall = -network.critics[0](inputs, network.actor(inputs).mode()).mean()
            return shortfall, {"policy_loss": shortfall}

        state, metrics = self.fit_actor(state, batch, loss, clock)
        return state, critic_metrics | metrics
