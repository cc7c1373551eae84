"""A Gymnasium vector environment, in any of its three reset modes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from jaxtyping import Bool, Shaped

from anps.envs import checks
from anps.envs.actions import random_actions
from anps.envs.masks import MASK_METHOD, current_masks, flat_mask, late_mask, reached_masks
from anps.envs.observations import Observations, Reader, joined
from anps.envs.protocols import HostSource, Step
from anps.envs.spaces import MASK_KEY, Spaces, supported
from anps.errors import UsageError

Flags = Bool[np.ndarray, " envs"]


class VectorEnvs:
    def __init__(self, env: VectorEnv, spaces: Spaces, mode: AutoresetMode | None = None) -> None:
        self.num_envs = env.num_envs
        self._env = env
        self._spaces = spaces
        self._reader = Reader(spaces)
        self._mode = mode or _reset_mode(env)
        self._awaiting_reset = np.zeros(env.num_envs, bool)
        self._masks = np.ones((env.num_envs, sum(spaces.choices)), bool)

    def reset(self, seeds: Sequence[int]) -> Observations:
        self._awaiting_reset = np.zeros(self.num_envs, bool)
        raw, info = self._start(seeds)
        shown = self._read(raw)
        self._read_masks(info, ~self._awaiting_reset)
        return joined(shown, current_masks(self._masks, shown, self._spaces))

    def step(self, actions: Any) -> Step:
        raw, reward, terminated, truncated, info = self._env.step(actions)
        reached = shown = self._read(raw)
        reward = self._column(reward, np.float64, "rewards")
        terminated = self._column(terminated, bool, "terminations")
        truncated = self._column(truncated, bool, "truncations")
        checks.check_finite(reward, "reward")
        ended, filler = terminated | truncated, None
        lives = (
            np.where(info.get("_lives", True), info["lives"], np.nan) if "lives" in info else None
        )
        self._read_masks(info, ~terminated | (self._mode is AutoresetMode.SAME_STEP))
        reported = self._masks.copy()

        if self._mode is AutoresetMode.NEXT_STEP:
            filler, self._awaiting_reset = self._awaiting_reset, ended
            reward *= ~filler
        elif ended.any() and self._mode is AutoresetMode.SAME_STEP:
            reached = [array.copy() for array in shown]
            for index in np.flatnonzero(ended).tolist():
                self._reader.write(reached, index, info["final_obs"][index])
                if self._spaces.mask_source:
                    reported[index] = self._final_mask(info, index, bool(terminated[index]))
            self._reader.check_values(reached)
        elif ended.any():
            shown = self._restart(ended, reached)
        masks = current_masks(self._masks, shown, self._spaces, idle=self._awaiting_reset)
        last_masks = reached_masks(reported, reached, self._spaces)
        observations = joined(reached, last_masks), joined(shown, masks)
        return Step(reward, terminated, truncated, *observations, filler, lives)

    def close(self) -> None:
        """The environment is the user's to close."""

    def _start(self, seeds: Sequence[int]) -> tuple[Any, Any]:
        # Only Gymnasium's own two classes are sure to take a seed for each environment.
        seed: Any = list(seeds) if _is_gymnasiums_own(self._env) else seeds[0]
        return self._env.reset(seed=seed)

    def _restart(self, ended: Flags, reached: list[np.ndarray]) -> list[np.ndarray]:
        raw, info = self._env.reset(options={"reset_mask": ended})
        self._read_masks(info, ended)
        return self._read(raw)

    def _read(self, raw: Any) -> list[np.ndarray]:
        batch = self._reader.arrays(raw)
        self._reader.check_shapes(batch, (self.num_envs,))
        self._reader.check_values(batch)
        return batch

    def _read_masks(self, info: Any, fresh: Flags) -> None:
        """Only those of the `fresh` environments: the others will not act on theirs."""
        source = self._spaces.mask_source
        if source in ("info", "method"):
            given = self._env.unwrapped.call(MASK_METHOD) if source == "method" else None
            for index in np.flatnonzero(fresh).tolist():
                mask = given[index] if given else _entry(info, MASK_KEY, index)
                self._masks[index] = flat_mask(mask, self._spaces)
        elif not source and self._spaces.choices and MASK_KEY in info:
            raise late_mask()

    def _final_mask(self, info: Any, index: int, terminated: bool) -> Bool[np.ndarray, " options"]:
        """Once an environment has reset, only its last info can tell. If not, all is allowed."""
        is_told = self._spaces.mask_source == "info" and not terminated
        raw = _entry(info.get("final_info", {}), MASK_KEY, index) if is_told else None
        return flat_mask(raw, self._spaces)

    def _column(self, raw: Any, dtype: Any, field: str) -> Shaped[np.ndarray, " envs"]:
        return checks.shaped(np.array(raw, dtype), (self.num_envs,), field)


def from_vector(name: str, env: VectorEnv) -> HostSource:
    spaces = _with_mask_source(
        env, supported(env.single_observation_space, env.single_action_space)
    )
    time_limit = (
        env.spec.kwargs.get("max_episode_steps", env.spec.max_episode_steps) if env.spec else None
    )
    return HostSource(
        name,
        spaces,
        time_limit,
        open=lambda *_: VectorEnvs(env, spaces),
        check_count=partial(_check_count, env),
        ready_made=env.num_envs,
    )


def _with_mask_source(env: Any, spaces: Spaces) -> Spaces:
    if spaces.mask_source or not spaces.choices:
        return spaces
    if _is_gymnasiums_own(env) and all(env.unwrapped.call("has_wrapper_attr", MASK_METHOD)):
        return replace(spaces, mask_source="method")
    with suppress(Exception):  # Training will meet any fault again, and say where.
        actions = random_actions(spaces, None, env.num_envs, np.random.default_rng(0))
        if MASK_KEY in env.reset(seed=0)[1] or MASK_KEY in env.step(actions)[4]:
            return replace(spaces, mask_source="info")
    return spaces


def _entry(info: Mapping[str, Any], key: str, index: int) -> Any:
    """One environment's part of a vector environment's `info`, or None if it gave none."""
    if key not in info or (f"_{key}" in info and not info[f"_{key}"][index]):
        return None
    if isinstance(batch := info[key], Mapping):
        return {name: _entry(batch, name, index) for name in batch if not name.startswith("_")}
    return batch[index]


def _is_gymnasiums_own(env: VectorEnv) -> bool:
    return isinstance(env.unwrapped, SyncVectorEnv | AsyncVectorEnv)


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
