"""The policy that users deploy."""

import itertools
import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Discrete
from jaxtyping import Array, Float, PRNGKeyArray

from anps.envs.actions import action_decoder, one_of
from anps.envs.checks import EnvFault
from anps.envs.masks import MASK_METHOD, check_masks, flat_mask, observed_masks
from anps.envs.observations import Observations, Reader, blank, joined
from anps.envs.spaces import MASK_KEY, Spaces
from anps.errors import UsageError
from anps.networks.action_values import ActionValues
from anps.networks.agent import Agent
from anps.networks.memory import Memory
from anps.training.compiled import bind, device_for_single_calls
from anps.training.seeding import Stream, key_for

State = Float[Any, "batch size"] | None
"""A memory as one vector, which is all zeros at the start of an episode."""

_MASK_HOMES = {"info": f'info["{MASK_KEY}"]', "method": f"env.unwrapped.{MASK_METHOD}()"}


class Policy:
    """Raw observations in, valid actions out. Each method also takes a batch of observations."""

    def __init__(self, agent: Agent, spaces: Spaces, seed: int) -> None:
        self.agent = agent = jax.device_put(agent)
        self.spaces = spaces
        memory = jax.eval_shape(agent.blank_memory, blank(spaces, 1))
        self.state_size = sum(x.size for x in jax.tree.leaves(memory))
        """0 for a policy without a memory."""
        self._seed = seed
        self._key = key_for(seed, Stream.SAMPLING)
        self._draws = itertools.count()
        self._reader, self._decode = Reader(spaces), action_decoder(spaces)
        on_agent = partial(bind, first=jax.device_get(agent), device=device_for_single_calls())
        self._act, self._sample = on_agent(act_with_state), on_agent(_sample)
        self._value = on_agent(value_with_state)

    def act(self, obs: Any, deterministic: bool = True, mask: Any = None) -> Any:
        """The most likely action, or a sample. `mask` is true for each option that is allowed."""
        if self.state_size:
            raise UsageError(
                "This policy has a memory, so use: action, state = policy.step(obs, state), "
                "with state=None at the start of each episode."
            )
        return self.step(obs, None, mask, deterministic)[0]

    def step(
        self, obs: Any, state: Any = None, mask: Any = None, deterministic: bool = True
    ) -> tuple[Any, Any]:
        """(action, next state). `state` is None at an episode's start, or if there is no memory."""
        arrays, is_single = self._batch(obs)
        if mask is not None or self.spaces.mask_source:
            mask = self._masks(arrays, mask, is_single)
        inputs = joined(arrays, mask), self._states(state, len(arrays[0]))
        if deterministic:
            chosen, state = self._act(*inputs)
        else:
            chosen, state = self._sample(*inputs, self._key, np.uint32(next(self._draws) % 2**32))
        actions = self._decode(np.asarray(chosen))
        if state is not None:
            state = np.array(state)[0 if is_single else ...]
        if not is_single:
            return actions, state
        is_number = isinstance(self.spaces.action, Discrete)
        return actions.item() if is_number else one_of(actions, 0), state

    def value(self, obs: Any, state: Any = None, mask: Any = None) -> Any:
        """The critic's estimate of the discounted return, in the environment's reward units."""
        arrays, is_single = self._batch(obs)
        # Only the best of several action values depends on which are allowed.
        is_best = isinstance(self.agent.network, ActionValues)
        is_masked = is_best and (mask is not None or self.spaces.mask_source)
        seen = joined(arrays, self._masks(arrays, mask, is_single) if is_masked else None)
        values = np.asarray(self._value(seen, self._states(state, len(arrays[0]))))
        return float(values[0]) if is_single else values

    def __repr__(self) -> str:
        return f"Policy({self.spaces.observation} -> {self.spaces.action})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Policy, (jax.device_get(self.agent), self.spaces, self._seed)

    def _batch(self, obs: Any) -> tuple[list[np.ndarray], bool]:
        try:
            arrays = self._reader.arrays(obs)
            is_single = arrays[0].ndim <= len(self.spaces.observed[0].shape)
            self._reader.check_shapes(arrays, () if is_single else arrays[0].shape[:1])
            arrays = [array[None] for array in arrays] if is_single else arrays
            self._reader.check_values(arrays)
        except TypeError, ValueError, OverflowError:
            raise UsageError(
                f"The observation should come from {self.spaces.observation}, but is "
                f"{obs!r:.80}. Note that reset() returns (observation, info)."
            ) from None
        except EnvFault as fault:
            raise UsageError(f"The policy can't act: the environment {fault.what}.") from None
        return arrays, is_single

    def _masks(self, arrays: list[np.ndarray], mask: Any, is_single: bool) -> np.ndarray:
        spaces, count = self.spaces, len(arrays[0])
        if not spaces.choices:
            raise UsageError("A mask needs Discrete actions.")
        if mask is None and spaces.mask_source in _MASK_HOMES:
            raise UsageError(
                "This policy learned with action masks, and without one could choose a forbidden "
                f"action. Pass mask={_MASK_HOMES[spaces.mask_source]}."
            )
        try:
            is_shared = is_single or mask is None or isinstance(mask, dict) or np.isscalar(mask[0])
            if not is_shared and len(mask) != count:
                raise UsageError(f"There are {len(mask)} masks for {count} observations.")
            masks = np.empty((count, sum(spaces.choices)), bool)
            masks[:] = [flat_mask(row, spaces) for row in ([mask] if is_shared else mask)]
            if spaces.mask_source == "observation":
                masks &= observed_masks(arrays, spaces)
            check_masks(masks, spaces)
        except EnvFault as fault:
            raise UsageError(f"The policy can't act: the environment {fault}.") from None
        return masks

    def _states(self, state: Any, count: int) -> State:
        if not self.state_size:
            return None
        if state is None:
            return np.zeros((count, self.state_size), np.float32)
        if np.size(state) != count * self.state_size:
            raise UsageError("state must be None, or what step returned with the last action.")
        return np.asarray(state, np.float32).reshape(count, -1)


def require_policy(policy: Any, taker: str) -> None:
    if not isinstance(policy, Policy):
        raise UsageError(f"{taker} takes a policy: run.policy, or the result of anps.load.")


def act_with_state(
    agent: Agent, observations: Observations, state: State, noise: Array | None = None
) -> tuple[Array, State]:
    actions, _, memory = agent.act(observations, _as_memory(agent, observations, state), noise)
    rows = [x.reshape(x.shape[0], -1).astype(jnp.float32) for x in jax.tree.leaves(memory)]
    return actions, jnp.hstack(rows) if rows else None


def value_with_state(agent: Agent, observations: Observations, state: State) -> Array:
    return agent.value(observations, _as_memory(agent, observations, state))


def _sample(
    agent: Agent, observations: Observations, state: State, key: PRNGKeyArray, draw: Array
) -> tuple[Array, State]:
    count = len(jax.tree.leaves(observations)[0])
    noise = agent.noise(jax.random.fold_in(key, draw), (count,))
    return act_with_state(agent, observations, state, noise)


def _as_memory(agent: Agent, observations: Observations, state: Any) -> Memory | None:
    start = 0

    def take(like: Array) -> Array:
        nonlocal start
        columns = state[:, start : (start := start + math.prod(like.shape[1:]))]
        return columns.reshape(like.shape).astype(like.dtype)

    return jax.tree.map(take, agent.blank_memory(observations))
