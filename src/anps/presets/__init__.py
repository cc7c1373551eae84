"""Defaults for each family of environments, and those that lie over them."""

import tomllib
from importlib.resources import files
from typing import Any

FAMILIES = {
    "discrete": "vector observations, Discrete actions",
    "tabular": "Discrete observations, Discrete actions",
    "continuous": "vector or Discrete observations, Box actions",
    "pixels": "image observations",
    "minatar": "gymnax's MinAtar games",
    "atari": "Atari games, from ALE or EnvPool",
    "brax": "Brax and MuJoCo Playground",
    "gridworld": "anps/FourRooms, with any layout",
}
PRESETS = {
    "default": "the defaults of the environment's family",
    "paper": "Stable Value PPO as the paper prints it, with settings like the paper's",
}
# With logged data a step is an update, and the environments serve only to evaluate.
_WITH_DATA = {
    "num_envs": 8,
    "rollout_steps": 25,
    "update_every": 1,
    "warmup_steps": 0,
}


def values(family: str, preset: str = "default") -> dict[str, Any]:
    """For PPO and its relatives. Each takes the settings that it has."""
    return _read(family) | _overlay(family, preset)


def algorithm_values(family: str, name: str, *, has_data: bool) -> dict[str, Any]:
    """For the algorithms whose own file is `name`."""
    table = _read(f"algorithms/{name}")
    with_data = _WITH_DATA | table.get("data", {}) if has_data else {}
    return _read(family) | _for_family(table, family) | with_data


def overlaid_names(family: str | None) -> set[str]:
    """The settings on which presets differ."""
    return {name for preset in PRESETS for name in _overlay(family, preset)}


def _overlay(family: str | None, preset: str) -> dict[str, Any]:
    return _for_family(_read(preset), family)


def _for_family(table: dict[str, Any], family: str | None) -> dict[str, Any]:
    """A file's settings for every family, then those in its table for this one."""
    common = {name: value for name, value in table.items() if not isinstance(value, dict)}
    return common | table.get(family or "", {})


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__name__).joinpath(f"{name}.toml").read_text(encoding="utf-8"))
