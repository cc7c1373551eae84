"""A traced program, with its matrix products in the forms that a CPU computes fastest."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, PyTree

from anps.machine import has_accelerator, multiplies_bfloat16
from anps.maths.programs import SMALLEST_STORED, interpret, run_step, stored, stored_by_rows

# Below these, copying an operand costs more than the quicker product saves.
_NARROWEST_TURNED, _NARROWEST_ROUNDED, _FEWEST_ROUNDED = 2, 16, 2**19
# In bfloat16, XLA takes half as long again over exactly this shape as with one row more.
_SLOW_SHAPE = (256, 256, 256)
_BODIES = {"scan": "jaxpr", "while": "body_jaxpr", "cond": "branches"}

Matrix = Float[Array | np.ndarray, "_ _"]


def with_quick_products(function: Callable[..., PyTree], precision: str) -> Callable[..., PyTree]:
    """With `bfloat16`, large products round their operands and still add up in float32.

    Take any gradient inside `function`, since that rounding has none.
    """
    if has_accelerator():
        return function
    may_round = precision == "bfloat16" and multiplies_bfloat16()

    def quick(*arguments: PyTree) -> PyTree:
        program, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        results = _run(program, may_round, *jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return quick


def _run(program: Any, may_round: bool, *arrays: Any) -> list[Any]:
    transposed: dict[int, Callable[[], Matrix]] = {}

    def retraced(body: Any) -> Any:
        return jax.make_jaxpr(partial(_run, body, may_round))(*body.in_avals)

    def apply(step: Any, inputs: list[Any]) -> Sequence[Any]:
        name = step.primitive.name
        if body := _BODIES.get(name):
            return run_step(step, inputs, **{body: jax.tree.map(retraced, step.params[body])})
        if name == "dot_general" and _is_plain(step):
            (left, right), ((one,), (other,)) = inputs, step.params["dimension_numbers"][0]
            transposed[id(step.outvars[0])] = partial(_product, right, left, other, one, may_round)
            return [_product(left, right, one, other, may_round)]
        # Gradients often transpose a product, when it could have been made that way round.
        if step.params.get("permutation") == (1, 0) and id(step.invars[0]) in transposed:
            return [transposed[id(step.invars[0])]()]
        return run_step(step, inputs)

    return interpret(program, arrays, lambda x: x, apply)


def _is_plain(step: Any) -> bool:
    summed, shared = step.params["dimension_numbers"]
    kinds = {(x.aval.ndim, x.aval.dtype.name) for x in (*step.invars, *step.outvars)}
    is_default = step.params["precision"] is None
    return kinds == {(2, "float32")} and len(summed[0]) == 1 and not shared[0] and is_default


def _product(
    left: Matrix, right: Matrix, left_axis: int, right_axis: int, may_round: bool
) -> Matrix:
    sides = (*left.shape, right.shape[1 - right_axis])
    # XLA's fast library takes no transposed left operand, which every weight's gradient has.
    if left_axis == 0 and min(sides) >= _NARROWEST_TURNED:
        result = sides[1] * sides[2]  # A small one is never stored, so XLA would turn it back.
        if 4 * result >= SMALLEST_STORED and right.size * (right_axis == 0) + result < left.size:
            return stored_by_rows(_product(right, left, right_axis, 0, may_round)).T
        left, left_axis = stored_by_rows(left.T), 1
    axes = ((left_axis,), (right_axis,)), ((), ())
    if not may_round or min(sides) < _NARROWEST_ROUNDED or math.prod(sides) < _FEWEST_ROUNDED:
        return lax.dot_general(left, right, axes)
    if sides == _SLOW_SHAPE:
        return _product(jnp.pad(left, ((0, 1), (0, 0))), right, 1, right_axis, may_round)[:-1]
    # Fixed on all sides: only that library multiplies bfloat16, so XLA must not rearrange this.
    operands = _rounded(left), _rounded(right)
    return stored(lax.dot_general(*operands, axes, preferred_element_type=jnp.float32))


def _rounded(matrix: Matrix) -> Matrix:
    """On the bits, since XLA's own conversion takes as long as the product would save.

    Ties go away from zero.
    """
    upper_half = (lax.bitcast_convert_type(matrix, jnp.uint32) + 0x8000) >> 16
    return stored(lax.bitcast_convert_type(upper_half.astype(jnp.uint16), jnp.bfloat16))
