"""Running an agent over a whole rollout."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from anps.algos.protocol import Metrics
from anps.envs.protocols import Transition
from anps.maths.returns import td_residuals
from anps.networks.agent import Agent

PerStep = Float[Array, "time envs"]

# Observation elements in one forward pass: bounds memory for images, and suits the CPU's cache.
_PASS_ELEMENTS = 2**19
_LEAST_PASS = 128
_DISTANCE_SAMPLES = 256


def flatten(tree: PyTree) -> PyTree:
    """Merge the time and environment axes."""
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), tree)


def values_of(agent: Agent, rollout: Transition) -> PerStep:
    return _per_step(lambda steps: agent.value(steps.observation), rollout)


def log_probs_of(agent: Agent, rollout: Transition) -> PerStep:
    return _per_step(lambda steps: agent.policy(steps.observation).log_prob(steps.action), rollout)


def critique(agent: Agent, rollout: Transition, gamma: float) -> tuple[PerStep, PerStep]:
    """The critic's values and its TD residuals."""
    values = values_of(agent, rollout)
    next_values = _next_values(agent, rollout, values)
    return values, td_residuals(rollout.reward, values, next_values, rollout.terminated, gamma)


def policy_distances(
    prefix: str, old: Agent, new: Agent, rollout: Transition, key: PRNGKeyArray
) -> Metrics:
    """The mean KL, and total variation if it has one, over a sample of the rollout's states."""
    observations = flatten(rollout.observation)
    if len(observations) > _DISTANCE_SAMPLES:
        picks = jax.random.bits(key, (_DISTANCE_SAMPLES,), jnp.uint32) % len(observations)
        observations = observations[picks]
    before: Any = old.policy(observations)
    distances = before.distances(new.policy(observations))
    return {f"{prefix}_{name}": distance.mean() for name, distance in distances.items()}


def _next_values(agent: Agent, rollout: Transition, values: PerStep) -> PerStep:
    """V(s′) is the following step's V(s), so only truncations and the last step need the critic."""
    unknown = (rollout.truncated & ~rollout.terminated).at[-1].set(True)

    def fill(carry: tuple[Array, PerStep]) -> tuple[Array, PerStep]:
        pending, next_values = carry
        t = pending.argmax()
        row = jnp.where(unknown[t], agent.value(rollout.next_observation[t]), next_values[t])
        return pending.at[t].set(False), next_values.at[t].set(row)

    start = (unknown.any(axis=1), jnp.roll(values, -1, axis=0))
    return jax.lax.while_loop(lambda carry: carry[0].any(), fill, start)[1]


def _per_step(function: Callable[[Transition], Array], rollout: Transition) -> PerStep:
    total = rollout.reward.size
    largest = max(_LEAST_PASS, _PASS_ELEMENTS // math.prod(rollout.observation.shape[2:]))
    size = next(size for size in range(min(total, largest), 0, -1) if total % size == 0)
    passes = jax.tree.map(lambda x: x.reshape(-1, size, *x.shape[2:]), rollout)
    return jax.lax.map(function, passes).reshape(rollout.reward.shape)
