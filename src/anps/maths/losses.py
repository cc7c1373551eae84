"""Policy losses, and the scaling of the advantages that they take."""

import jax.numpy as jnp
from jaxtyping import Array, Float, ScalarLike

Batch = Float[Array, "*batch"]


def clipped_loss(ratios: Batch, advantages: Batch, clip: ScalarLike) -> Batch:
    """PPO's loss for each sample: −min(r·Â, clip(r, 1 − ε, 1 + ε)·Â)."""
    return -jnp.minimum(ratios * advantages, jnp.clip(ratios, 1 - clip, 1 + clip) * advantages)


def score_loss(log_probs: Batch, advantages: Batch) -> Batch:
    """−Â·log π for each sample, whose gradient is the policy gradient."""
    return -advantages * log_probs


def standardize_advantages(advantages: Batch, *, center: bool) -> Batch:
    """Divide by the batch's standard deviation. Without `center`, no sign changes."""
    mean = advantages.mean()
    # A spread that is only rounding error of the mean must not be blown up to 1.
    spread = jnp.maximum(advantages.std(), 1e-3 * jnp.abs(mean)) + 1e-8
    return (advantages - mean if center else advantages) / spread
