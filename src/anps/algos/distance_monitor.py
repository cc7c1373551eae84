"""Watching how far the critic's training data is from where each new policy goes.

Just after a commit the behaviour policy *is* the new policy, so the rollouts on either side of a
commit are samples of the two distributions in TV(μ, d′).
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped

from anps.algos.protocol import Metrics, Wrapped, Wrapper
from anps.envs.observations import Observations, blank, parts_of
from anps.envs.protocols import Transition
from anps.envs.spaces import Spaces
from anps.maths.two_samples import total_variation
from anps.networks.agent import Agent

_MOST_SAMPLES = 8192
_MOST_ELEMENTS = 2**24


class Watch(NamedTuple):
    observations: Observations
    actions: Shaped[Array, "samples ..."]
    """These two are from the previous rollout."""
    has_committed: Bool[Array, ""]
    ages: Int[Array, " envs"]
    """Steps taken in each environment's episode."""


class DistanceMonitor(Wrapper):
    def init(self, spaces: Spaces, key: PRNGKeyArray) -> Wrapped:
        settings, inner = self.settings, self.inner.init(spaces, key)
        elements = sum(math.prod(leaf.shape) for leaf in spaces.observed)
        count = min(settings.round_steps, _MOST_SAMPLES, max(64, _MOST_ELEMENTS // elements))
        agent, observations = self.inner.behaviour(inner), blank(spaces, count)
        actions = jax.eval_shape(lambda x: agent.act(x, agent.blank_memory(x), None), observations)
        samples = jax.tree.map(jnp.zeros_like, (observations, actions[0]))
        ages = jnp.zeros(settings.num_envs, jnp.int32)
        return Wrapped(inner, Watch._make((*samples, jnp.bool_(False), ages)))

    def update(
        self, state: Wrapped, rollout: Transition, progress: Float[Array, ""], key: PRNGKeyArray
    ) -> tuple[Wrapped, Metrics]:
        before, settings = state.own, self.settings
        inner, metrics = self.inner.update(state.inner, rollout, progress, key)
        last_ages, ages = jax.lax.scan(
            lambda age, ended: (jnp.where(ended, 0, age + 1), age), before.ages, rollout.ended
        )
        observations, actions, ages = jax.tree.map(
            lambda x: _thinned(x, len(before.actions)), (rollout.observation, rollout.action, ages)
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
    pairs = zip(agent.encoders, parts_of(watch.observations).arrays, strict=True)
    rows = [encode(array).reshape(len(array), -1) for encode, array in pairs]
    return jnp.hstack([*rows, agent.network.policy_head.describe(watch.actions)], dtype=jnp.float32)
