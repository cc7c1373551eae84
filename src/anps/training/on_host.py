"""Any source's environments, stepped from Python a step at a time."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from anps.envs import checks
from anps.envs.observations import Observations, Reader, parts_of
from anps.envs.protocols import DeviceEnv, DeviceSource, HostEnv, HostSource, Source, Step
from anps.training.compiled import jit


def open_one(source: Source) -> HostEnv:
    """One environment, or as many as a live vector environment holds."""
    if isinstance(source, DeviceSource):
        return _OneOnDevice(source.env)
    assert isinstance(source, HostSource)
    return source.open(source.ready_made or 1, 1)


class _OneOnDevice:
    num_envs = 1

    def __init__(self, env: DeviceEnv) -> None:
        self._env: Any = env
        self._reset, self._step, self._reader = jit(env.reset), jit(env.step), Reader(env.spaces)

    def reset(self, seeds: Sequence[int]) -> Observations:
        self._random = np.random.default_rng(seeds[0])
        self._state, observation = self._reset(self._keys())
        return self._checked(observation)

    def step(self, actions: Any) -> Step:
        self._state, step = self._step(self._keys(), self._state, actions)
        step = jax.device_get(step)
        checks.check_finite(step.reward, "reward")
        self._checked(step.next_observation)
        return step

    def render(self) -> Any:
        return self._env.render(self._state) if hasattr(self._env, "render") else None

    def close(self) -> None:
        """There is nothing to release."""

    def _keys(self) -> np.ndarray:
        return self._random.integers(2**32, size=(1, 2), dtype=np.uint32)

    def _checked(self, observation: Observations) -> Observations:
        observation = jax.device_get(observation)
        self._reader.check_values(list(parts_of(observation).arrays))
        return observation
