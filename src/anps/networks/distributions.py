"""Distributions over actions, and the output layers that produce them.

Sampling is split into drawing noise and applying it, so that a rollout's noise is drawn at once.
"""

import math
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from gymnasium.spaces import Box, Discrete
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from anps.networks.layers import Dense

# A nearly uniform first policy, whatever the torso's features are.
_HEAD_GAIN = 0.01
_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


class Categorical(NamedTuple):
    logits: Float[Array, "batch actions"]

    @property
    def log_probs(self) -> Float[Array, "batch actions"]:
        return jax.nn.log_softmax(self.logits)

    def mode(self) -> Int[Array, " batch"]:
        return self.logits.argmax(axis=-1).astype(jnp.int32)

    def sample(self, noise: Float[Array, "batch actions"]) -> Int[Array, " batch"]:
        return Categorical(self.logits + noise).mode()

    def log_prob(self, actions: Int[Array, " batch"]) -> Float[Array, " batch"]:
        taken = actions[:, None] == jnp.arange(self.logits.shape[-1])
        return jnp.where(taken, self.log_probs, 0.0).sum(axis=-1)

    def entropy(self) -> Float[Array, " batch"]:
        log_probs = self.log_probs
        return -(jnp.exp(log_probs) * log_probs).sum(axis=-1)

    def distances(self, other: "Categorical") -> dict[str, Float[Array, " batch"]]:
        """KL(self ‖ other) and the total variation."""
        ours, theirs = self.log_probs, other.log_probs
        return {
            "kl": (jnp.exp(ours) * (ours - theirs)).sum(axis=-1),
            "tv": 0.5 * jnp.abs(jnp.exp(ours) - jnp.exp(theirs)).sum(axis=-1),
        }


class Gaussian(NamedTuple):
    mean: Float[Array, "batch size"]
    log_std: Float[Array, " size"]

    def mode(self) -> Float[Array, "batch size"]:
        return self.mean

    def sample(self, noise: Float[Array, "batch size"]) -> Float[Array, "batch size"]:
        return self.mean + jnp.exp(self.log_std) * noise

    def log_prob(self, actions: Float[Array, "batch size"]) -> Float[Array, " batch"]:
        noise = (actions - self.mean) * jnp.exp(-self.log_std)
        return -(0.5 * noise**2 + self.log_std + _HALF_LOG_TWO_PI).sum(axis=-1)

    def entropy(self) -> Float[Array, " batch"]:
        return jnp.full(len(self.mean), (self.log_std + 0.5 + _HALF_LOG_TWO_PI).sum())

    def distances(self, other: "Gaussian") -> dict[str, Float[Array, " batch"]]:
        """KL(self ‖ other)."""
        log_ratio = self.log_std - other.log_std
        gap = (self.mean - other.mean) * jnp.exp(-other.log_std)
        return {"kl": (0.5 * (jnp.expm1(2 * log_ratio) + gap**2) - log_ratio).sum(axis=-1)}


Distribution = Categorical | Gaussian


class CategoricalHead(eqx.Module):
    logits: Dense

    def __call__(
        self, features: Float[Array, "batch features"], mask: Bool[Array, "batch actions"] | None
    ) -> Categorical:
        logits = self.logits(features)
        # Finite, so that a masked action's 0 · log 0 is 0 and not NaN.
        return Categorical(logits if mask is None else jnp.where(mask, logits, -1e30))

    def noise(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Float[Array, "... actions"]:
        return jax.random.gumbel(key, (*shape, len(self.logits.bias)), jnp.float32)

    def describe(self, actions: Int[Array, " batch"]) -> Float[Array, "batch actions"]:
        """Actions as a network's inputs."""
        return jax.nn.one_hot(actions, len(self.logits.bias), dtype=jnp.float32)


class GaussianHead(eqx.Module):
    mean: Dense
    log_std: Float[Array, " size"]

    def __call__(self, features: Float[Array, "batch features"], mask: None) -> Gaussian:
        return Gaussian(self.mean(features), self.log_std)

    def noise(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Float[Array, "... size"]:
        return jax.random.normal(key, (*shape, len(self.log_std)), jnp.float32)

    def describe(self, actions: Float[Array, "batch size"]) -> Float[Array, "batch size"]:
        return actions


def head_for(
    space: Box | Discrete, features: int, initial_log_std: float, key: PRNGKeyArray
) -> CategoricalHead | GaussianHead:
    if isinstance(space, Discrete):
        return CategoricalHead(Dense(features, int(space.n), key, _HEAD_GAIN))
    size = math.prod(space.shape)
    log_std = jnp.full(size, initial_log_std, jnp.float32)
    return GaussianHead(Dense(features, size, key, _HEAD_GAIN), log_std)
