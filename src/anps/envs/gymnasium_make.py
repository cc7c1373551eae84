"""`gymnasium.make`, without the side effects that training does not want."""

from collections.abc import Mapping
from contextlib import nullcontext
from importlib.util import find_spec
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from anps.envs.mujoco_notices import mujoco_notices_logged


def make_registered(env: str | EnvSpec, kwargs: Mapping[str, Any]) -> gymnasium.Env:
    spec = gymnasium.registry.get(env) if isinstance(env, str) else env
    is_mujoco = spec and str(spec.entry_point).startswith("gymnasium.envs.mujoco")
    with mujoco_notices_logged() if is_mujoco and find_spec("mujoco") else nullcontext():
        # anps checks every step itself, so Gymnasium's checker would only repeat the work.
        return gymnasium.make(env, **{"disable_env_checker": True, **kwargs})
