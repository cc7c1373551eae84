"""MuJoCo Playground, whose environments have Brax's interface."""

from collections.abc import Mapping
from typing import Any

from mujoco_playground import registry

from anps.envs import brax_suite
from anps.envs.mujoco_notices import mujoco_notices_logged
from anps.envs.protocols import DeviceSource
from anps.errors import UsageError


def from_id(name: str, env_id: str, kwargs: Mapping[str, Any]) -> DeviceSource:
    """Keywords override the task's configuration."""
    with mujoco_notices_logged():
        # Playground's default, Warp, needs a GPU to be of use.
        env = registry.load(env_id, config_overrides={"impl": "jax", **kwargs})
    if env._config.get("action_repeat", 1) != 1:
        raise UsageError("anps does not repeat Playground's actions. Lengthen ctrl_dt instead.")
    return brax_suite.from_instance(name, env, {})


def registered_ids() -> list[str]:
    return list(registry.ALL_ENVS)
