"""An actor and a critic together with their normalisers: raw observations in, raw values out."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree, Shaped

from anps.envs.observations import Observations, parts_of
from anps.envs.spaces import Simple, Spaces
from anps.errors import UsageError
from anps.maths.statistics import Moments, initial_moments, root_mean_square, update_moments
from anps.networks.distributions import Distribution
from anps.networks.encoders import Encoder, encoders_for
from anps.networks.heads import Head, head_for
from anps.networks.layers import Dense
from anps.networks.memory import Cell, Hidden, Memory, with_newest
from anps.networks.torsos import OwnTorso, Torso
from anps.settings.algorithms import NetworkSettings

Values = Float[Array, " batch"]


class Network(eqx.Module):
    """The part of an agent that gradients change."""

    torsos: list[Torso | OwnTorso]
    """The actor's and the critic's, or one that they share."""
    cells: list[Cell]
    """One for each torso, if the agent is recurrent."""
    policy_head: Head
    value_head: Dense


class Outputs(NamedTuple):
    policy: Distribution
    value: Values
    memory: Memory | None
    """For the next step of the same episode."""


class Agent(eqx.Module):
    network: Network
    encoders: list[Encoder]
    target_moments: Moments
    """Of the critic's targets. Their size is the unit in which the network predicts values."""
    frames: int = eqx.field(static=True)

    def __call__(self, observations: Observations, memory: Memory | None = None) -> Outputs:
        """One step. Under `jit`, what goes unused is not computed."""
        features, frames = self._features(observations, memory)
        hidden: Hidden = ()
        if memory is not None:
            hidden = self._recall(features, memory.hidden, memory.continues)
            memory = Memory(jnp.ones_like(memory.continues), frames, hidden)
        return Outputs(*self._heads(features, hidden, observations), memory)

    def unroll(self, observations: Observations, memories: Memory) -> tuple[Distribution, Values]:
        """Over (time, batch) sequences, from their first hidden states. The axes come merged."""
        features, _ = self._features(*flatten((observations, memories)))

        def advance(hidden: Hidden, step: tuple[list[Array], Array]) -> tuple[Hidden, Hidden]:
            hidden = self._recall(step[0], hidden, step[1])
            return hidden, hidden

        sequences = [x.reshape(*memories.continues.shape, -1) for x in features]
        first = tuple(x[0] for x in memories.hidden)
        hidden = jax.lax.scan(advance, first, (sequences, memories.continues))[1]
        return self._heads(features, *flatten((hidden, observations)))

    def policy(self, observations: Observations, memory: Memory | None = None) -> Distribution:
        return self(observations, memory).policy

    def value(self, observations: Observations, memory: Memory | None = None) -> Values:
        return self(observations, memory).value

    def noise(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Float[Array, "... size"]:
        return self.network.policy_head.noise(key, shape)

    def act(
        self, observations: Observations, memory: Memory | None, noise: Array | None
    ) -> tuple[Shaped[Array, "batch ..."], Values, Memory | None]:
        """Actions, their log-probabilities and the next memory. Without noise, the most likely."""
        policy: Any
        policy, _, memory = self(observations, memory)
        actions = policy.mode() if noise is None else policy.sample(noise)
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
            tuple(jnp.zeros((batch, cell.gru.hidden_size)) for cell in self.network.cells),
        )

    @property
    def is_recurrent(self) -> bool:
        return bool(self.network.cells)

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
        head = jax.tree.map(lambda weights: weights * factor, self.network.value_head)
        return replace(agent, network=replace(self.network, value_head=head))

    def _features(
        self, observations: Observations, memory: Memory | None
    ) -> tuple[list[Array], tuple[Array, ...]]:
        """Each torso's, and the frames to keep."""
        arrays, stacks = parts_of(observations).arrays, []
        if self.frames == 1:
            inputs = [encode(x) for encode, x in zip(self.encoders, arrays, strict=True)]
        else:
            assert memory is not None
            pairs = zip(memory.frames, arrays, strict=True)
            stacks = [with_newest(*pair, memory.continues) for pair in pairs]
            inputs = [encode.stacked(x) for encode, x in zip(self.encoders, stacks, strict=True)]
        return [torso(inputs) for torso in self.network.torsos], tuple(x[:, 1:] for x in stacks)

    def _recall(self, features: list[Array], hidden: Hidden, continues: Array) -> Hidden:
        cells = enumerate(self.network.cells)
        return tuple(cell(features[index], hidden[index], continues) for index, cell in cells)

    def _heads(
        self, features: list[Array], hidden: Hidden, observations: Observations
    ) -> tuple[Distribution, Values]:
        if self.is_recurrent:  # The heads see the present directly, and the past through the cell.
            features = [jnp.hstack(pair) for pair in zip(features, hidden, strict=True)]
        policy = self.network.policy_head(features[0], parts_of(observations).mask)
        return policy, self.network.value_head(features[-1])[:, 0] * self.value_unit


def flatten(tree: PyTree) -> PyTree:
    """Merge the time and environment axes."""
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), tree)


def build_agent(spaces: Spaces, settings: NetworkSettings, key: PRNGKeyArray) -> Agent:
    if settings.torso == "cnn" and not (spaces.has_images or settings.network):
        raise UsageError(f"torso 'cnn' needs images, not {spaces.observation}. Use 'mlp'.")
    *torso_keys, head_key = jax.random.split(key, 3)
    torso_keys = torso_keys[:1] if settings.torso == "cnn" else torso_keys
    encoders = encoders_for(spaces, normalize=settings.normalize_observations)
    shapes = [(*each.shape[:-1], each.shape[-1] * settings.frame_stack) for each in encoders]

    def torso(key: PRNGKeyArray) -> Torso | OwnTorso:
        if settings.network is None:
            return Torso(shapes, settings, key)
        names = tuple(".".join(map(str, leaf.path)) for leaf in spaces.observed)
        is_simple = isinstance(spaces.observation, Simple)
        return OwnTorso(settings.network.code, shapes, None if is_simple else names, key)

    torsos, cells = [*map(torso, torso_keys)], []
    features = jax.eval_shape(torsos[0], [jnp.zeros((1, *shape)) for shape in shapes]).shape[1]
    if settings.recurrent:
        cells = [Cell(features, settings.memory_size, jax.random.fold_in(x, 1)) for x in torso_keys]
        features += settings.memory_size
    policy_head = head_for(spaces, features, settings.initial_log_std, head_key)
    # Zero, or with sparse rewards its noise would steer the policy before any reward is seen.
    value_head = Dense(features, 1, head_key, gain=0.0)
    network = Network(torsos, cells, policy_head, value_head)
    return Agent(network, encoders, initial_moments(), settings.frame_stack)
