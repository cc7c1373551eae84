"""The settings that `tune` searches, and the range of each."""

from collections.abc import Mapping
from typing import Any

# (low, high), searched on a log scale. For γ and λ, these are of the distance from 1.
_REALS = {
    "learning_rate": (3e-5, 1e-2),
    "entropy_coef": (1e-4, 0.2),
    "clip": (0.1, 0.4),
    "gamma": (1e-3, 0.2),
    "gae_lambda": (0.01, 0.5),
}
_NEAR_ONE = {"gamma", "gae_lambda"}
_CHOICES = {"epochs": [2, 4, 8, 16], "minibatches": [2, 4, 8, 16], "max_hold": [2, 4, 8]}


def searchable(settings: Mapping[str, Any]) -> list[str]:
    """Those that make a difference to a run with these settings."""
    idle = set() if settings.get("gate") == "dynamic" else {"max_hold"}
    return [name for name in (*_REALS, *_CHOICES) if name in settings and name not in idle]


def suggest_settings(trial: Any, names: list[str]) -> dict[str, Any]:
    def one(name: str) -> Any:
        if name in _CHOICES:
            return trial.suggest_categorical(name, _CHOICES[name])
        value = float(f"{trial.suggest_float(name, *_REALS[name], log=True):.2g}")
        return round(1 - value, 6) if name in _NEAR_ONE else value

    return {name: one(name) for name in names}
