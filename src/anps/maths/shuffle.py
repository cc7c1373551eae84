"""Random permutations without a sort, which on a CPU costs as much as a gradient step."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

_PASSES = 3
_NARROWEST_GRID = 8


def permutations(key: PRNGKeyArray, count: int, size: int) -> Int[Array, "{count} {size}"]:
    """`count` independent shuffles of 0 … size − 1.

    The indices are laid out on a grid. Each pass rotates every column, then every row, by a random
    amount of its own: a Feistel network, so the result is always a permutation.
    """
    height = max(rows for rows in range(1, math.isqrt(size) + 1) if size % rows == 0)
    width = size // height
    if height < _NARROWEST_GRID:  # Too few rows to mix well, as when the size is prime.
        return jax.vmap(lambda key: jax.random.permutation(key, size))(jax.random.split(key, count))

    def shuffle(noise: Array) -> Array:
        column_turns = (noise[:, :width] % height).astype(jnp.int32)
        row_turns = (noise[:, width:] % width).astype(jnp.int32)
        row, column = jnp.divmod(jnp.arange(size, dtype=jnp.int32), width)
        for turn in range(_PASSES):
            row = jax.lax.rem(row + column_turns[turn, column], jnp.int32(height))
            column = jax.lax.rem(column + row_turns[turn, row], jnp.int32(width))
        return row * width + column

    return jax.vmap(shuffle)(jax.random.bits(key, (count, _PASSES, width + height), jnp.uint32))
