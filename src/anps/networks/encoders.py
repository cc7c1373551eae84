"""From a batch of raw observations to a network's inputs: floats, or an image's bytes."""

import math
from dataclasses import replace
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from jaxtyping import Array, Float, Int, Real, Shaped

from anps.envs.spaces import Simple, Spaces, discrete_ranges, has_channels_first, is_image
from anps.maths.statistics import Moments, initial_moments, standardize, update_moments


class Encoder(eqx.Module):
    shape: tuple[int, ...] = eqx.field(static=True)
    """Of one encoded observation."""

    def __call__(self, observations: Shaped[Array, "batch ..."]) -> Real[Array, "batch ..."]:
        raise NotImplementedError

    def adapted_to(self, observations: Shaped[Array, "batch ..."]) -> Self:
        """The encoder with its running statistics, if it has any, updated."""
        return self

    def stacked(self, frames: Shaped[Array, "batch frames ..."]) -> Real[Array, "batch ..."]:
        """Each frame encoded, side by side along the last axis."""
        batch, count = frames.shape[:2]
        encoded = self(frames.reshape(-1, *frames.shape[2:])).reshape(batch, count, *self.shape)
        return jnp.moveaxis(encoded, 1, -2).reshape(batch, *self.shape[:-1], -1)


class OneHot(Encoder):
    start: int = eqx.field(static=True)

    def __call__(self, observations: Int[Array, " batch"]) -> Float[Array, "batch classes"]:
        (classes,) = self.shape
        # As long as a standardised vector of this size, which the first layer's weights expect.
        return jax.nn.one_hot(observations - self.start, classes, dtype=jnp.float32) * classes**0.5


class Whole(Encoder):
    """Whole numbers as they are, for a table."""

    def __call__(self, observations: Shaped[Array, "batch ..."]) -> Int[Array, "batch size"]:
        return observations.reshape(-1, *self.shape).astype(jnp.int32)


class Counts(Encoder):
    """Whole numbers that may be labels or amounts, so each is given as both."""

    starts: tuple[int, ...] = eqx.field(static=True)
    sizes: tuple[int, ...] = eqx.field(static=True)

    def __call__(self, observations: Int[Array, "batch ..."]) -> Float[Array, "batch size"]:
        sizes = np.array(self.sizes)
        indices = observations.reshape(-1, len(sizes)) - np.array(self.starts)
        owners = np.repeat(np.arange(len(sizes)), sizes)
        labels = indices[:, owners] == np.concatenate([np.arange(size) for size in sizes])
        amounts = (indices - (sizes - 1) / 2) * (12**0.5 / sizes)
        return jnp.hstack([labels, amounts], dtype=jnp.float32)


class Flat(Encoder):
    moments: Moments | None

    def __call__(self, observations: Shaped[Array, "batch ..."]) -> Float[Array, "batch size"]:
        rows = self._rows(observations)
        return rows if self.moments is None else standardize(self.moments, rows)

    def adapted_to(self, observations: Shaped[Array, "batch ..."]) -> Self:
        if self.moments is None:
            return self
        return replace(self, moments=update_moments(self.moments, self._rows(observations)))

    def _rows(self, observations: Shaped[Array, "batch ..."]) -> Float[Array, "batch size"]:
        return observations.reshape(-1, *self.shape).astype(jnp.float32)


class Image(Encoder):
    channels_first: bool = eqx.field(static=True)
    brightest: Float[Array, ""] | None
    """The highest value seen, 0 at first, in a space that goes up to 255. None if it goes to 1.

    Grids of small codes are often declared as such images, and would otherwise be nearly black.
    """

    def __call__(self, observations: Shaped[Array, "batch ..."]) -> Real[Array, "batch h w c"]:
        if self.channels_first:
            observations = jnp.moveaxis(observations, 1, -1)
        images = observations.reshape(-1, *self.shape)
        if self.brightest is None:
            return images.astype(jnp.float32)
        # A whole factor, so that bytes stay bytes.
        gain = jnp.where(self.brightest > 0, 255 // jnp.clip(self.brightest, 1, 255), 1)
        images = jnp.minimum(images, (255 // gain).astype(images.dtype)) * gain.astype(images.dtype)
        return images if images.dtype == jnp.uint8 else images / 255

    def adapted_to(self, observations: Shaped[Array, "batch ..."]) -> Self:
        if self.brightest is None:
            return self
        return replace(self, brightest=jnp.maximum(self.brightest, observations.max()))


def as_floats(inputs: Real[Array, "*shape"]) -> Float[Array, "*shape"]:
    return inputs.astype(jnp.float32) / 255 if inputs.dtype == jnp.uint8 else inputs


def encoders_for(spaces: Spaces, *, normalize: bool) -> list[Encoder]:
    """One for each leaf of the observation space."""
    if isinstance(space := spaces.observation, Discrete):
        return [OneHot((int(space.n),), int(space.start))]
    return [_encoder_for(leaf.space, normalize) for leaf in spaces.observed]


def _encoder_for(space: Simple, normalize: bool) -> Encoder:
    if isinstance(space, Discrete | MultiDiscrete):
        starts, sizes = (tuple(x.tolist()) for x in discrete_ranges(space))
        return Counts((sum(sizes) + len(sizes),), starts, sizes)
    if isinstance(space, Box) and is_image(space):
        channels_first = has_channels_first(space.shape)
        shape = (*space.shape[1:], space.shape[0]) if channels_first else (*space.shape, 1)[:3]
        return Image(shape, channels_first, None if space.high.max() == 1 else jnp.float32(0))
    size = (math.prod(space.shape),)
    return Flat(size, initial_moments(size) if normalize else None)
