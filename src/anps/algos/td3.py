"""Twin delayed DDPG (Fujimoto et al., 2018), with the cloning term of Fujimoto and Gu (2021)."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from anps.algos.ddpg import DDPG
from anps.algos.protocol import Metrics
from anps.algos.replayed import Batch, Clock, ReplayState
from anps.networks.agent import Agent
from anps.settings.off_policy import TD3Settings

_NOISE_LIMIT = 2.5


class TD3(DDPG):
    """Its own state is the number of the critics' updates since the actor's last."""

    settings: TD3Settings

    def start(self, agent: Agent) -> tuple[dict[str, PyTree], Any]:
        return super().start(agent)[0], jnp.int32(0)

    def learn(
        self, state: ReplayState, batch: Batch, clock: Clock, key: PRNGKeyArray
    ) -> tuple[ReplayState, Metrics]:
        settings = self.settings
        target, reached = state.target.network, state.target.inputs(*batch.reached)
        noise = state.agent.noise(key, batch.reward.shape).clip(-_NOISE_LIMIT, _NOISE_LIMIT)
        smoothed = (target.actor(reached).mode() + settings.target_noise * noise).clip(-1, 1)
        later = target.lower_values(reached, smoothed)
        state, critic_metrics = self.fit_critics(state, batch, later, clock)

        def loss(network: Any, inputs: list[Array]) -> tuple[Float[Array, ""], Metrics]:
            actions = network.actor(inputs).mode()
            values = network.critics[0](inputs, actions)
            # The cloning term keeps its say whatever the size of the values.
            weight = settings.cloning_coef * jax.lax.stop_gradient(jnp.abs(values).mean())
            total = weight * jnp.square(actions - batch.action).mean() - values.mean()
            return total, {"policy_loss": total}

        state = state._replace(own=(state.own + 1) % settings.policy_delay)
        state, metrics = jax.lax.cond(
            state.own == 0,
            lambda: self.fit_actor(state, batch, loss, clock),
            lambda: (state, {"policy_loss": jnp.float32(jnp.nan)}),
        )
        return state, critic_metrics | metrics
