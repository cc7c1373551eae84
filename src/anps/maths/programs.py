"""Walking through a traced JAX program, to give its operations another meaning."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core
from jaxtyping import Array, PyTree

_CALLS = {"jit", "closed_call", "custom_jvp_call", "custom_vjp_call"}
# XLA compiles a loop that touches under 1 KB as one kernel, in which a barrier is an error.
SMALLEST_STORED = 1024


def interpret[Value](
    program: Any,
    inputs: Sequence[Value],
    constant: Callable[[Any], Value],
    apply: Callable[[Any, list[Value]], Sequence[Value]],
) -> list[Value]:
    """`apply` gets each operation and its inputs. Calls of other programs are followed."""
    jaxpr, constants = program.jaxpr, map(constant, program.consts)
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *inputs], strict=True))

    def read(atoms: Sequence[Any]) -> list[Value]:
        return [constant(x.val) if isinstance(x, core.Literal) else known[x] for x in atoms]

    for step in jaxpr.eqns:
        results: Sequence[Value]
        if step.primitive.name in _CALLS:
            called = step.params.get("jaxpr") or step.params["call_jaxpr"]
            results = interpret(called, read(step.invars), constant, apply)
        else:
            results = apply(step, read(step.invars))
        known.update(zip(step.outvars, results, strict=True))
    return read(jaxpr.outvars)


def stored(arrays: PyTree) -> PyTree:
    """Written to memory as they are, and not merged into the operations around them."""
    size = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(arrays))
    is_small = not jax.export.is_symbolic_dim(size) and size < SMALLEST_STORED
    return arrays if is_small else jax.lax.optimization_barrier(arrays)


def stored_by_rows(matrix: Any) -> Any:
    """Stored flat, so that XLA can't transpose it by its choice of layout."""
    return stored(matrix.ravel()).reshape(matrix.shape)


def as_vector(arrays: PyTree) -> Array:
    """Stored first, since XLA computes what it merges into a concatenation one number at a time."""
    return jnp.concatenate(stored([x.ravel() for x in jax.tree.leaves(arrays)]))


def run_step(step: Any, arrays: Sequence[Any], **changes: Any) -> Sequence[Any]:
    """Run one operation as JAX would, with any `changes` to its parameters."""
    primitive = step.primitive
    result = primitive.bind(*arrays, **primitive.get_bind_params(step.params | changes))
    return result if primitive.multiple_results else [result]
