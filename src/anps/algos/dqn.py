"""Deep Q-learning (Mnih et al., 2015), with double Q-learning (van Hasselt et al., 2016).

On logged data it adds the conservative term of Kumar et al. (2020).
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from anps.algos.exploration import epsilon_at, with_epsilon
from anps.algos.protocol import Metrics
from anps.algos.replayed import Batch, Clock, ReplayAlgorithm, ReplayState
from anps.networks.agent import Agent
from anps.settings.off_policy import DQNSettings


class DQN(ReplayAlgorithm):
    """Its own state is the number of environment steps since the target network was due."""

    settings: DQNSettings

    def start(self, agent: Agent) -> tuple[dict[str, PyTree], Any]:
        return {"values": agent.network.values}, jnp.float32(0)

    def explore(self, agent: Agent, clock: Clock) -> tuple[Agent, Metrics]:
        epsilon = epsilon_at(self.settings, jnp.where(clock.is_warm, clock.progress, 0.0))
        return with_epsilon(agent, epsilon), {"epsilon": agent.network.policy_head.epsilon}

    def learn(
        self, state: ReplayState, batch: Batch, clock: Clock, key: PRNGKeyArray
    ) -> tuple[ReplayState, Metrics]:
        settings, unit = self.settings, state.agent.value_unit
        judge = state.target.policy(*batch.reached)
        chooser = state.agent.policy(*batch.reached) if settings.double_q else judge
        targets = batch.reward / unit + batch.discount * judge.value_of(chooser.mode())

        def loss(state: ReplayState) -> tuple[Float[Array, ""], Metrics]:
            policy = state.agent.policy(*batch.seen)
            taken = policy.value_of(batch.action)
            # Squared, since Huber's loss would undervalue rare large rewards.
            error = 0.5 * jnp.square(taken - targets).mean()
            optimism = (jax.nn.logsumexp(policy.allowed_values, axis=1) - taken).mean()
            metrics = {"value_loss": error, "action_value": taken.mean() * unit}
            return error + settings.conservative_coef * optimism, metrics

        state, metrics = self.descend(
            state, "values", lambda it: it.agent.network.values, loss, clock
        )
        waited = state.own + settings.update_every
        is_due = waited >= settings.target_every
        target = jax.lax.cond(is_due, lambda: state.agent, lambda: state.target)
        state = state._replace(target=target, own=waited % settings.target_every)
        return state, metrics | {"target_syncs": is_due.astype(jnp.int32)}
