"""EnvPool, whose simulators step in C++ threads."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import envpool
import numpy as np
from gymnasium.vector import AutoresetMode

from anps.envs import checks
from anps.envs.gymnasium_vector import Flags, VectorEnvs
from anps.envs.protocols import HostSource
from anps.envs.spaces import Spaces, supported
from anps.machine import usable_cores

_FIXED = ("reward_clip", "episodic_life", "batch_size", "num_envs", "seed", "env_seed")


class PoolEnvs(VectorEnvs):
    """Ended environments are reset by id, which spares the step that EnvPool would spend on it."""

    def __init__(
        self, env_id: str, kwargs: Mapping[str, Any], spaces: Spaces, count: int, _: int | None
    ) -> None:
        self._make = partial(_make, env_id, kwargs)
        super().__init__(self._make(range(count)), spaces, AutoresetMode.DISABLED)

    def _start(self, seeds: Sequence[int]) -> tuple[Any, Any]:
        self._env = self._make(seeds)  # A pool takes seeds only as it is made.
        return self._env.reset()

    def _restart(self, ended: Flags, reached: list[np.ndarray]) -> list[np.ndarray]:
        pool: Any = self._env
        fresh, info = pool.reset(np.flatnonzero(ended).astype(np.int32))
        shown = [array.copy() for array in reached]
        for array, rows in zip(shown, self._reader.arrays(fresh), strict=True):
            array[info["env_id"]] = rows
        return shown


def from_id(name: str, env_id: str, kwargs: Mapping[str, Any]) -> HostSource:
    checks.refuse_fixed(kwargs, _FIXED)
    fields = envpool.make_spec(env_id).config._fields
    checks.refuse_unknown(name, kwargs, fields)
    sample = _make(env_id, kwargs, [0])
    spaces = supported(sample.observation_space, sample.action_space)
    return HostSource(
        name,
        spaces,
        sample.config["max_episode_steps"],
        partial(PoolEnvs, env_id, kwargs, spaces),
        checks.check_count,
        suite_family="atari" if "noop_max" in fields else None,
    )


def registered_ids() -> list[str]:
    return envpool.list_all_envs()


def _make(env_id: str, kwargs: Mapping[str, Any], seeds: Sequence[int]) -> Any:
    options = {"num_threads": min(len(seeds), len(usable_cores())), **kwargs}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*precision lowered")  # Of its own spaces' bounds.
        pool = envpool.make_gymnasium(env_id, num_envs=len(seeds), seed=list(seeds), **options)
        _ = pool.observation_space, pool.action_space
    return pool
