"""Stacks of hidden layers."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Real

from anps.networks.convolution import output_side
from anps.networks.layers import Convolution, Dense
from anps.settings.algorithms import NetworkSettings

# (channels, kernel, stride): the usual Atari network, and one for images too small for it.
_LARGE_IMAGE = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
_SMALL_IMAGE = ((16, 3, 1),)
_SMALLEST_LARGE_SIDE = 36


class Torso(eqx.Module):
    convolutions: list[Convolution]
    layers: list[Dense]
    activation: str = eqx.field(static=True)
    layer_norm: bool = eqx.field(static=True)

    def __init__(self, shape: tuple[int, ...], settings: NetworkSettings, key: PRNGKeyArray):
        self.activation = settings.activation
        self.layer_norm = settings.layer_norm
        keys = iter(jax.random.split(key, len(_LARGE_IMAGE) + len(settings.hidden)))
        convolutions, layers = [], []
        if settings.torso == "cnn":
            side = min(shape[:2])
            plan = _LARGE_IMAGE if side >= _SMALLEST_LARGE_SIDE else _SMALL_IMAGE
            for channels, kernel, stride in plan:
                kernel = min(kernel, side)
                convolutions.append(Convolution(shape[2], channels, kernel, stride, next(keys)))
                shape = (*(output_side(each, kernel, stride) for each in shape[:2]), channels)
        for width in settings.hidden:
            layers.append(Dense(math.prod(shape), width, next(keys)))
            shape = (width,)
        self.convolutions, self.layers = convolutions, layers

    def __call__(self, x: Real[Array, "batch ..."]) -> Float[Array, "batch features"]:
        if self.convolutions:
            x = jnp.moveaxis(x, 0, -1)
            for convolution in self.convolutions:
                x = self._activate(convolution(x), axis=2)
            # Or XLA would merge the transposition into the next product, at a third of the speed.
            x = jax.lax.optimization_barrier(x.reshape(-1, x.shape[-1]).T)
        for layer in self.layers:
            x = self._activate(layer(x), axis=-1)
        return x

    def _activate(self, x: Float[Array, "*shape"], axis: int) -> Float[Array, "*shape"]:
        if self.layer_norm:
            x = jax.nn.standardize(x, axis=axis, epsilon=1e-5)
        return getattr(jax.nn, self.activation)(x)
