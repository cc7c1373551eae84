"""Layers that take whole batches, so that each is one plain matrix product."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

_HIDDEN_GAIN = math.sqrt(2)


class Dense(eqx.Module):
    weight: Float[Array, "outputs inputs"]
    """This way round, its gradient needs no transposed copy of a wide input."""
    bias: Float[Array, " outputs"]

    def __init__(self, inputs: int, outputs: int, key: PRNGKeyArray, gain: float = _HIDDEN_GAIN):
        self.weight = jax.nn.initializers.orthogonal(gain)(key, (outputs, inputs), jnp.float32)
        self.bias = jnp.zeros(outputs, jnp.float32)

    def __call__(self, x: Float[Array, "batch ..."]) -> Float[Array, "batch outputs"]:
        return jnp.einsum("bi,oi->bo", x.reshape(len(x), -1), self.weight) + self.bias


class Convolution(eqx.Module):
    """An unpadded convolution, as patches times a matrix.

    On a CPU, the gradient of XLA's own convolution is many times slower inside a compiled loop.
    The kernel's side must be a multiple of the stride.
    """

    dense: Dense
    kernel: int = eqx.field(static=True)
    stride: int = eqx.field(static=True)

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, key: PRNGKeyArray):
        self.dense = Dense(inputs * kernel**2, outputs, key)
        self.kernel = kernel
        self.stride = stride

    def output_side(self, side: int) -> int:
        return (side - self.kernel) // self.stride + 1

    def __call__(self, x: Float[Array, "batch h w c"]) -> Float[Array, "batch rows columns out"]:
        batch, height, width, _ = x.shape
        rows, columns = self.output_side(height), self.output_side(width)
        # Folding each stride-sized tile into the channels leaves a small kernel of stride 1.
        stride, reach = self.stride, self.kernel // self.stride
        down, across = rows + reach - 1, columns + reach - 1
        tiles = x[:, : down * stride, : across * stride].reshape(batch, down, stride, across, -1)
        tiles = tiles.swapaxes(2, 3).reshape(batch, down, across, -1)
        shifted = [
            tiles[:, top : top + rows, left : left + columns]
            for top in range(reach)
            for left in range(reach)
        ]
        patches = jnp.concatenate(shifted, axis=-1).reshape(batch * rows * columns, -1)
        return self.dense(patches).reshape(batch, rows, columns, -1)
