"""The total variation between two distributions, from a weighted sample of each.

TV(p, q) is the largest p(A) − q(A) over all sets A. A small classifier proposes A from half of
each sample, and the other half measures it, so the estimate errs on the low side.
"""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray

_WIDTH, _STEPS, _BATCH, _RATE = 64, 300, 128, 1e-2

Layers = list[tuple[Array, Array]]


def total_variation(
    points: Float[Array, "2 samples features"],
    weights: Float[Array, "2 samples"],
    key: PRNGKeyArray,
) -> Float[Array, ""]:
    """Samples that depend on one another should lie in the same half of the `samples` axis."""
    projection_key, *fold_keys = jax.random.split(key, 3)
    points = _standardized(points)
    if points.shape[-1] > _WIDTH:
        points @= jax.random.normal(projection_key, (points.shape[-1], _WIDTH), points.dtype)
        points = _standardized(points)
    middle = weights.shape[1] // 2
    halves = [(points[:, part], weights[:, part]) for part in (slice(middle), slice(middle, None))]
    inside = [
        (_logits(_classifier(*fitted, fold_key), unseen[0]) > 0) * unseen[1]
        for fitted, unseen, fold_key in zip(halves, halves[::-1], fold_keys, strict=True)
    ]
    first, second = jnp.hstack(inside).sum(axis=1) / weights.sum(axis=1)
    return jnp.maximum(second - first, 0.0)


def _standardized(points: Array) -> Array:
    return (points - points.mean((0, 1))) / (points.std((0, 1)) + 1e-6)


def _classifier(points: Array, weights: Array, key: PRNGKeyArray) -> Layers:
    """Logistic regression on a hidden layer: positive where the second sample is the denser."""
    init_key, draw_key = jax.random.split(key)
    hidden = jax.nn.initializers.lecun_normal()(init_key, (points.shape[-1], _WIDTH), points.dtype)
    zeros = jnp.zeros(_WIDTH, points.dtype)
    layers = [(hidden, zeros), (zeros, zeros[0])]
    optimizer = optax.adam(optax.linear_schedule(_RATE, 0.0, _STEPS))

    def draw(key: PRNGKeyArray, weights: Array) -> Array:
        return jax.random.choice(key, len(weights), (_STEPS, _BATCH), p=weights + 1e-30)

    def loss(layers: Layers, picks: Array) -> Array:
        first, second = _logits(layers, jnp.take_along_axis(points, picks[..., None], axis=1))
        return jax.nn.softplus(first).mean() + jax.nn.softplus(-second).mean()

    def descend(carry: tuple, picks: Array) -> tuple[tuple, None]:
        layers, state = carry
        updates, state = optimizer.update(jax.grad(loss)(layers, picks), state)
        return (optax.apply_updates(layers, updates), state), None

    picks = jax.vmap(draw, out_axes=1)(jax.random.split(draw_key), weights)
    return jax.lax.scan(descend, (layers, optimizer.init(layers)), picks)[0][0]


def _logits(layers: Layers, points: Array) -> Array:
    (hidden, hidden_bias), (output, output_bias) = layers
    return jax.nn.relu(points @ hidden + hidden_bias) @ output + output_bias
