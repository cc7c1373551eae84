"""A Gymnasium vector environment, in any of its three reset modes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from jaxtyping import Bool, Shaped

from anps.envs import checks
from anps.envs.protocols import HostSource, Step
from anps.envs.spaces import Spaces, storage_dtype, supported
from anps.errors import UsageError


class VectorEnvs:
    def __init__(self, env: VectorEnv, spaces: Spaces, mode: AutoresetMode | None = None) -> None:
        self.num_envs = env.num_envs
        self._env = env
        self._space = spaces.observation
        self._mode = mode or _reset_mode(env)
        self._awaiting_reset = np.zeros(env.num_envs, bool)

    def reset(self, seeds: Sequence[int]) -> Shaped[np.ndarray, "envs ..."]:
        self._awaiting_reset = np.zeros(self.num_envs, bool)
        return self._observations(self._start(seeds)[0])

    def step(self, actions: Shaped[np.ndarray, "envs ..."]) -> Step:
        raw, reward, terminated, truncated, info = self._env.step(actions)
        reached = observations = self._observations(raw)
        reward = self._column(reward, np.float64, "rewards")
        terminated = self._column(terminated, bool, "terminations")
        truncated = self._column(truncated, bool, "truncations")
        checks.check_finite(reward, "reward")
        ended, filler = terminated | truncated, None

        if self._mode is AutoresetMode.NEXT_STEP:
            filler, self._awaiting_reset = self._awaiting_reset, ended
            reward *= ~filler
        elif ended.any() and self._mode is AutoresetMode.SAME_STEP:
            finals = [info["final_obs"][i] if end else reached[i] for i, end in enumerate(ended)]
            reached = self._observations(finals)
        elif ended.any():
            observations = self._observations(self._restart(ended, reached))
        lives = (
            np.where(info.get("_lives", True), info["lives"], np.nan) if "lives" in info else None
        )
        return Step(reward, terminated, truncated, reached, observations, filler, lives)

    def close(self) -> None:
        """The environment is the user's to close."""

    def _start(self, seeds: Sequence[int]) -> Any:
        # Only Gymnasium's own two classes are sure to take a seed for each environment.
        takes_list = isinstance(self._env.unwrapped, SyncVectorEnv | AsyncVectorEnv)
        seed: Any = list(seeds) if takes_list else seeds[0]
        return self._env.reset(seed=seed)

    def _restart(self, ended: Bool[np.ndarray, " envs"], reached: np.ndarray) -> Any:
        return self._env.reset(options={"reset_mask": ended})[0]

    def _observations(self, raw: Any) -> Shaped[np.ndarray, "envs ..."]:
        batch = np.array(raw, storage_dtype(self._space))
        checks.shaped(batch, (self.num_envs, *(self._space.shape or ())), "observations")
        checks.check_observations(batch, self._space)
        return batch

    def _column(self, raw: Any, dtype: Any, field: str) -> Shaped[np.ndarray, " envs"]:
        return checks.shaped(np.array(raw, dtype), (self.num_envs,), field)


def from_vector(name: str, env: VectorEnv) -> HostSource:
    spaces = supported(env.single_observation_space, env.single_action_space)
    time_limit = (
        env.spec.kwargs.get("max_episode_steps", env.spec.max_episode_steps) if env.spec else None
    )
    return HostSource(
        name,
        spaces,
        time_limit,
        open=lambda _: VectorEnvs(env, spaces),
        check_count=partial(_check_count, env),
        ready_made=env.num_envs,
    )


def _check_count(env: VectorEnv, count: int) -> None:
    if count != env.num_envs:
        raise UsageError(
            f"num_envs is {count}, but the vector environment holds {env.num_envs}. "
            "Leave num_envs unset."
        )


def _reset_mode(env: VectorEnv) -> AutoresetMode:
    # The attribute comes first: Gymnasium 1.3 shares one `metadata` between instances.
    declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    return AutoresetMode(getattr(env.unwrapped, "autoreset_mode", declared))
