"""Distributions over actions.

Sampling is split into drawing noise and applying it, so that a rollout's noise is drawn at once.
"""

import itertools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Real

NEARLY_ONE = 1 - 1e-6
"""Past this, float32 can't tell what went into a tanh."""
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

    def distances(self, other: Categorical) -> dict[str, Float[Array, "*batch"]]:
        """KL(self ‖ other) and the total variation."""
        ours, theirs = self.log_probs, other.log_probs
        return {
            "kl": (jnp.exp(ours) * (ours - theirs)).sum(axis=-1),
            "tv": 0.5 * jnp.abs(jnp.exp(ours) - jnp.exp(theirs)).sum(axis=-1),
        }


class Gaussian(NamedTuple):
    mean: Float[Array, "batch size"]
    log_std: Float[Array, "*#batch size"]

    def mode(self) -> Float[Array, "batch size"]:
        return self.mean

    def sample(self, noise: Float[Array, "batch size"]) -> Float[Array, "batch size"]:
        return self.mean + jnp.exp(self.log_std) * noise

    def log_prob(self, actions: Float[Array, "batch size"]) -> Float[Array, " batch"]:
        return self.log_densities(actions).sum(axis=-1)

    def log_densities(self, actions: Float[Array, "batch size"]) -> Float[Array, "batch size"]:
        noise = (actions - self.mean) * jnp.exp(-self.log_std)
        return -(0.5 * noise**2 + self.log_std + _HALF_LOG_TWO_PI)

    def entropy(self) -> Float[Array, " batch"]:
        return jnp.full(self.mean.shape[0], (self.log_std + 0.5 + _HALF_LOG_TWO_PI).sum())

    def distances(self, other: Gaussian) -> dict[str, Float[Array, " batch"]]:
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

    def distances(self, other: Product) -> dict[str, Float[Array, " batch"]]:
        """KL(self ‖ other)."""
        pairs = zip(self._parts, other._parts, strict=True)
        return {"kl": _total([ours.distances(theirs)["kl"] for ours, theirs in pairs])}

    @property
    def _parts(self) -> list[Any]:
        return [*self.choices, *([] if self.reals is None else [self.reals])]


class Squashed(NamedTuple):
    """tanh of a Gaussian."""

    inner: Gaussian

    def mode(self) -> Float[Array, "batch size"]:
        return jnp.tanh(self.inner.mean)

    def sample(self, noise: Float[Array, "batch size"]) -> Float[Array, "batch size"]:
        return jnp.tanh(self.inner.sample(noise))

    def log_prob(self, actions: Float[Array, "batch size"]) -> Float[Array, " batch"]:
        return self._log_prob_of_raw(jnp.arctanh(actions.clip(-NEARLY_ONE, NEARLY_ONE)))

    def log_prob_of_sample(self, noise: Float[Array, "batch size"]) -> Float[Array, " batch"]:
        """Exact even where the action has rounded to ±1."""
        return self._log_prob_of_raw(self.inner.sample(noise))

    def _log_prob_of_raw(self, raw: Float[Array, "batch size"]) -> Float[Array, " batch"]:
        return self.inner.log_prob(raw) - log_tanh_slope(raw).sum(axis=-1)


class EpsilonGreedy(NamedTuple):
    """With chance ε any allowed action, and otherwise one of the best."""

    values: Float[Array, "batch actions"]
    allowed: Bool[Array, "batch actions"]
    epsilon: Float[Array, ""]
    parts: Int[np.ndarray, "actions parts"] | None
    """What each action is made of, unless the space is a Discrete."""

    @property
    def allowed_values(self) -> Float[Array, "batch actions"]:
        return jnp.where(self.allowed, self.values, -1e30)

    def mode(self) -> Real[Array, "batch ..."]:
        return self._action(Categorical(self.allowed_values).mode())

    def sample(self, noise: Float[Array, "batch actions"]) -> Real[Array, "batch ..."]:
        return self._action(Categorical(self._log_probs).sample(noise))

    def log_prob(self, actions: Real[Array, "batch ..."]) -> Float[Array, " batch"]:
        return jnp.where(self.is_taken(actions), self._log_probs, 0.0).sum(axis=1)

    def value_of(self, actions: Real[Array, "batch ..."]) -> Float[Array, " batch"]:
        return jnp.where(self.is_taken(actions), self.values, 0.0).sum(axis=1)

    def is_taken(self, actions: Real[Array, "batch ..."]) -> Bool[Array, "batch actions"]:
        if self.parts is None:
            return actions[:, None] == jnp.arange(self.values.shape[1])
        return (actions[:, None] == self.parts).all(axis=2)

    @property
    def _log_probs(self) -> Float[Array, "batch actions"]:
        # Equals share the greedy choice, or a new table would only ever try its first action.
        best = self.allowed_values == self.allowed_values.max(axis=1, keepdims=True)
        greedy, uniform = (x / x.sum(axis=1, keepdims=True) for x in (best, self.allowed))
        return jnp.log((1 - self.epsilon) * greedy + self.epsilon * uniform)

    def _action(self, index: Int[Array, " batch"]) -> Real[Array, "batch ..."]:
        return index if self.parts is None else jnp.asarray(self.parts, jnp.float32)[index]


Distribution = Categorical | Gaussian | Product | Squashed | EpsilonGreedy


def log_tanh_slope(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """log(1 − tanh² x), in a form that stays finite."""
    return 2 * (math.log(2) - x - jax.nn.softplus(-2 * x))


def _columns(table: Float[Array, "batch size"], widths: list[int]) -> list[Array]:
    edges = itertools.accumulate(widths, initial=0)
    return [table[:, start:end] for start, end in itertools.pairwise(edges)]


def _total(terms: list[Float[Array, "batch ..."]]) -> Float[Array, " batch"]:
    return jnp.column_stack(terms).sum(axis=1)
