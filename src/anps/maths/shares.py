"""Dividing work among devices, inside a program that runs on each of them.

Every device holds everything, computes its share of what is costly, and gets the others' results.
On one device, each function here returns what it is given.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

AXIS = "devices"


def own_share(tree: PyTree, axis: int = 0) -> PyTree:
    def share(x: Array) -> Array:
        size = x.shape[axis] // _count()
        return jax.lax.dynamic_slice_in_dim(x, jax.lax.axis_index(AXIS) * size, size, axis)

    return tree if _count() == 1 else jax.tree.map(share, tree)


def all_shares(tree: PyTree, axis: int = 0) -> PyTree:
    return tree if _count() == 1 else jax.lax.all_gather(tree, AXIS, axis=axis, tiled=True)


def mean_of_shares(tree: PyTree) -> PyTree:
    return tree if _count() == 1 else jax.lax.pmean(tree, AXIS)


def least_of_shares(tree: PyTree) -> PyTree:
    return tree if _count() == 1 else jax.lax.pmin(tree, AXIS)


def of_first_device(tree: PyTree) -> PyTree:
    def first(x: Array) -> Array:
        if jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key):
            return all_shares(x[None])[0]
        mine = jnp.where(jax.lax.axis_index(AXIS) == 0, x, jnp.zeros_like(x))
        return jax.lax.psum(mine, AXIS).astype(x.dtype)

    return tree if _count() == 1 else jax.tree.map(first, tree)


def only_once(function: partial) -> PyTree:
    """What `function` gives on the first device, where alone it runs."""
    if _count() == 1:
        return function()
    blank = partial(jax.tree.map, jnp.zeros_like, jax.eval_shape(function))
    return of_first_device(jax.lax.cond(jax.lax.axis_index(AXIS) == 0, function, blank))


def _count() -> int:
    mesh = jax.sharding.get_abstract_mesh()
    return mesh.shape[AXIS] if AXIS in mesh.manual_axes else 1
