"""Ordinary Gymnasium environments, stepped in turn.

Gymnasium's own vector environment spends longer merging `info` than CartPole takes to step.
"""

import copy
import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from jaxtyping import Shaped

from anps.envs import checks
from anps.envs.protocols import HostSource, Step
from anps.envs.spaces import Spaces, storage_dtype, supported
from anps.errors import UsageError, describe

_STEP_FIELDS = ("observation", "reward", "terminated", "truncated", "info")


class SerialEnvs:
    def __init__(self, envs: list[gymnasium.Env], spaces: Spaces, *, owned: bool) -> None:
        self.num_envs = len(envs)
        self._envs = envs
        self._owned = owned
        self._space = spaces.observation
        self._shape = spaces.observation.shape or ()
        self._dtype = storage_dtype(spaces.observation)

    def reset(self, seeds: Sequence[int]) -> Shaped[np.ndarray, "envs ..."]:
        observations = np.empty((self.num_envs, *self._shape), self._dtype)
        for index, seed in enumerate(seeds):
            observations[index] = self._restart(index, seed=seed)
        checks.check_observations(observations, self._space)
        return observations

    def step(self, actions: Shaped[np.ndarray, "envs ..."]) -> Step:
        reached = np.empty((self.num_envs, *self._shape), self._dtype)
        rewards = np.empty(self.num_envs)
        terminations, truncations = np.zeros(self.num_envs, bool), np.zeros(self.num_envs, bool)
        ended, lives = [], None
        for index, env in enumerate(self._envs):
            observation, reward, terminated, truncated, info = checks.unpack(
                env.step(actions[index]), "step", _STEP_FIELDS
            )
            reached[index] = checks.shaped(observation, self._shape, "an observation")
            rewards[index] = checks.scalar(reward, "reward")
            if isinstance(info, dict) and isinstance(info.get("lives"), int | np.integer):
                lives = np.full(self.num_envs, np.nan) if lives is None else lives
                lives[index] = info["lives"]
            if terminated or truncated:
                terminations[index], truncations[index] = bool(terminated), bool(truncated)
                ended.append(index)
        checks.check_finite(rewards, "reward")
        checks.check_observations(reached, self._space)

        observations = reached
        if ended:
            observations = reached.copy()
            for index in ended:
                observations[index] = self._restart(index)
            checks.check_observations(observations, self._space)
        return Step(rewards, terminations, truncations, reached, observations, lives=lives)

    def close(self) -> None:
        for env in self._envs if self._owned else []:
            close_quietly(env)

    def _restart(self, index: int, **seeding: Any) -> Any:
        result = self._envs[index].reset(**seeding)
        observation, _ = checks.unpack(result, "reset", ("observation", "info"))
        return checks.shaped(observation, self._shape, "an observation")


def from_factory(name: str, make: Callable[[], gymnasium.Env], sample: gymnasium.Env) -> HostSource:
    """A source that calls `make` for each environment. `sample`, one of them, is closed."""
    spaces, time_limit = _inspect(sample)
    close_quietly(sample)
    return HostSource(
        name, spaces, time_limit, partial(_open_new, make, spaces), checks.check_count
    )


def from_instance(name: str, env: gymnasium.Env) -> HostSource:
    """A source that steps the user's own object, and copies it only if more are asked for."""
    spaces, time_limit = _inspect(env)
    opener, check = partial(_open_copies, env, spaces), partial(_check_copies, env)
    return HostSource(name, spaces, time_limit, opener, check, ready_made=1)


def close_quietly(env: gymnasium.Env) -> None:
    """A failure to close must not cost a finished run, or hide the error that ended one."""
    try:
        env.close()
    except Exception as error:
        logging.getLogger("anps").warning(f"The environment failed to close: {describe(error)}.")


def _inspect(env: gymnasium.Env) -> tuple[Spaces, int | None]:
    spaces = supported(getattr(env, "observation_space", None), getattr(env, "action_space", None))
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, gymnasium.wrappers.TimeLimit):
            return spaces, env._max_episode_steps  # `spec` has it only for registered ids.
        env = env.env
    return spaces, None


def _open_new(make: Callable[[], gymnasium.Env], spaces: Spaces, count: int) -> SerialEnvs:
    try:
        return SerialEnvs([make() for _ in range(count)], spaces, owned=True)
    except Exception as error:
        raise checks.fault_at(f"As {count} copies of it were being made", error) from error


def _open_copies(env: gymnasium.Env, spaces: Spaces, count: int) -> SerialEnvs:
    if count == 1:
        return SerialEnvs([env], spaces, owned=False)
    return _open_new(partial(copy.deepcopy, env), spaces, count)


def _check_copies(env: gymnasium.Env, count: int) -> None:
    if count == 1:
        return
    checks.check_count(count)
    advice = "Pass a function that makes a new environment each time, or leave num_envs unset."
    if isinstance(env.unwrapped, gymnasium.utils.EzPickle):
        raise UsageError(f"Copies of this environment would lose any changes made to it. {advice}")
    try:
        copy.deepcopy(env)
    except Exception as error:
        raise UsageError(f"The environment can't be copied: {describe(error)}. {advice}") from error
