"""Running an agent over a whole rollout.

Unless it is `replayed`, an agent with a memory is given the one that the rollout recorded.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from anps.algos.protocol import Metrics
from anps.envs.protocols import Transition
from anps.maths.returns import td_residuals
from anps.maths.shares import all_shares, own_share
from anps.networks.agent import Agent, flatten
from anps.networks.memory import Hidden

PerStep = Float[Array, "time envs"]

# Observation elements in one forward pass: bounds memory for images, and suits the CPU's cache.
_PASS_ELEMENTS = 2**19
_LEAST_PASS = 128
_DISTANCE_SAMPLES = 256


def values_of(agent: Agent, rollout: Transition) -> PerStep:
    return _per_step(lambda steps: agent.value(steps.observation, steps.memory), rollout)


def log_probs_of(agent: Agent, rollout: Transition) -> PerStep:
    return _per_step(
        lambda steps: agent.policy(steps.observation, steps.memory).log_prob(steps.action), rollout
    )


def replayed(agent: Agent, rollout: Transition, hidden: Hidden) -> tuple[Transition, Hidden]:
    """The rollout with the hidden states that `agent` would have had, and its last one."""

    def advance(hidden: Hidden, step: Transition) -> tuple[Hidden, Hidden]:
        after: Any = agent(step.observation, step.memory._replace(hidden=hidden)).memory
        return after.hidden, hidden

    last, each = jax.lax.scan(advance, hidden, rollout)
    return rollout._replace(memory=rollout.memory._replace(hidden=each)), last


def critique(agent: Agent, rollout: Transition, gamma: float) -> tuple[PerStep, PerStep]:
    """The critic's values and its TD residuals."""
    values = values_of(agent, rollout)
    next_values = next_values_of(agent, rollout, values)
    return values, td_residuals(rollout.reward, values, next_values, rollout.terminated, gamma)


def policy_distances(
    prefix: str, old: tuple[Agent, Transition], new: tuple[Agent, Transition], key: PRNGKeyArray
) -> Metrics:
    """The mean KL, and total variation if it has one, over a sample of a rollout's states."""

    def policy(agent: Agent, rollout: Transition) -> Any:
        inputs, count = flatten((rollout.observation, rollout.memory)), rollout.reward.size
        if count > _DISTANCE_SAMPLES:
            picks = jax.random.bits(key, (_DISTANCE_SAMPLES,), jnp.uint32) % count
            inputs = jax.tree.map(lambda x: x[picks], inputs)
        return agent.policy(*inputs)

    distances = policy(*old).distances(policy(*new))
    return {f"{prefix}_{name}": distance.mean() for name, distance in distances.items()}


def next_values_of(agent: Agent, rollout: Transition, values: PerStep) -> PerStep:
    """V(s′) is the following step's V(s), so only truncations and the last step need the critic."""
    unknown = (rollout.truncated & ~rollout.terminated).at[-1].set(True)

    def fill(carry: tuple[Array, PerStep]) -> tuple[Array, PerStep]:
        pending, next_values = carry
        t = pending.argmax()
        step = jax.tree.map(lambda x: x[t], rollout)
        reached = agent.value(step.next_observation, agent(step.observation, step.memory).memory)
        row = jnp.where(unknown[t], reached, next_values[t])
        return pending.at[t].set(False), next_values.at[t].set(row)

    start = (unknown.any(axis=1), jnp.roll(values, -1, axis=0))
    return jax.lax.while_loop(lambda carry: carry[0].any(), fill, start)[1]


def _per_step(function: Callable[[Transition], Array], rollout: Transition) -> PerStep:
    rollout = own_share(rollout, axis=1)
    total = rollout.reward.size
    elements = sum(math.prod(x.shape[2:]) for x in jax.tree.leaves(rollout.observation))
    largest = max(_LEAST_PASS, _PASS_ELEMENTS // elements)
    size = next(size for size in range(min(total, largest), 0, -1) if total % size == 0)
    passes = jax.tree.map(lambda x: x.reshape(-1, size, *x.shape[2:]), rollout)
    return all_shares(jax.lax.map(function, passes).reshape(rollout.reward.shape), axis=1)
