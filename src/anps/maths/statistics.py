"""Statistics that are carried from batch to batch."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float


class Moments(NamedTuple):
    """The mean and variance of everything seen so far."""

    samples: Float[Array, ""]
    mean: Float[Array, "..."]
    variance: Float[Array, "..."]


def initial_moments(shape: tuple[int, ...] = ()) -> Moments:
    """Moments that standardise nothing, and that the first batch replaces whole."""
    zeros = jnp.zeros(shape, jnp.float32)
    return Moments(jnp.zeros((), jnp.float32), zeros, zeros + 1)


def update_moments(moments: Moments, batch: Float[Array, "batch *shape"]) -> Moments:
    """Merge a batch in, by Chan's parallel form of Welford's update."""
    samples = moments.samples + len(batch)
    share = len(batch) / samples
    # Summing offsets from one sample keeps float32 accurate far from zero.
    offsets = batch - batch[0]
    shift = batch[0] - moments.mean + offsets.mean(axis=0)
    between = share * (1 - share) * shift * shift
    variance = (1 - share) * moments.variance + share * offsets.var(axis=0) + between
    return Moments(samples, moments.mean + share * shift, variance)


def standardize(moments: Moments, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Z-scores, limited to ±10 so that a rare outlier cannot swamp a network."""
    return jnp.clip((x - moments.mean) / jnp.sqrt(moments.variance + 1e-12), -10.0, 10.0)


def root_mean_square(moments: Moments) -> Float[Array, "..."]:
    return jnp.sqrt(moments.variance + moments.mean**2)


def episode_sums(
    carried: Float[Array | np.ndarray, " envs"],
    amounts: Float[Array | np.ndarray, "time envs"],
    ended: Bool[Array | np.ndarray, "time envs"],
) -> tuple[Float[Array | np.ndarray, " envs"], Float[Array | np.ndarray, " envs"]]:
    """Split each environment's `carried + Σ amounts` into finished episodes and the open one.

    Written with operators alone, so that it serves NumPy and JAX arrays alike.
    """
    steps = np.arange(1, len(ended) + 1)[:, None]
    last_end = (ended * steps).max(axis=0)
    finished = carried * (last_end > 0) + (amounts * (last_end >= steps)).sum(axis=0)
    still_open = carried * (last_end == 0) + (amounts * (last_end < steps)).sum(axis=0)
    return finished, still_open
