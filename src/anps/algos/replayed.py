"""What the algorithms that learn from replay have in common."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, PRNGKeyArray, PyTree, Shaped

from anps.algos.protocol import Metrics
from anps.envs.observations import Observations
from anps.envs.spaces import Spaces
from anps.networks.agent import Agent
from anps.networks.kinds import build_agent
from anps.networks.memory import Memory
from anps.settings.off_policy import ReplaySettings

Seen = tuple[Observations, Memory | None]
"""An agent's arguments: observations and, with frame stacking, those before them."""


class Batch(NamedTuple):
    """Steps drawn from replay, each followed for `n_step` steps or to its episode's end."""

    seen: Seen
    action: Shaped[Any, "batch ..."]
    reward: Float[Any, " batch"]
    """The discounted sum over those steps."""
    discount: Float[Any, " batch"]
    """Of the value of what they led to. 0 after a termination."""
    reached: Seen


class Clock(NamedTuple):
    progress: Float[Array, ""]
    """The share of the run that was done when the round began."""
    is_warm: Bool[Array, ""]
    """Whether `warmup_steps` have been collected."""


class ReplayState(NamedTuple):
    agent: Agent
    target: Agent
    """A network that lags behind, to give targets that hold still."""
    optimizers: dict[str, optax.OptState]
    own: Any


class ReplayAlgorithm(eqx.Module):
    """Each round, the driver calls `observe` once and then `learn` for each update that is due."""

    settings: ReplaySettings

    def start(self, agent: Agent) -> tuple[dict[str, PyTree], Any]:
        """The weights that each optimiser moves, and any further state."""
        raise NotImplementedError

    def learn(
        self, state: ReplayState, batch: Batch, clock: Clock, key: PRNGKeyArray
    ) -> tuple[ReplayState, Metrics]:
        """One update. A round logs the sum of whole-number metrics, and the mean of others."""
        raise NotImplementedError

    def explore(self, agent: Agent, clock: Clock) -> tuple[Agent, Metrics]:
        """The agent set to play the next round."""
        return agent, {}

    def init(self, spaces: Spaces, key: PRNGKeyArray) -> ReplayState:
        agent = build_agent(spaces, self.settings, key)
        clock = Clock(jnp.float32(0), jnp.bool_(self.settings.warmup_steps == 0))
        agent, _ = self.explore(agent, clock)
        weights, own = self.start(agent)
        optimizers = {name: self._optimizer.init(each) for name, each in weights.items()}
        return ReplayState(agent, agent, optimizers, own)

    def behaviour(self, state: ReplayState) -> Agent:
        return state.agent

    def deployed(self, state: ReplayState, *, finished: bool) -> Agent:
        return state.agent

    def observe(
        self, state: ReplayState, seen: Observations, rewards: Float[Array, " new"], clock: Clock
    ) -> tuple[ReplayState, Metrics]:
        """Take new steps into the normalisers. Values are learned in units of a typical reward."""
        agent, metrics = self.explore(state.agent.adapted_to_observations(seen), clock)
        target = replace(state.target, encoders=agent.encoders)
        agent, target = (each.adapted_to_targets(rewards) for each in (agent, target))
        rate = jnp.float32(self.settings.rate_at(clock.progress))
        return state._replace(agent=agent, target=target), metrics | {"learning_rate": rate}

    def descend(
        self,
        state: ReplayState,
        name: str,
        where: Callable[[ReplayState], PyTree],
        loss: Callable[[ReplayState], tuple[Float[Array, ""], Metrics]],
        clock: Clock,
    ) -> tuple[ReplayState, Metrics]:
        """One step of the optimiser `name`, on the weights that `where` picks from the state."""
        gradients, metrics = jax.grad(
            lambda weights: loss(eqx.tree_at(where, state, weights)), has_aux=True
        )(where(state))
        direction, optimizer = self._optimizer.update(gradients, state.optimizers[name])
        rate = self.settings.rate_at(clock.progress)
        moved = jax.tree.map(lambda x, change: x - rate * change, where(state), direction)
        state = eqx.tree_at(where, state, moved)
        return state._replace(optimizers=state.optimizers | {name: optimizer}), metrics

    @property
    def _optimizer(self) -> optax.GradientTransformation:
        return optax.chain(
            optax.clip_by_global_norm(self.settings.max_grad_norm), optax.scale_by_adam()
        )
