"""The settings that `tune` searches, and the range of each."""

from collections.abc import Mapping
from typing import Any

from anps.settings.algorithms import Kind

# (low, high), searched on a log scale. For γ and λ, these are of the distance from 1.
_REALS = {
    "learning_rate": (3e-5, 1e-2),
    "entropy_coef": (1e-4, 0.2),
    "clip": (0.1, 0.4),
    "gamma": (1e-3, 0.2),
    "gae_lambda": (0.01, 0.5),
    "epsilon_end": (0.005, 0.2),
    "exploration_fraction": (0.05, 0.8),
    "action_noise": (0.03, 0.5),
    "tau": (0.002, 0.05),
    "conservative_coef": (0.03, 10.0),
    "cloning_coef": (0.01, 10.0),
}
_NEAR_ONE = {"gamma", "gae_lambda"}
_TABLE_RATES = (0.01, 1.0)
_CHOICES = {
    "epochs": [2, 4, 8, 16],
    "minibatches": [2, 4, 8, 16],
    "batch_size": [32, 64, 128, 256],
    "n_step": [1, 3, 5],
    "target_every": [100, 500, 2000, 8000],
}
_EXPLORING = {"epsilon_end", "exploration_fraction", "action_noise"}
_FOR_DATA = {"conservative_coef", "cloning_coef"}


def searchable(settings: Mapping[str, Any]) -> list[str]:
    """Those that make a difference to a run with these settings."""
    idle = _EXPLORING if "data" in settings else _FOR_DATA
    if settings["algo"] == "bc":  # They bear only on its critic.
        idle = idle | {"gamma", "n_step"}
    return [name for name in (*_REALS, *_CHOICES) if name in settings and name not in idle]


def suggest_settings(trial: Any, names: list[str], kind: Kind) -> dict[str, Any]:
    ranges = _REALS | ({"learning_rate": _TABLE_RATES} if kind == "table" else {})

    def one(name: str) -> Any:
        if name in _CHOICES:
            return trial.suggest_categorical(name, _CHOICES[name])
        value = float(f"{trial.suggest_float(name, *ranges[name], log=True):.2g}")
        return round(1 - value, 6) if name in _NEAR_ONE else value

    return {name: one(name) for name in names}
