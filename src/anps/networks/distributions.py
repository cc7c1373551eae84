"""Distributions over actions.

Sampling is split into drawing noise and applying it, so that a rollout's noise is drawn at once.
"""

import itertools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


class Categorical(NamedTuple):
    logits: Float[Array, "*batch options"]

    @property
    def log_probs(self) -> Float[Array, "*batch options"]:
        return jax.nn.log_softmax(self.logits)

    def mode(self) -> Int[Array, "*batch"]:
        return self.logits.argmax(axis=-1).astype(jnp.int32)

    def sample(self, noise: Float[Array, "*batch options"]) -> Int[Array, "*batch"]:
        return Categorical(self.logits + noise).mode()

    def log_prob(self, actions: Int[Array, "*batch"]) -> Float[Array, "*batch"]:
        taken = actions[..., None] == jnp.arange(self.logits.shape[-1])
        return jnp.where(taken, self.log_probs, 0.0).sum(axis=-1)

    def entropy(self) -> Float[Array, "*batch"]:
        log_probs = self.log_probs
        return -(jnp.exp(log_probs) * log_probs).sum(axis=-1)

    def distances(self, other: "Categorical") -> dict[str, Float[Array, "*batch"]]:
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
        return jnp.full(self.mean.shape[0], (self.log_std + 0.5 + _HALF_LOG_TWO_PI).sum())

    def distances(self, other: "Gaussian") -> dict[str, Float[Array, " batch"]]:
        """KL(self ‖ other)."""
        log_ratio = self.log_std - other.log_std
        gap = (self.mean - other.mean) * jnp.exp(-other.log_std)
        return {"kl": (0.5 * (jnp.expm1(2 * log_ratio) + gap**2) - log_ratio).sum(axis=-1)}


class Product(NamedTuple):
    """Independent parts. An action holds the index of each choice, then the real numbers."""

    choices: list[Categorical]
    """Each with axes (batch, parts, options)."""
    reals: Gaussian | None

    def mode(self) -> Float[Array, "batch size"]:
        return jnp.hstack([part.mode() for part in self._parts], dtype=jnp.float32)

    def sample(self, noise: Float[Array, "batch noises"]) -> Float[Array, "batch size"]:
        shapes = [part[0].shape for part in self._parts]
        pieces = zip(_columns(noise, [math.prod(x[1:]) for x in shapes]), shapes, strict=True)
        draws = (piece.reshape(shape) for piece, shape in pieces)
        return jnp.hstack([part.sample(next(draws)) for part in self._parts], dtype=jnp.float32)

    def log_prob(self, actions: Float[Array, "batch size"]) -> Float[Array, " batch"]:
        pieces = iter(_columns(actions, [part[0].shape[1] for part in self._parts]))
        return _total([part.log_prob(next(pieces)) for part in self._parts])

    def entropy(self) -> Float[Array, " batch"]:
        return _total([part.entropy() for part in self._parts])

    def distances(self, other: "Product") -> dict[str, Float[Array, " batch"]]:
        """KL(self ‖ other)."""
        pairs = zip(self._parts, other._parts, strict=True)
        return {"kl": _total([ours.distances(theirs)["kl"] for ours, theirs in pairs])}

    @property
    def _parts(self) -> list[Any]:
        return [*self.choices, *([] if self.reals is None else [self.reals])]


Distribution = Categorical | Gaussian | Product


def _columns(table: Float[Array, "batch size"], widths: list[int]) -> list[Array]:
    edges = itertools.accumulate(widths, initial=0)
    return [table[:, start:end] for start, end in itertools.pairwise(edges)]


def _total(terms: list[Float[Array, "batch ..."]]) -> Float[Array, " batch"]:
    return jnp.column_stack(terms).sum(axis=1)
