"""The output layers that turn features into a distribution over actions."""

import itertools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from gymnasium.spaces import Discrete
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from anps.envs.spaces import Spaces
from anps.networks.distributions import Categorical, Gaussian, Product
from anps.networks.layers import Dense

# A nearly uniform first policy, whatever the torso's features are.
_GAIN = 0.01

Features = Float[Array, "batch features"]
Mask = Bool[Array, "batch options"] | None


class CategoricalHead(eqx.Module):
    logits: Dense

    def __call__(self, features: Features, mask: Mask) -> Categorical:
        logits = self.logits(features)
        # Finite, so that a masked action's 0 · log 0 is 0 and not NaN.
        return Categorical(logits if mask is None else jnp.where(mask, logits, -1e30))

    def noise(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Float[Array, "... options"]:
        return jax.random.gumbel(key, (*shape, len(self.logits.bias)), jnp.float32)

    def describe(self, actions: Int[Array, " batch"]) -> Float[Array, "batch options"]:
        """Actions as a network's inputs."""
        return jax.nn.one_hot(actions, len(self.logits.bias), dtype=jnp.float32)


class GaussianHead(eqx.Module):
    mean: Dense
    log_std: Float[Array, " size"]

    def __call__(self, features: Features, mask: Mask = None) -> Gaussian:
        return Gaussian(self.mean(features), self.log_std)

    def noise(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Float[Array, "... size"]:
        return jax.random.normal(key, (*shape, len(self.log_std)), jnp.float32)

    def describe(self, actions: Float[Array, "batch size"]) -> Float[Array, "batch size"]:
        return actions


class ProductHead(eqx.Module):
    discrete: CategoricalHead
    continuous: GaussianHead | None
    runs: tuple[tuple[int, int], ...] = eqx.field(static=True)
    """(parts, options): neighbouring parts of one size are computed together."""

    def __call__(self, features: Features, mask: Mask) -> Product:
        logits, start, choices = self.discrete(features, mask).logits, 0, []
        for parts, options in self.runs:
            run = logits[:, start : (start := start + parts * options)]
            choices.append(Categorical(run.reshape(-1, parts, options)))
        return Product(choices, self.continuous(features) if self.continuous else None)

    def noise(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Float[Array, "... size"]:
        heads: Any = filter(None, (self.discrete, self.continuous))
        draws = [
            head.noise(x, shape) for head, x in zip(heads, jax.random.split(key), strict=False)
        ]
        return jnp.concatenate(draws, axis=-1)

    def describe(self, actions: Float[Array, "batch size"]) -> Float[Array, "batch size"]:
        return actions


Head = CategoricalHead | GaussianHead | ProductHead


def head_for(spaces: Spaces, features: int, initial_log_std: float, key: PRNGKeyArray) -> Head:
    if not spaces.choices:
        return gaussian_head(spaces, features, initial_log_std, key)
    discrete = CategoricalHead(Dense(features, sum(spaces.choices), key, _GAIN))
    if isinstance(spaces.action, Discrete):
        return discrete
    runs = tuple((len(list(run)), options) for options, run in itertools.groupby(spaces.choices))
    if not spaces.reals:
        return ProductHead(discrete, None, runs)
    reals = gaussian_head(spaces, features, initial_log_std, jax.random.fold_in(key, 1))
    return ProductHead(discrete, reals, runs)


def gaussian_head(spaces: Spaces, features: int, log_std: float, key: PRNGKeyArray) -> GaussianHead:
    mean = Dense(features, spaces.reals, key, _GAIN)
    return GaussianHead(mean, jnp.full(spaces.reals, log_std, jnp.float32))
