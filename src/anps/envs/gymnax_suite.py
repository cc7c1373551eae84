"""gymnax environments, which run wholly on the device."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import gymnasium.spaces
import gymnax
import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces as gymnax_spaces
from gymnax.environments.environment import Environment
from jaxtyping import Array, PRNGKeyArray, PyTree

from anps.envs.actions import random_actions
from anps.envs.masks import observed_masks
from anps.envs.observations import Observations, joined
from anps.envs.protocols import DeviceSource, Step
from anps.envs.restarts import restart_ended, strongly_typed
from anps.envs.spaces import Spaces, storage_dtype, supported
from anps.errors import UsageError, describe, suggest


class GymnaxEnvs:
    def __init__(self, env: Any, params: Any) -> None:
        self._env = env
        self._params = params
        # gymnax's `step` computes a reset on every call. Skip it unless it has been customised.
        self._is_plain = getattr(type(env), "step", None) is Environment.step

    @cached_property
    def spaces(self) -> Spaces:
        return supported(
            _convert(self._env.observation_space(self._params)),
            _convert(self._env.action_space(self._params)),
        )

    def reset(self, keys: PRNGKeyArray) -> tuple[PyTree, Observations]:
        observation, state = jax.vmap(lambda key: self._env.reset(key, self._params))(keys)
        return strongly_typed(state), self._stored(observation)

    def step(self, keys: PRNGKeyArray, state: PyTree, actions: PyTree) -> tuple[PyTree, Step]:
        advance = self._step_plain if self._is_plain else self._step_custom
        state, step = advance(keys, state, actions)
        return strongly_typed(state), step

    def check(self) -> None:
        """Raise now what would otherwise fail, or quietly mislead, in compiled training."""

        def first_step(keys: PRNGKeyArray) -> Step:
            actions = random_actions(self.spaces, None, 1, np.random.default_rng(0))
            return self.step(keys, self.reset(keys)[0], jax.tree.map(jnp.asarray, actions))[1]

        keys = np.zeros((1, 2), np.uint32)
        if self._is_plain:
            jax.eval_shape(first_step, keys)
            return
        step = jax.jit(first_step)(keys)
        goes_on = not (step.terminated | step.truncated)[0]
        alike = jax.tree.map(np.array_equal, step.observation, step.next_observation)
        if goes_on and not jax.tree.all(alike):
            raise ValueError(
                "its observation and info['final_observation'] differ within an episode. "
                "A wrapper that changes one must change the other"
            )

    def _step_plain(self, keys: PRNGKeyArray, state: PyTree, actions: Array) -> tuple[PyTree, Step]:
        def advance(key: PRNGKeyArray, state: PyTree, action: Array) -> tuple[Any, ...]:
            *outcome, _ = self._env.step_env(jax.random.split(key)[0], state, action, self._params)
            return *outcome, self._env.is_truncated(outcome[1], self._params)

        reached, state, *signals = jax.vmap(advance)(keys, state, actions)
        step = self._as_step(*signals, reached, reached)
        ended = step.terminated | step.truncated
        going_on = (strongly_typed(state), step.observation)

        def reset(keys: PRNGKeyArray) -> tuple[PyTree, Array]:
            return self.reset(jax.vmap(lambda key: jax.random.split(key)[1])(keys))

        state, observation = restart_ended(reset, keys, ended, going_on)
        return state, step._replace(observation=observation)

    def _step_custom(
        self, keys: PRNGKeyArray, state: PyTree, actions: Array
    ) -> tuple[PyTree, Step]:
        step = jax.vmap(lambda *arguments: self._env.step(*arguments, self._params))
        observation, state, reward, terminated, truncated, info = step(keys, state, actions)
        final = info["final_observation"]
        return state, self._as_step(reward, terminated, truncated, final, observation)

    def _as_step(self, *outcome: Array) -> Step:
        reward, terminated, truncated, reached, observation = outcome
        envs = len(reward)
        return Step(
            reward.reshape(envs).astype(jnp.float32),
            terminated.reshape(envs).astype(bool),
            truncated.reshape(envs).astype(bool),
            self._stored(reached),
            self._stored(observation),
        )

    def _stored(self, raw: PyTree) -> Observations:
        arrays, mask = [], None
        for leaf in self.spaces.observed:
            batch = leaf.within(raw)
            if batch[0].size != np.prod(leaf.shape):
                raise ValueError(
                    f"the {leaf.name('observation')} has shape {batch.shape[1:]}, but its space "
                    f"is {leaf.space}"
                )
            # MinAtar's floats are all 0 or 1; as bytes, a rollout stays in the processor's cache.
            dtype = np.uint8 if _is_minatar(self._env) else storage_dtype(leaf.space)
            arrays.append(batch.reshape(-1, *leaf.shape).astype(dtype))
        if self.spaces.mask_source:
            mask = observed_masks(arrays, self.spaces)
        return joined(arrays, mask)


def from_id(name: str, env_id: str, kwargs: Mapping[str, Any]) -> DeviceSource:
    """Keywords that name a field of the environment's parameters set it; the rest construct it."""
    fields = _parameter_names(gymnax.make(env_id)[1])
    env, _ = gymnax.make(env_id, **{key: kwargs[key] for key in kwargs.keys() - fields})
    return from_instance(name, env, {key: kwargs[key] for key in fields & {*kwargs}})


def from_instance(
    name: str, env: Any, changes: Mapping[str, Any], params: Any = None
) -> DeviceSource:
    params = env.default_params if params is None else params
    fields = _parameter_names(params)
    for key in changes.keys() - fields:
        raise UsageError(f"{name} has no parameter '{key}'.{suggest(key, fields)}")
    params = dataclasses.replace(params, **changes)
    adapter = GymnaxEnvs(env, params)
    spaces = adapter.spaces
    try:
        adapter.check()
    except Exception as error:
        raise UsageError(f"{name} does not run: {describe(error)}.") from error
    time_limit = int(getattr(params, "max_steps_in_episode", 0)) or None
    while hasattr(env, "_env"):  # Through gymnax's wrappers.
        env = env._env
    family = "minatar" if _is_minatar(env) else None
    return DeviceSource(name, spaces, time_limit, adapter, suite_family=family)


def registered_ids() -> list[str]:
    return list(gymnax.registered_envs)


def _is_minatar(env: Any) -> bool:
    return type(env).__module__.startswith("gymnax.environments.minatar")


def _parameter_names(params: Any) -> set[str]:
    return {field.name for field in dataclasses.fields(params)}


def _convert(space: Any) -> Any:
    if isinstance(space, gymnax_spaces.Dict):
        return gymnasium.spaces.Dict({key: _convert(part) for key, part in space.spaces.items()})
    if isinstance(space, gymnax_spaces.Tuple):
        return gymnasium.spaces.Tuple(map(_convert, space.spaces))
    if isinstance(space, gymnax_spaces.Discrete):
        return gymnasium.spaces.Discrete(int(space.n))
    if isinstance(space, gymnax_spaces.Box):
        shape = tuple(np.atleast_1d(space.shape).astype(int))
        dtype: Any = np.uint8 if space.dtype == np.uint8 else np.float32
        low, high = (np.broadcast_to(np.asarray(x, dtype), shape) for x in (space.low, space.high))
        return gymnasium.spaces.Box(low, high, shape, dtype)
    return space
