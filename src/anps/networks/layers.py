"""Layers that take whole batches, so that their work is plain matrix products."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Real

from anps.maths.programs import stored_by_rows
from anps.networks.convolution import Features, Filters, Images, convolve

_HIDDEN_GAIN = math.sqrt(2)


class Dense(eqx.Module):
    weight: Float[Array, "outputs inputs"]
    """This way round, its gradient needs no transposed copy of a wide input."""
    bias: Float[Array, " outputs"]

    def __init__(self, inputs: int, outputs: int, key: PRNGKeyArray, gain: float = _HIDDEN_GAIN):
        self.weight = jax.nn.initializers.orthogonal(gain)(key, (outputs, inputs), jnp.float32)
        self.bias = jnp.zeros(outputs, jnp.float32)

    def __call__(self, x: Real[Array, "batch ..."]) -> Float[Array, "batch outputs"]:
        rows = x.reshape(x.shape[0], -1).astype(jnp.float32)
        return jnp.einsum("bi,oi->bo", rows, _suited_to(x, self.weight)) + self.bias

    def of_columns(self, x: Float[Array, "inputs batch"]) -> Float[Array, "batch outputs"]:
        """For a convolution's many features, which would take long to transpose."""
        # Or XLA would merge the transposition into a product, at a third of the speed.
        return stored_by_rows(stored_by_rows(self.weight @ x).T) + self.bias


class ValueLayer(Dense):
    """An output in the agent's value unit."""

    def __init__(self, inputs: int, outputs: int, key: PRNGKeyArray):
        # Zero, or with sparse rewards its noise would steer the policy before any reward is seen.
        super().__init__(inputs, outputs, key, gain=0.0)


class Convolution(eqx.Module):
    filters: Filters
    bias: Float[Array, " outputs"]
    stride: int = eqx.field(static=True)

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, key: PRNGKeyArray):
        dense = Dense(inputs * kernel**2, outputs, key)
        self.filters = dense.weight.reshape(outputs, kernel, kernel, inputs)
        self.bias = dense.bias
        self.stride = stride

    def __call__(self, x: Images) -> Features:
        return convolve(x, _suited_to(x, self.filters), self.stride) + self.bias[:, None]


def _suited_to(x: Real[Array, "..."], weights: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Bytes stand for 0 to 1. Scaling the weights instead spares a copy of the frames as floats."""
    return weights / 255 if x.dtype == jnp.uint8 else weights
