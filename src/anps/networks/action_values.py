"""A value for each discrete action, from a network or a table, and the ε-greedy policy on them."""

import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Discrete
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from anps.envs.spaces import Spaces, discrete_ranges
from anps.networks.actor_critic import Answers
from anps.networks.distributions import EpsilonGreedy
from anps.networks.heads import Mask
from anps.networks.layers import ValueLayer
from anps.networks.torsos import Inputs, OwnTorso, Shape, Torso, torso_for
from anps.settings.algorithms import NetworkSettings


class EpsilonGreedyHead(eqx.Module):
    """An action of several parts counts as one choice among all their combinations."""

    epsilon: Float[Array, ""]
    choices: tuple[int, ...] = eqx.field(static=True)
    is_single: bool = eqx.field(static=True)

    def __init__(self, spaces: Spaces):
        self.epsilon = jnp.float32(1)
        self.choices, self.is_single = spaces.choices, isinstance(spaces.action, Discrete)

    def __call__(self, values: Float[Array, "batch actions"], mask: Mask) -> EpsilonGreedy:
        parts = np.indices(self.choices).reshape(len(self.choices), -1).T
        allowed = jnp.ones(values.shape, bool) if mask is None else self._allowed(mask, parts)
        return EpsilonGreedy(values, allowed, self.epsilon, None if self.is_single else parts)

    def noise(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Float[Array, "... actions"]:
        return jax.random.gumbel(key, (*shape, math.prod(self.choices)), jnp.float32)

    def _allowed(
        self, mask: Bool[Array, "batch options"], parts: Int[np.ndarray, "actions parts"]
    ) -> Bool[Array, "batch actions"]:
        uses = np.hstack([np.eye(n)[part] for n, part in zip(self.choices, parts.T, strict=True)])
        faults = (~mask).astype(jnp.float32) @ uses.T.astype(np.float32)
        # An episode's last mask may allow nothing, and its values must stay finite.
        return faults == faults.min(axis=1, keepdims=True)


class Table(eqx.Module):
    entries: Float[Array, "states actions"]
    lowest: tuple[int, ...] = eqx.field(static=True)
    sizes: tuple[int, ...] = eqx.field(static=True)

    def __init__(self, spaces: Spaces):
        ranges = np.hstack([discrete_ranges(leaf.space) for leaf in spaces.observed])
        self.lowest, self.sizes = map(tuple, ranges.tolist())
        self.entries = jnp.zeros((math.prod(self.sizes), math.prod(spaces.choices)), jnp.float32)

    def __call__(self, inputs: Inputs) -> Float[Array, "batch actions"]:
        return self.entries[self.rows(inputs)]

    def rows(self, inputs: Inputs) -> Int[Array, " batch"]:
        strides = np.cumprod([1, *self.sizes[:0:-1]])[::-1].astype(np.int32)
        return ((jnp.hstack(inputs) - np.array(self.lowest, np.int32)) * strides).sum(axis=1)


class QNetwork(eqx.Module):
    torso: Torso | OwnTorso
    output: ValueLayer

    def __init__(
        self, spaces: Spaces, shapes: list[Shape], settings: NetworkSettings, key: PRNGKeyArray
    ):
        self.torso, width = torso_for(spaces, shapes, settings, key)
        self.output = ValueLayer(width, math.prod(spaces.choices), key)

    def __call__(self, inputs: Inputs) -> Float[Array, "batch actions"]:
        return self.output(self.torso(inputs))


class ActionValues(eqx.Module):
    values: Table | QNetwork
    policy_head: EpsilonGreedyHead

    def __call__(self, inputs: Inputs, mask: Mask, memory: Any = None) -> Answers:
        policy = self.policy_head(self.values(inputs), mask)
        return Answers(policy, policy.allowed_values.max(axis=1))
