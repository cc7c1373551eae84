"""A traced program, with its matrix products in the forms that a CPU computes fastest."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, PyTree

from anps.machine import multiplies_bfloat16
from anps.maths.programs import bind, interpret

# Below these, copying an operand costs more than the quicker product saves.
_NARROWEST_TURNED, _NARROWEST_ROUNDED, _FEWEST_ROUNDED = 2, 16, 2**19
# In bfloat16, XLA takes half as long again over exactly this shape as with one row more.
_SLOW_SHAPE = (256, 256, 256)
_BODIES = {"scan": "jaxpr", "while": "body_jaxpr", "cond": "branches"}


def with_quick_products(function: Callable[..., PyTree], precision: str) -> Callable[..., PyTree]:
    """With `bfloat16`, large products round their operands and still add up in float32.

    Take any gradient inside `function`, since that rounding has none.
    """
    if jax.default_backend() != "cpu":
        return function
    apply = partial(_apply, may_round=precision == "bfloat16" and multiplies_bfloat16())

    def quick(*arguments: PyTree) -> PyTree:
        program, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        results = interpret(program, jax.tree.leaves(arguments), lambda x: x, apply)
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return quick


def _apply(step: Any, inputs: list[Array], *, may_round: bool) -> Sequence[Array]:
    name = step.primitive.name
    if name in _BODIES:
        bodies = jax.tree.map(partial(_retraced, may_round=may_round), step.params[_BODIES[name]])
        return bind(step, inputs, **{_BODIES[name]: bodies})
    if name == "dot_general" and _is_plain(step):
        (left_axis,), (right_axis,) = step.params["dimension_numbers"][0]
        return [_product(*inputs, left_axis, right_axis, may_round)]
    return bind(step, inputs)


def _retraced(program: Any, *, may_round: bool) -> Any:
    apply = partial(_apply, may_round=may_round)
    return jax.make_jaxpr(lambda *x: interpret(program, x, lambda x: x, apply))(*program.in_avals)


def _is_plain(step: Any) -> bool:
    summed, shared = step.params["dimension_numbers"]
    kinds = {(x.aval.ndim, x.aval.dtype.name) for x in (*step.invars, *step.outvars)}
    is_default = step.params["precision"] is None
    return kinds == {(2, "float32")} and len(summed[0]) == 1 and not shared[0] and is_default


def _product(left: Array, right: Array, left_axis: int, right_axis: int, may_round: bool) -> Array:
    sides = (*left.shape, right.shape[1 - right_axis])
    # XLA's fast library takes no transposed left operand, which every weight's gradient has.
    if left_axis == 0 and min(sides) >= _NARROWEST_TURNED:
        if right_axis == 0 and right.size < left.size:
            return _stored(_product(right, left, 0, 0, may_round)).T
        left, left_axis = _stored(left.T), 1
    if may_round and min(sides) >= _NARROWEST_ROUNDED and math.prod(sides) >= _FEWEST_ROUNDED:
        if sides == _SLOW_SHAPE and left_axis == 1:
            return _product(jnp.pad(left, ((0, 1), (0, 0))), right, 1, right_axis, True)[:-1]
        left, right = _rounded(left), _rounded(right)
    axes = ((left_axis,), (right_axis,)), ((), ())
    return lax.dot_general(left, right, axes, preferred_element_type=jnp.float32)


def _stored(matrix: Float[Array, "rows columns"]) -> Float[Array, "rows columns"]:
    """Flat, so that XLA can't undo a transposition by its choice of layout."""
    return lax.optimization_barrier(matrix.ravel()).reshape(matrix.shape)


def _rounded(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """On the bits, since XLA's own conversion takes as long as the product would save."""
    upper_half = (lax.bitcast_convert_type(x, jnp.uint32) + 0x8000) >> 16
    return lax.bitcast_convert_type(upper_half.astype(jnp.uint16), jnp.bfloat16)
