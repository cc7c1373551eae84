"""An unpadded convolution of images whose batch axis comes last.

On a CPU, XLA's own is slow, and its gradient many times slower inside a compiled loop. With the
batch last, the window under each output pixel is a small matrix that stays in the cache, so a
loop of matrix products runs near the processor's peak.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, Real

from anps.machine import has_accelerator

Images = Real[Array, "height width channels batch"]
Filters = Float[Array, "outputs side side channels"]
Features = Float[Array, "rows columns outputs batch"]

_SMALL_BATCH = 16
_IN_BOUNDS: dict[str, Any] = {"allow_negative_indices": False}


def convolve(images: Images, filters: Filters, stride: int) -> Features:
    is_for_export = jax.export.is_symbolic_dim(images.shape[-1])
    method = by_xla if has_accelerator() or is_for_export else by_windows
    return method(images, filters, stride)


def output_side(side: int, kernel: int, stride: int) -> int:
    return (side - kernel) // stride + 1


def by_xla(images: Images, filters: Filters, stride: int) -> Features:
    batch, layout = jnp.moveaxis(images, -1, 0).astype(filters.dtype), ("NHWC", "OHWI", "NHWC")
    strides = (stride, stride)
    features = lax.conv_general_dilated(batch, filters, strides, "VALID", dimension_numbers=layout)
    return jnp.moveaxis(features, 0, -1)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def by_windows(images: Images, filters: Filters, stride: int) -> Features:
    """With no gradient to take, a small batch still goes to XLA: its windows are too narrow."""
    return (by_xla if images.shape[-1] <= _SMALL_BATCH else _slide)(images, filters, stride)


def _slide(images: Images, filters: Filters, stride: int) -> Features:
    corners, matrix = _corners(images, filters, stride), filters.reshape(len(filters), -1)
    pixels = lax.map(lambda at: matrix @ _window(images, filters, at), corners.reshape(-1, 2))
    return pixels.reshape(*corners.shape[:2], *pixels.shape[1:])


def _forward(images: Any, filters: Any, stride: int) -> tuple[Features, tuple[Any, ...]]:
    # The first layer's input needs no gradient, which would cost as much as its filters'.
    blank = jnp.zeros_like(images.value) if images.perturbed else None
    return _slide(images.value, filters.value, stride), (images.value, filters.value, blank)


def _backward(stride: int, saved: tuple[Any, ...], slopes: Features) -> tuple[Any, Filters]:
    """By hand, since differentiating a slice would make a whole image of zeros for each window."""
    images, filters, blank = saved
    transposed = filters.reshape(len(filters), -1).T

    def add(sums: tuple[Any, Array], pixel: tuple[Array, Array]) -> tuple[tuple[Any, Array], None]:
        (to_images, to_filters), (at, slope) = sums, pixel
        to_filters += jnp.einsum("ib,ob->io", _window(images, filters, at), slope)
        if to_images is not None:
            total = _window(to_images, filters, at) + transposed @ slope
            total = total.reshape(*filters.shape[1:], -1)
            to_images = lax.dynamic_update_slice(to_images, total, (*at, 0, 0), **_IN_BOUNDS)
        return (to_images, to_filters), None

    corners = _corners(images, filters, stride).reshape(-1, 2)
    pixels: Any = corners, slopes.reshape(-1, *slopes.shape[2:])
    to_images, to_filters = lax.scan(add, (blank, jnp.zeros_like(transposed)), pixels)[0]
    return to_images, to_filters.T.reshape(filters.shape)


by_windows.defvjp(_forward, _backward, symbolic_zeros=True)


def _corners(images: Images, filters: Filters, stride: int) -> Int[np.ndarray, "rows columns 2"]:
    sides = [output_side(side, filters.shape[1], stride) for side in images.shape[:2]]
    return np.moveaxis(np.indices(sides, np.int32), 0, -1) * stride


def _window(images: Images, filters: Filters, at: Int[Array, "2"]) -> Float[Array, "inputs batch"]:
    shape = (*filters.shape[1:], images.shape[-1])
    window = lax.dynamic_slice(images, (*at, 0, 0), shape, **_IN_BOUNDS)
    return window.reshape(-1, shape[-1]).astype(filters.dtype)
