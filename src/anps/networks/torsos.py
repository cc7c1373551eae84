"""Stacks of hidden layers."""

import math

import equinox as eqx
import jax
from jaxtyping import Array, Float, PRNGKeyArray

from anps.networks.layers import Convolution, Dense
from anps.settings.algorithms import NetworkSettings

# (channels, kernel, stride): the usual Atari network, and one for images too small for it.
_LARGE_IMAGE = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
_SMALL_IMAGE = ((16, 3, 1),)
_SMALLEST_LARGE_SIDE = 36


class Torso(eqx.Module):
    layers: list[Convolution | Dense]
    activation: str = eqx.field(static=True)
    layer_norm: bool = eqx.field(static=True)

    def __init__(self, shape: tuple[int, ...], settings: NetworkSettings, key: PRNGKeyArray):
        self.activation = settings.activation
        self.layer_norm = settings.layer_norm
        keys = iter(jax.random.split(key, len(_LARGE_IMAGE) + len(settings.hidden)))
        layers: list[Convolution | Dense] = []
        if settings.torso == "cnn":
            side = min(shape[:2])
            plan = _LARGE_IMAGE if side >= _SMALLEST_LARGE_SIDE else _SMALL_IMAGE
            for channels, kernel, stride in plan:
                layer = Convolution(shape[2], channels, min(kernel, side), stride, next(keys))
                shape = (layer.output_side(shape[0]), layer.output_side(shape[1]), channels)
                layers.append(layer)
        for width in settings.hidden:
            layers.append(Dense(math.prod(shape), width, next(keys)))
            shape = (width,)
        self.layers = layers

    def __call__(self, x: Float[Array, "batch ..."]) -> Float[Array, "batch features"]:
        for layer in self.layers:
            x = layer(x)
            if self.layer_norm:
                x = jax.nn.standardize(x, axis=-1, epsilon=1e-5)
            x = getattr(jax.nn, self.activation)(x)
        return x
