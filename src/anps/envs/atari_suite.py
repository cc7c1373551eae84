"""Atari games on ale-py's own vector environment, with its standard preprocessing."""

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from ale_py.vector_env import AtariVectorEnv
from gymnasium.vector import AutoresetMode

from anps.envs import checks
from anps.envs.gymnasium_vector import VectorEnvs
from anps.envs.protocols import HostSource
from anps.envs.spaces import Spaces, supported
from anps.errors import UsageError
from anps.machine import usable_cores

# The emulator must report whole games and true scores. The learner clips and cuts them.
_FIXED: dict[str, Any] = {
    "reward_clipping": False,
    "episodic_life": False,
    "life_loss_info": False,
    "autoreset_mode": AutoresetMode.SAME_STEP,
    "batch_size": 0,
}
_TAKEN_FROM_THE_ID = ("game", "repeat_action_probability", "max_num_frames_per_episode")


class AtariEnvs(VectorEnvs):
    def _start(self, seeds: Sequence[int]) -> tuple[Any, Any]:
        seed: Any = np.array(seeds)
        return self._env.reset(seed=seed)

    def close(self) -> None:
        self._env.close()


def from_id(name: str, env_id: str, kwargs: Mapping[str, Any]) -> HostSource:
    parameters = inspect.signature(AtariVectorEnv).parameters
    checks.refuse_fixed(kwargs, [*_FIXED, "num_envs"])
    checks.refuse_unknown(name, kwargs, parameters)
    options = {key: gymnasium.spec(f"ALE/{env_id}").kwargs[key] for key in _TAKEN_FROM_THE_ID}
    options |= dict(kwargs)
    if not 0 <= options["repeat_action_probability"] < 1:
        raise UsageError("repeat_action_probability must be at least 0 and under 1.")

    sample = _make(options, 1)
    spaces = supported(sample.single_observation_space, sample.single_action_space)
    frameskip = options.get("frameskip", parameters["frameskip"].default)
    time_limit = -(-options["max_num_frames_per_episode"] // frameskip)
    opener = partial(_open, options, spaces)
    return HostSource(name, spaces, time_limit, opener, checks.check_count, suite_family="atari")


def registered_ids() -> list[str]:
    return [name.removeprefix("ALE/") for name in gymnasium.registry if name.startswith("ALE/")]


def _open(options: Mapping[str, Any], spaces: Spaces, count: int, _: int | None) -> AtariEnvs:
    return AtariEnvs(_make(options, count), spaces)


def _make(options: Mapping[str, Any], count: int) -> AtariVectorEnv:
    threads: dict[str, Any] = {"num_threads": min(count, len(usable_cores()))}
    return AtariVectorEnv(num_envs=count, **threads | dict(options) | _FIXED)
