"""The probability of an action as the environment received it.

Box numbers are clipped on their way there, so a bound has the probability of all that lies beyond.
"""

from typing import Any

import jax.numpy as jnp
from jax.scipy.special import log_ndtr
from jaxtyping import Array, Float, Shaped

from anps.networks.distributions import NEARLY_ONE, Gaussian, Product, Squashed, log_tanh_slope

Reals = Float[Array, "batch size"]
Limits = Float[Any, " size"]


def sent_log_prob(
    policy: Any, actions: Shaped[Array, "batch ..."], low: Limits, high: Limits
) -> Float[Array, " batch"]:
    """`low` and `high` are the Box's bounds, in the network's units like `actions`."""
    if isinstance(policy, Gaussian):
        return _clipped(policy, actions, actions <= low, actions >= high, 0.0)
    if isinstance(policy, Squashed):
        raw = jnp.arctanh(actions.clip(-NEARLY_ONE, NEARLY_ONE))
        ends = actions <= -NEARLY_ONE, actions >= NEARLY_ONE
        return _clipped(policy.inner, raw, *ends, log_tanh_slope(raw))
    if isinstance(policy, Product) and policy.reals:
        chosen, reals = jnp.split(actions, [actions.shape[1] - len(low)], axis=1)
        rest = sent_log_prob(policy.reals, reals, low, high)
        return policy._replace(reals=None).log_prob(chosen) + rest
    return policy.log_prob(actions)


def _clipped(
    normal: Gaussian, reals: Reals, at_low: Array, at_high: Array, log_slope: Reals | float
) -> Float[Array, " batch"]:
    scores = (reals - normal.mean) * jnp.exp(-normal.log_std)
    tails = log_ndtr(jnp.where(at_low, scores, -scores))
    return jnp.where(at_low | at_high, tails, normal.log_densities(reals) - log_slope).sum(axis=1)
