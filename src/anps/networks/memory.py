"""What an agent carries from one step of an episode to the next."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray, Shaped

Hidden = tuple[Float[Array, "batch size"], ...]


class Memory(NamedTuple):
    """All zeros at the start."""

    continues: Bool[Array, " batch"]
    """False at an episode's first step, where the rest is ignored."""
    frames: tuple[Shaped[Array, "batch earlier ..."], ...]
    """With frame stacking: the latest observations, for each part."""
    hidden: Hidden
    """With recurrence: a state for each torso."""


def forgetting(memory: Memory | None, new_episode: Bool[Array, " batch"]) -> Memory | None:
    return memory and memory._replace(continues=~new_episode)


def with_newest(
    earlier: Shaped[Array, "batch earlier ..."],
    newest: Shaped[Array, "batch ..."],
    continues: Bool[Array, " batch"],
) -> Shaped[Array, "batch frames ..."]:
    """An episode's first observation stands in for those before it."""
    newest = newest[:, None]
    earlier = jnp.where(continues.reshape(-1, *[1] * (earlier.ndim - 1)), earlier, newest)
    return jnp.concatenate([earlier, newest], axis=1)


class Cell(eqx.Module):
    gru: eqx.nn.GRUCell

    def __init__(self, inputs: int, size: int, key: PRNGKeyArray):
        gru = eqx.nn.GRUCell(inputs, size, key=key)
        # Units start with time scales from 2 to 150 steps, so that gradients reach far back.
        keeping = jnp.zeros(3 * size).at[size : 2 * size].set(jnp.linspace(0, 5, size))
        self.gru = eqx.tree_at(lambda cell: cell.bias, gru, keeping)

    def __call__(
        self,
        features: Float[Array, "batch features"],
        hidden: Float[Array, "batch size"],
        continues: Bool[Array, " batch"],
    ) -> Float[Array, "batch size"]:
        return jax.vmap(self.gru)(features, jnp.where(continues[:, None], hidden, 0.0))
