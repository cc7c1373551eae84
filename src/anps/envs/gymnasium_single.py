"""Ordinary Gymnasium environments, stepped in turn.

Gymnasium's own vector environment spends longer merging `info` than CartPole takes to step.
"""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from anps.envs import checks
from anps.envs.actions import one_of
from anps.envs.masks import MASK_METHOD, current_masks, flat_mask, late_mask, reached_masks
from anps.envs.observations import Observations, Reader, joined
from anps.envs.protocols import Step
from anps.envs.spaces import MASK_KEY, Spaces
from anps.errors import describe

_STEP_FIELDS = ("observation", "reward", "terminated", "truncated", "info")
_WHOLE = int | np.integer


class SerialEnvs:
    def __init__(self, envs: list[gymnasium.Env], spaces: Spaces, *, owned: bool) -> None:
        self.num_envs = len(envs)
        self._envs = envs
        self._owned = owned
        self._spaces = spaces
        self._reader = Reader(spaces)
        self._masks = np.ones((len(envs), sum(spaces.choices)), bool)

    def reset(self, seeds: Sequence[int]) -> Observations:
        batch = self._reader.empty(self.num_envs)
        for index, seed in enumerate(seeds):
            self._restart(batch, index, seed=seed)
        self._reader.check_values(batch)
        return joined(batch, current_masks(self._masks, batch, self._spaces))

    def step(self, actions: Any) -> Step:
        reached, rewards = self._reader.empty(self.num_envs), np.empty(self.num_envs)
        terminations, truncations = np.zeros(self.num_envs, bool), np.zeros(self.num_envs, bool)
        ended, lives, is_finite = [], None, True
        for index, env in enumerate(self._envs):
            observation, reward, terminated, truncated, info = checks.unpack(
                env.step(one_of(actions, index)), "step", _STEP_FIELDS
            )
            self._reader.write(reached, index, observation)
            rewards[index] = reward = checks.scalar(reward, "reward")
            is_finite &= math.isfinite(reward)
            if isinstance(info, dict) and isinstance(info.get("lives"), _WHOLE):
                lives = np.full(self.num_envs, np.nan) if lives is None else lives
                lives[index] = info["lives"]
            if terminated or truncated:
                terminations[index], truncations[index] = bool(terminated), bool(truncated)
                ended.append(index)
            # A value at a time limit counts only the actions that were allowed there.
            if not terminated and (self._spaces.mask_source or (info and self._spaces.choices)):
                self._read_mask(index, info)
        if not is_finite:
            checks.check_finite(rewards, "reward")
        self._reader.check_values(reached)

        shown, last_masks = reached, reached_masks(self._masks, reached, self._spaces)
        if ended:
            shown = [array.copy() for array in reached]
            for index in ended:
                self._restart(shown, index)
            self._reader.check_values(shown)
        masks = current_masks(self._masks, shown, self._spaces)
        observations = joined(reached, last_masks), joined(shown, masks)
        return Step(rewards, terminations, truncations, *observations, lives=lives)

    def render(self) -> Any:
        env = self._envs[0]
        return None if env.render_mode is None and env.spec else env.render()

    @property
    def frames_a_second(self) -> float | None:
        return self._envs[0].metadata.get("render_fps")

    def close(self) -> None:
        for env in self._envs if self._owned else []:
            close_quietly(env)

    def _restart(self, batch: list[np.ndarray], index: int, **seeding: Any) -> None:
        result = self._envs[index].reset(**seeding)
        observation, info = checks.unpack(result, "reset", ("observation", "info"))
        self._reader.write(batch, index, observation)
        self._read_mask(index, info)

    def _read_mask(self, index: int, info: Any) -> None:
        source = self._spaces.mask_source
        if source == "method":
            raw = self._envs[index].get_wrapper_attr(MASK_METHOD)()
            self._masks[index] = flat_mask(raw, self._spaces)
        elif source == "info":
            self._masks[index] = flat_mask(mask_in(info), self._spaces)
        elif not source and self._spaces.choices and mask_in(info) is not None:
            raise late_mask()


def mask_in(info: Any) -> Any:
    return info.get(MASK_KEY) if isinstance(info, dict | Mapping) else None


def close_quietly(env: gymnasium.Env) -> None:
    """A failure to close must not cost a finished run, or hide the error that ended one."""
    try:
        env.close()
    except Exception as error:
        logging.getLogger("anps").warning(f"The environment failed to close: {describe(error)}.")
