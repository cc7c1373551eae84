"""Watching how far the critic's training data is from where each new policy goes.

Just after a commit the behaviour policy *is* the new policy, so the rollouts on either side of a
commit are samples of the two distributions in TV(μ, d′).
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from gymnasium.spaces import Discrete
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped

from anps.algos.protocol import Metrics, Wrapped, Wrapper
from anps.envs.protocols import Transition
from anps.envs.spaces import Spaces, storage_dtype
from anps.maths.two_samples import total_variation
from anps.networks.agent import Agent

_MOST_SAMPLES = 8192
_MOST_ELEMENTS = 2**24


class Watch(NamedTuple):
    observations: Shaped[Array, "samples ..."]
    actions: Shaped[Array, "samples ..."]
    """These two are from the previous rollout."""
    has_committed: Bool[Array, ""]
    ages: Int[Array, " envs"]
    """Steps taken in each environment's episode."""


class DistanceMonitor(Wrapper):
    def init(self, spaces: Spaces, key: PRNGKeyArray) -> Wrapped:
        settings, shape = self.settings, spaces.observation.shape or ()
        count = min(
            settings.round_steps, _MOST_SAMPLES, max(64, _MOST_ELEMENTS // math.prod(shape))
        )
        if isinstance(spaces.action, Discrete):
            actions = jnp.zeros(count, jnp.int32)
        else:
            actions = jnp.zeros((count, math.prod(spaces.action.shape)), jnp.float32)
        observations = jnp.zeros((count, *shape), storage_dtype(spaces.observation))
        ages = jnp.zeros(settings.num_envs, jnp.int32)
        return Wrapped(
            self.inner.init(spaces, key), Watch(observations, actions, jnp.bool_(0), ages)
        )

    def update(
        self, state: Wrapped, rollout: Transition, progress: Float[Array, ""], key: PRNGKeyArray
    ) -> tuple[Wrapped, Metrics]:
        before, settings = state.own, self.settings
        inner, metrics = self.inner.update(state.inner, rollout, progress, key)
        last_ages, ages = jax.lax.scan(
            lambda age, ended: (jnp.where(ended, 0, age + 1), age), before.ages, rollout.ended
        )
        observations, actions, ages = (
            _thinned(x, len(before.actions)) for x in (rollout.observation, rollout.action, ages)
        )
        after = Watch(observations, actions, metrics.get("commit", jnp.bool_(1)), last_ages)

        def estimate() -> Float[Array, ""]:
            agent, gamma = self.behaviour(state), getattr(settings, "gamma", 1.0)
            points = jnp.stack([_points(agent, before), _points(agent, after)])
            # The critic weighs its samples alike, but an occupancy discounts them.
            discounts = jnp.float32(gamma) ** (ages - ages.min())
            weights = jnp.stack([jnp.ones_like(discounts), discounts])
            return total_variation(points, weights, jax.random.fold_in(key, 2))

        distance = jax.lax.cond(before.has_committed, estimate, lambda: jnp.float32(jnp.nan))
        return Wrapped(inner, after), metrics | {"occupancy_distance": distance}


def _thinned(steps: Shaped[Array, "time envs ..."], count: int) -> Shaped[Array, "count ..."]:
    """Evenly spaced, one environment after another, so that the two halves are independent."""
    time, envs = steps.shape[:2]
    places = jnp.linspace(0, time * envs - 1, count).round().astype(jnp.int32)
    return steps[places % time, places // time]


def _points(agent: Agent, watch: Watch) -> Float[Array, "samples features"]:
    head: Any = agent.network.policy_head
    encoded = agent.encoder(watch.observations).reshape(len(watch.actions), -1)
    return jnp.hstack([encoded.astype(jnp.float32), head.describe(watch.actions)])
