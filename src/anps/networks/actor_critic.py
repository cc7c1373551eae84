"""A stochastic policy and a critic of states, with a memory if they need one."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from anps.envs.spaces import Spaces
from anps.networks.distributions import Distribution
from anps.networks.heads import Head, Mask, head_for
from anps.networks.layers import ValueLayer
from anps.networks.memory import Cell, Hidden, Memory
from anps.networks.torsos import Inputs, OwnTorso, Shape, Torso, torso_for
from anps.settings.algorithms import NetworkSettings


class Answers(NamedTuple):
    """What every kind of network gives."""

    policy: Distribution
    value: Float[Array, " batch"]
    """In the agent's value unit."""
    hidden: Hidden = ()


class ActorCritic(eqx.Module):
    torsos: list[Torso | OwnTorso]
    """The actor's and the critic's, or one that they share."""
    cells: list[Cell]
    """One for each torso, if the agent is recurrent."""
    policy_head: Head
    value_head: ValueLayer

    def __init__(
        self, spaces: Spaces, shapes: list[Shape], settings: NetworkSettings, key: PRNGKeyArray
    ):
        *keys, head_key = jax.random.split(key, 3)
        keys = keys[:1] if settings.torso == "cnn" else keys
        self.torsos, widths = map(
            list, zip(*(torso_for(spaces, shapes, settings, x) for x in keys), strict=True)
        )
        size = settings.memory_size if settings.recurrent else 0
        self.cells = [Cell(widths[0], size, jax.random.fold_in(x, 1)) for x in keys if size]
        self.policy_head = head_for(spaces, widths[0] + size, settings.initial_log_std, head_key)
        self.value_head = ValueLayer(widths[0] + size, 1, head_key)

    def __call__(self, inputs: Inputs, mask: Mask, memory: Memory | None) -> Answers:
        features = [torso(inputs) for torso in self.torsos]
        hidden = self._recall(features, memory.hidden, memory.continues) if memory else ()
        return self._heads(features, hidden, mask)

    def unroll(self, inputs: Inputs, mask: Mask, memories: Memory) -> Answers:
        """`memories` have axes (time, batch), which are merged in everything else."""
        features = [torso(inputs) for torso in self.torsos]

        def advance(hidden: Hidden, step: tuple[list[Array], Array]) -> tuple[Hidden, Hidden]:
            hidden = self._recall(step[0], hidden, step[1])
            return hidden, hidden

        sequences = [x.reshape(*memories.continues.shape, -1) for x in features]
        first = tuple(x[0] for x in memories.hidden)
        hidden = jax.lax.scan(advance, first, (sequences, memories.continues))[1]
        return self._heads(features, tuple(x.reshape(-1, x.shape[2]) for x in hidden), mask)

    def _recall(self, features: list[Array], hidden: Hidden, continues: Array) -> Hidden:
        cells = enumerate(self.cells)
        return tuple(cell(features[index], hidden[index], continues) for index, cell in cells)

    def _heads(self, features: list[Array], hidden: Hidden, mask: Mask) -> Answers:
        if self.cells:  # The heads see the present directly, and the past through the cell.
            features = [jnp.hstack(pair) for pair in zip(features, hidden, strict=True)]
        policy = self.policy_head(features[0], mask)
        return Answers(policy, self.value_head(features[-1])[:, 0], hidden)
