"""A network together with its normalisers: raw observations in, raw values out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree, Shaped

from anps.envs.observations import Observations, parts_of
from anps.maths.statistics import Moments, root_mean_square, update_moments
from anps.networks.distributions import Distribution
from anps.networks.encoders import Encoder
from anps.networks.layers import ValueLayer
from anps.networks.memory import Cell, Memory, with_newest

Values = Float[Array, " batch"]


class Outputs(NamedTuple):
    policy: Distribution
    value: Values
    memory: Memory | None
    """For the next step of the same episode."""


class Agent(eqx.Module):
    network: Any
    """The part that learning changes: an `ActorCritic`, `ActionValues` or `ActorQ`."""
    encoders: list[Encoder]
    target_moments: Moments
    """Of the critic's targets, or of rewards. Their size is the unit of the network's values."""
    frames: int = eqx.field(static=True)

    def __call__(self, observations: Observations, memory: Memory | None = None) -> Outputs:
        """One step. Under `jit`, what goes unused is not computed."""
        inputs, mask = self.inputs(observations, memory), parts_of(observations).mask
        policy, value, hidden = self.network(inputs, mask, memory)
        if memory is not None:
            frames = tuple(x[:, 1:] for x in self._stacks(observations, memory))
            memory = Memory(jnp.ones_like(memory.continues), frames, hidden)
        return Outputs(policy, value * self.value_unit, memory)

    def unroll(self, observations: Observations, memories: Memory) -> tuple[Distribution, Values]:
        """Over (time, batch) sequences, from their first hidden states. The axes come merged."""
        observations = flatten(observations)
        inputs = self.inputs(observations, flatten(memories))
        policy, value, _ = self.network.unroll(inputs, parts_of(observations).mask, memories)
        return policy, value * self.value_unit

    def inputs(self, observations: Observations, memory: Memory | None = None) -> list[Array]:
        """What the network takes: each part of the observations, encoded."""
        if self.frames == 1:
            pairs = zip(self.encoders, parts_of(observations).arrays, strict=True)
            return [encode(array) for encode, array in pairs]
        assert memory is not None
        pairs = zip(self.encoders, self._stacks(observations, memory), strict=True)
        return [encode.stacked(stack) for encode, stack in pairs]

    def policy(self, observations: Observations, memory: Memory | None = None) -> Any:
        return self(observations, memory).policy

    def value(self, observations: Observations, memory: Memory | None = None) -> Values:
        return self(observations, memory).value

    def noise(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Float[Array, "... size"]:
        return self.network.policy_head.noise(key, shape)

    def act(
        self, observations: Observations, memory: Memory | None, noise: Array | None
    ) -> tuple[Shaped[Array, "batch ..."], Values | None, Memory | None]:
        """Actions, their log-probabilities and the next memory. Without noise, the most likely."""
        policy: Any
        policy, _, memory = self(observations, memory)
        if noise is None:
            return policy.mode(), None, memory
        actions = policy.sample(noise)
        return actions, policy.log_prob(actions), memory

    def blank_memory(self, observations: Observations) -> Memory | None:
        """For the start of an episode. None if the agent remembers nothing."""
        if self.frames == 1 and not self.is_recurrent:
            return None
        arrays = parts_of(observations).arrays
        batch, earlier = arrays[0].shape[0], self.frames - 1
        return Memory(
            jnp.zeros(batch, bool),
            tuple(jnp.zeros((batch, earlier, *x.shape[1:]), x.dtype) for x in arrays if earlier),
            tuple(jnp.zeros((batch, cell.gru.hidden_size)) for cell in self._cells),
        )

    @property
    def is_recurrent(self) -> bool:
        return bool(self._cells)

    @property
    def value_unit(self) -> Float[Array, ""]:
        return jnp.maximum(root_mean_square(self.target_moments), 1e-12)

    def adapted_to_observations(self, observations: Observations) -> Self:
        pairs = zip(self.encoders, parts_of(observations).arrays, strict=True)
        return replace(self, encoders=[encoder.adapted_to(array) for encoder, array in pairs])

    def adapted_to_targets(self, targets: Values) -> Self:
        """Change the critic's unit to suit `targets`, leaving every predicted value as it was."""
        agent = replace(self, target_moments=update_moments(self.target_moments, targets))
        factor = self.value_unit / agent.value_unit
        return map_layers(ValueLayer, partial(jax.tree.map, lambda x: x * factor), agent)

    @property
    def _cells(self) -> list[Cell]:
        return getattr(self.network, "cells", [])

    def _stacks(self, observations: Observations, memory: Memory) -> list[Array]:
        pairs = zip(memory.frames, parts_of(observations).arrays, strict=False)
        return [with_newest(*pair, memory.continues) for pair in pairs]


def map_layers(kind: type, change: Callable[[Any], Any], tree: PyTree) -> PyTree:
    """`tree` with `change` applied to each of its modules of this kind."""

    def is_kind(node: Any) -> bool:
        return isinstance(node, kind)

    return jax.tree.map(lambda x: change(x) if is_kind(x) else x, tree, is_leaf=is_kind)


def flatten(tree: PyTree) -> PyTree:
    """Merge the time and environment axes."""
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), tree)
