"""The policy that users deploy."""

import itertools
from typing import Any

import jax
import numpy as np
from gymnasium.spaces import Discrete
from jaxtyping import Array, PRNGKeyArray

from anps.envs.checks import EnvFault, check_observations
from anps.envs.spaces import Spaces, action_decoder, storage_dtype
from anps.errors import UsageError
from anps.networks.agent import Agent, Mask
from anps.training.compiled import bind
from anps.training.seeding import Stream, key_for


class Policy:
    """Raw observations in, valid actions out. Each method also takes a batch of observations."""

    def __init__(self, agent: Agent, spaces: Spaces, seed: int) -> None:
        self.agent = agent = jax.device_put(agent)
        self.spaces = spaces
        self._seed = seed
        self._key = key_for(seed, Stream.SAMPLING)
        self._draws = itertools.count()
        self._decode = action_decoder(spaces.action)
        self._most_likely = bind(_most_likely, agent)
        self._sampled = bind(_sampled, agent)
        self._value = bind(Agent.value, agent)

    def act(self, obs: Any, deterministic: bool = True, mask: Any = None) -> Any:
        """The most likely action, or a sample. `mask` is true for each allowed Discrete action."""
        batch, is_single = self._batch(obs)
        mask = None if mask is None else self._masks(mask, len(batch))
        if deterministic:
            chosen = self._most_likely(batch, mask)
        else:
            chosen = self._sampled(batch, mask, self._key, np.uint32(next(self._draws) % 2**32))
        actions = self._decode(np.asarray(chosen))
        if not is_single:
            return actions
        return int(actions[0]) if isinstance(self.spaces.action, Discrete) else actions[0, ...]

    def step(
        self, obs: Any, state: None = None, mask: Any = None, deterministic: bool = True
    ) -> tuple[Any, None]:
        """(action, next state). A feed-forward policy's state is always None."""
        return self.act(obs, deterministic, mask), None

    def value(self, obs: Any) -> Any:
        """The critic's estimate of the discounted return, in the environment's reward units."""
        batch, is_single = self._batch(obs)
        values = np.asarray(self._value(batch))
        return float(values[0]) if is_single else values

    def __repr__(self) -> str:
        return f"Policy({self.spaces.observation} -> {self.spaces.action})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Policy, (jax.device_get(self.agent), self.spaces, self._seed)

    def _batch(self, obs: Any) -> tuple[np.ndarray, bool]:
        space = self.spaces.observation
        try:
            array = np.asarray(obs, storage_dtype(space))
        except (TypeError, ValueError, OverflowError):
            raise UsageError(
                f"The observation should come from {space}, but is {obs!r:.80}. "
                "Note that reset() returns (observation, info)."
            ) from None
        is_single = array.shape == space.shape
        if not is_single and array.shape[1:] != space.shape:
            raise UsageError(f"The observation has shape {array.shape}, not {space.shape}.")
        batch = array[None] if is_single else array
        try:
            check_observations(batch, space)
        except EnvFault as fault:
            raise UsageError(f"The policy can't act: the environment {fault}.") from None
        return batch, is_single

    def _masks(self, mask: Any, count: int) -> np.ndarray:
        space, masks = self.spaces.action, np.asarray(mask, bool)
        if not isinstance(space, Discrete):
            raise UsageError("A mask needs Discrete actions.")
        if masks.shape not in ((space.n,), (count, space.n)):
            raise UsageError(f"The mask has shape {masks.shape}, not ({space.n},).")
        if not masks.any(axis=-1).all():
            raise UsageError("The mask allows no action.")
        return np.broadcast_to(masks, (count, int(space.n)))


def _most_likely(agent: Agent, observations: Array, mask: Mask) -> Array:
    return agent.policy(observations, mask).mode()


def _sampled(
    agent: Agent, observations: Array, mask: Mask, key: PRNGKeyArray, draw: Array
) -> Array:
    noise = agent.noise(jax.random.fold_in(key, draw), (len(observations),))
    return agent.policy(observations, mask).sample(noise)
