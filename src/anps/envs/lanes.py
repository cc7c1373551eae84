"""`jax.vmap` with the batch as the innermost axis of every intermediate array.

Physics works on vectors of three or four numbers. `vmap` puts the batch outside them, so a CPU
computes them one number at a time. With the batch inside, each environment is a SIMD lane.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, PyTree

from anps.maths.programs import interpret, run_step, stored

_SHAPE_KEEPING = {
    *("add", "sub", "mul", "div", "rem", "pow", "atan2", "min", "max", "clamp", "select_n"),
    *("and", "or", "xor", "eq", "ne", "lt", "le", "gt", "ge"),
}
_JOINING = {"concatenate", "stack"}
# XLA would fuse these into every consumer, computing them many times over and without SIMD.
_STORED = {*_JOINING, "gather", "dot_general", "reduce_sum", "reduce_or", "reduce_and"}
_LONGEST_UNROLLED_SUM = 16
_FEWEST_LANES = 64


class _Value(NamedTuple):
    array: Any
    is_batched: bool = True
    """If so, along a last axis that the unbatched program does not have."""


def vmap_in_lanes(function: Callable[..., PyTree]) -> Callable[..., PyTree]:
    """The same results as `jax.vmap(function)`, up to rounding."""

    def batched(*arguments: PyTree) -> PyTree:
        leaves = jax.tree.leaves(arguments)
        if len(leaves[0]) < _FEWEST_LANES:
            return jax.vmap(function)(*arguments)
        one = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), arguments)
        program, shapes = jax.make_jaxpr(function, return_shape=True)(*one)
        lanes = _Lanes(len(leaves[0]))
        results = lanes.run(program, [_Value(jnp.moveaxis(leaf, 0, -1)) for leaf in leaves])
        outputs = [jnp.moveaxis(lanes.widened(result), -1, 0) for result in results]
        return jax.tree.unflatten(jax.tree.structure(shapes), outputs)

    return batched


class _Lanes:
    """Runs a program on a batch, with its own rule wherever JAX's would move the batch axis."""

    def __init__(self, size: int) -> None:
        self._size = size

    def run(self, program: Any, inputs: Sequence[_Value]) -> list[_Value]:
        return interpret(program, inputs, lambda array: _Value(array, False), self._apply)

    def widened(self, value: _Value) -> Array:
        if value.is_batched:
            return value.array
        shape = np.shape(value.array)
        return lax.broadcast_in_dim(value.array, (*shape, self._size), range(len(shape)))

    def _apply(self, step: Any, inputs: list[_Value]) -> list[_Value]:
        name = step.primitive.name
        if not any(value.is_batched for value in inputs):
            return [_Value(x, False) for x in run_step(step, [value.array for value in inputs])]
        results = self._scan(step, inputs) if name == "scan" else self._batched(step, inputs)
        return [_Value(stored(x) if name in _STORED else x) for x in results]

    def _batched(self, step: Any, inputs: list[_Value]) -> Sequence[Array]:
        name, params, first = step.primitive.name, step.params, inputs[0].array
        wide = map(self.widened, inputs)
        if name in _SHAPE_KEEPING:
            return run_step(step, jnp.broadcast_arrays(*wide))
        if name in _JOINING:
            return run_step(step, list(wide))
        if name == "reshape" and params["dimensions"] is None:
            return [first.reshape(*params["new_sizes"], self._size)]
        if name == "broadcast_in_dim":
            shape, axes = params["shape"], params["broadcast_dimensions"]
            return [lax.broadcast_in_dim(first, (*shape, self._size), (*axes, len(shape)))]
        if name == "reduce_sum":
            return [_sum(first, params["axes"])]
        if name == "dot_general":
            product = _product(list(wide), *params["dimension_numbers"])
            return [product.astype(step.outvars[0].aval.dtype)]
        if name == "gather" and not inputs[1].is_batched:
            axes = params["dimension_numbers"]
            axes = axes._replace(offset_dims=(*axes.offset_dims, step.outvars[0].aval.ndim))
            sizes = (*params["slice_sizes"], self._size)
            return run_step(
                step, [first, inputs[1].array], dimension_numbers=axes, slice_sizes=sizes
            )
        if name == "scatter-add" and not inputs[1].is_batched:
            totals, updates = map(self.widened, inputs[::2])
            axes = params["dimension_numbers"]
            axes = axes._replace(update_window_dims=(*axes.update_window_dims, updates.ndim - 1))
            return run_step(step, [totals, inputs[1].array, updates], dimension_numbers=axes)
        axes = [-1 if value.is_batched else None for value in inputs]
        return jax.vmap(lambda *x: run_step(step, x), axes, -1)(*(value.array for value in inputs))

    def _scan(self, step: Any, inputs: list[_Value]) -> Sequence[Array]:
        program = step.params["jaxpr"]
        # Counted by rank, since JAX's versions describe a scan's arguments in different ways.
        carried = _unstacked(step.outvars, program.jaxpr.outvars)
        split = _unstacked(step.invars, program.jaxpr.invars)
        fixed, changing = inputs[: split - carried], [*map(self.widened, inputs[split - carried :])]

        def body(carry: list[Array], row: list[Array]) -> tuple[list[Array], list[Array]]:
            results = [*map(self.widened, self.run(program, [*fixed, *map(_Value, carry + row)]))]
            return results[:carried], results[carried:]

        carry, rows = changing[:carried], changing[carried:]
        carry, rows = lax.scan(body, carry, rows, step.params["length"], step.params["reverse"])
        return carry + rows


def _unstacked(outside: Sequence[Any], inside: Sequence[Any]) -> int:
    return sum(a.aval.ndim == b.aval.ndim for a, b in zip(outside, inside, strict=True))


def _sum(terms: Array, axes: Sequence[int]) -> Array:
    """Short sums as plain additions, which XLA would otherwise hand to a library."""
    count = math.prod(terms.shape[axis] for axis in axes)
    if not 0 < count <= _LONGEST_UNROLLED_SUM:
        return terms.sum(axes, terms.dtype)
    terms = jnp.moveaxis(terms, axes, range(len(axes)))
    return reduce(operator.add, terms.reshape(count, *terms.shape[len(axes) :]))


def _product(factors: list[Array], summed: Any, shared: Any) -> Array:
    """`lax.dot_general`, as an outer product and a sum."""
    left, right = (
        jnp.moveaxis(factor, (*one, *other), range(len(one) + len(other)))
        for factor, one, other in zip(factors, summed, shared, strict=True)
    )
    common = len(summed[0]) + len(shared[0])
    terms = jnp.expand_dims(left, range(left.ndim - 1, left.ndim + right.ndim - common - 2))
    terms *= jnp.expand_dims(right, range(common, left.ndim - 1))
    return _sum(terms, range(len(summed[0])))
