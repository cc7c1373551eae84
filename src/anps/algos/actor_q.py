"""The steps that DDPG, TD3 and SAC share: fit the critics, climb them, let the targets follow."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PyTree

from anps.algos.protocol import Metrics
from anps.algos.replayed import Batch, Clock, ReplayAlgorithm, ReplayState
from anps.networks.agent import Agent
from anps.settings.off_policy import ActorQSettings


class ActorQAlgorithm(ReplayAlgorithm):
    settings: ActorQSettings

    def start(self, agent: Agent) -> tuple[dict[str, PyTree], Any]:
        return {"actor": agent.network.actor, "critics": agent.network.critics}, None

    def fit_critics(
        self, state: ReplayState, batch: Batch, later: Float[Array, "batch parts"], clock: Clock
    ) -> tuple[ReplayState, Metrics]:
        """`later` is the value of what each step reached. Rewards belong to its first part."""
        inputs, unit = state.agent.inputs(*batch.seen), state.agent.value_unit
        targets = (batch.discount[:, None] * later).at[:, 0].add(batch.reward / unit)
        actions = batch.action.clip(-1, 1)  # As the environment received them.

        def loss(state: ReplayState) -> tuple[Float[Array, ""], Metrics]:
            values = [critic(inputs, actions) for critic in state.agent.network.critics]
            error = 0.5 * jnp.square(jnp.stack(values) - targets).sum(axis=2).mean()
            return error, {"value_loss": error, "action_value": values[0][:, 0].mean() * unit}

        return self.descend(state, "critics", lambda it: it.agent.network.critics, loss, clock)

    def fit_actor(
        self,
        state: ReplayState,
        batch: Batch,
        loss: Callable[[Any, list[Array]], tuple[Float[Array, ""], Metrics]],
        clock: Clock,
    ) -> tuple[ReplayState, Metrics]:
        """`loss` takes the network and its inputs. The target networks then move by `tau`."""
        inputs = state.agent.inputs(*batch.seen)
        state, metrics = self.descend(
            state,
            "actor",
            lambda it: it.agent.network.actor,
            lambda it: loss(it.agent.network, inputs),
            clock,
        )
        networks = state.agent.network, state.target.network
        network = optax.incremental_update(*networks, self.settings.tau)
        return state._replace(target=replace(state.target, network=network)), metrics
