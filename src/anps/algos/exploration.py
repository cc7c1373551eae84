"""The schedule of ε-greedy exploration."""

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from anps.networks.agent import Agent
from anps.settings.off_policy import EpsilonSettings


def epsilon_at(settings: EpsilonSettings, progress: Float[Array, ""] | float) -> Float[Array, ""]:
    span = settings.exploration_fraction
    share = jnp.where(progress > span, 1.0, progress / jnp.maximum(span, 1e-30))
    return settings.epsilon_start + share * (settings.epsilon_end - settings.epsilon_start)


def with_epsilon(agent: Agent, epsilon: Float[Array, ""]) -> Agent:
    return eqx.tree_at(lambda it: it.network.policy_head.epsilon, agent, jnp.float32(epsilon))
