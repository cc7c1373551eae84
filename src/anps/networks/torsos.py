"""Stacks of hidden layers, from the encoded parts of an observation to one vector of features."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree, Real

from anps.envs.spaces import Simple, Spaces
from anps.errors import UsageError, describe
from anps.networks.convolution import output_side
from anps.networks.encoders import as_floats
from anps.networks.layers import Convolution, Dense
from anps.settings.algorithms import NetworkSettings

# (channels, kernel, stride): the usual Atari network, and one for images too small for it.
_LARGE_IMAGE = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
_SMALL_IMAGE = ((16, 3, 1),)
_SMALLEST_LARGE_SIDE = 36

Shape = tuple[int, ...]
Inputs = Sequence[Real[Array, "batch ..."]]


class Torso(eqx.Module):
    convolutions: list[list[Convolution]]
    """For each part. Only images have any."""
    layers: list[Dense]
    activation: str = eqx.field(static=True)
    layer_norm: bool = eqx.field(static=True)

    def __init__(self, shapes: Sequence[Shape], settings: NetworkSettings, key: PRNGKeyArray):
        self.activation = settings.activation
        self.layer_norm = settings.layer_norm
        keys = iter(jax.random.split(key, len(shapes) * len(_LARGE_IMAGE) + len(settings.hidden)))
        convolutions: list[list[Convolution]] = [[] for _ in shapes]
        inputs = 0
        for stack, shape in zip(convolutions, shapes, strict=True):
            if settings.torso == "cnn" and len(shape) == 3:
                side = min(shape[:2])
                plan = _LARGE_IMAGE if side >= _SMALLEST_LARGE_SIDE else _SMALL_IMAGE
                for channels, kernel, stride in plan:
                    kernel = min(kernel, side)
                    stack.append(Convolution(shape[2], channels, kernel, stride, next(keys)))
                    shape = (*(output_side(each, kernel, stride) for each in shape[:2]), channels)
            inputs += math.prod(shape)
        self.convolutions = convolutions
        widths = zip((inputs, *settings.hidden), settings.hidden, strict=False)
        self.layers = [Dense(*pair, next(keys)) for pair in widths]

    def __call__(self, inputs: Inputs) -> Float[Array, "batch features"]:
        first, *others = self.layers
        if any(self.convolutions):
            columns = map(self._as_columns, inputs, self.convolutions, strict=True)
            x = first.of_columns(_joined([*columns], 0))
        else:
            x = first(_joined([x.reshape(x.shape[0], -1) for x in inputs], 1))
        x = self._activate(x)
        for layer in others:
            x = self._activate(layer(x))
        return x

    def _as_columns(self, x: Array, convolutions: list[Convolution]) -> Real[Array, "size batch"]:
        x = jnp.moveaxis(x, 0, -1)
        for convolution in convolutions:
            # Never standardised: that would make an empty pixel as loud as one with an object.
            x = getattr(jax.nn, self.activation)(convolution(x))
        return x.reshape(-1, x.shape[-1])

    def _activate(self, x: Float[Array, "batch features"]) -> Float[Array, "batch features"]:
        if self.layer_norm:
            x = jax.nn.standardize(x, epsilon=1e-5)
        return getattr(jax.nn, self.activation)(x)


class OwnTorso(eqx.Module):
    """A user's Equinox module, which takes one observation at a time."""

    weights: PyTree
    rest: PyTree = eqx.field(static=True)
    names: tuple[str, ...] | None = eqx.field(static=True)
    """Of the observation's parts, if it is a Dict or a Tuple."""

    def __init__(
        self,
        make: Callable[[Any, PRNGKeyArray], Any],
        shapes: Sequence[Shape],
        names: tuple[str, ...] | None,
        key: PRNGKeyArray,
    ):
        self.names = names
        try:
            self.weights, self.rest = eqx.partition(make(self._named(shapes), key), eqx.is_array)
            features = jax.eval_shape(self, [jnp.zeros((1, *shape)) for shape in shapes])
        except Exception as error:
            raise UsageError(
                f"Can't use the network: {describe(error)}. network(shape, key) must give an "
                "Equinox module that turns one observation into a vector of features."
            ) from error
        arrays = jax.tree.leaves(self.weights)
        if features.ndim != 2 or not arrays or any(x.dtype != jnp.float32 for x in arrays):
            raise UsageError(
                "The network must be an Equinox module whose arrays are all float32 weights, and "
                f"give a vector of features. It gives shape {features.shape[1:]}."
            )

    def __call__(self, inputs: Inputs) -> Float[Array, "batch features"]:
        return jax.vmap(eqx.combine(self.weights, self.rest))(
            self._named([*map(as_floats, inputs)])
        )

    def _named(self, parts: Sequence[Any]) -> Any:
        return parts[0] if self.names is None else dict(zip(self.names, parts, strict=True))


def _joined(parts: list[Array], axis: int) -> Array:
    return parts[0] if len(parts) == 1 else jnp.concatenate([*map(as_floats, parts)], axis)


def torso_for(
    spaces: Spaces, shapes: Sequence[Shape], settings: NetworkSettings, key: PRNGKeyArray
) -> tuple[Torso | OwnTorso, int]:
    """With the number of features that it gives."""
    if settings.network is None:
        return Torso(shapes, settings, key), settings.hidden[-1]
    names = tuple(".".join(map(str, leaf.path)) for leaf in spaces.observed)
    is_simple = isinstance(spaces.observation, Simple)
    torso = OwnTorso(settings.network.code, shapes, None if is_simple else names, key)
    return torso, jax.eval_shape(torso, [jnp.zeros((1, *shape)) for shape in shapes]).shape[1]
