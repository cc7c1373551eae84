"""Defaults for each family of environments, and the `paper` preset that can lie over them."""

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
    "paper": "Stable Value PPO as the paper prints it, laid over those defaults",
}


def values(family: str, preset: str = "default") -> dict[str, Any]:
    """The settings of all algorithms together; each algorithm takes the ones that it has."""
    return _read(family) | _overlay(family, preset)


def overlaid_names(family: str | None) -> set[str]:
    """The settings on which presets differ."""
    return {name for preset in PRESETS for name in _overlay(family, preset)}


def _overlay(family: str | None, preset: str) -> dict[str, Any]:
    """A preset's settings for every family, then those in its table for this one."""
    table = {} if preset == "default" else _read(preset)
    common = {name: value for name, value in table.items() if name not in FAMILIES}
    return common | table.get(family or "", {})


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__name__).joinpath(f"{name}.toml").read_text(encoding="utf-8"))
