"""Starting new episodes in a batch of device environments."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray, PyTree

from anps.machine import has_accelerator

# Few episodes end on any one step, so resets are computed for this share of the batch at a time.
_SHARE = 16


def restart_ended(
    reset: Callable[[PRNGKeyArray], PyTree],
    keys: PRNGKeyArray,
    ended: Bool[Array, " envs"],
    going_on: PyTree,
) -> PyTree:
    """`going_on`, with what `reset` gives in place of each environment that has ended."""
    envs = len(ended)
    if has_accelerator():  # There, a loop waits for the host and a wide reset is free.
        return jax.tree.map(partial(jax.vmap(jnp.where), ended), reset(keys), going_on)

    def restart_some(carry: tuple[Array, PyTree]) -> tuple[Array, PyTree]:
        waiting, batch = carry
        # The padding is out of bounds, so its results are dropped.
        (chosen,) = jnp.nonzero(waiting, size=-(-envs // _SHARE), fill_value=envs)
        fresh = reset(keys[chosen])
        batch = jax.tree.map(lambda old, new: old.at[chosen].set(new, mode="drop"), batch, fresh)
        return waiting.at[chosen].set(False, mode="drop"), batch

    return jax.lax.while_loop(lambda carry: carry[0].any(), restart_some, (ended, going_on))[1]


def strongly_typed(tree: PyTree) -> PyTree:
    """Fix the types of Python scalars, as a checkpoint does, so resuming runs the same code."""
    return jax.tree.map(lambda x: x.astype(x.dtype) if jax.typeof(x).weak_type else x, tree)
