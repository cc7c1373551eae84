"""Baird's counterexample (1995), whole and with each of its three ingredients removed."""

from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from anps.labs.result import Findings, grid

_STATES, _GAMMA, _RATE, _UPDATES = 7, 0.95, 0.1, 10_000
_SHOWN = np.unique(np.geomspace(1, _UPDATES, 60).round().astype(int))
# Seven states share eight weights, and the last weight is part of every value.
_FEATURES = np.block([[2 * np.eye(6), np.zeros((6, 1)), np.ones((6, 1))], [np.zeros(6), 1, 2]])
_FIRST_WEIGHTS = np.array([1, 1, 1, 1, 1, 1, 10, 1.0])
# The target policy always moves to the last state. The behaviour policy visits all alike.
_TARGET_MOVES = np.tile(np.eye(_STATES)[-1], (_STATES, 1))
_BEHAVIOUR_VISITS = np.full(_STATES, 1 / _STATES)


def run(seed: int) -> Findings:
    """Every update is its exact expectation, so the seed has no effect."""
    table = np.eye(_STATES), _FEATURES @ _FIRST_WEIGHTS
    data = {
        "all three": _learn(_FEATURES, _FIRST_WEIGHTS, _TARGET_MOVES, _BEHAVIOUR_VISITS),
        "no function approximation": _learn(*table, _TARGET_MOVES, _BEHAVIOUR_VISITS),
        "no bootstrapping": _learn(_FEATURES, _FIRST_WEIGHTS, 0 * _TARGET_MOVES, _BEHAVIOUR_VISITS),
        "no off-policy data": _learn(_FEATURES, _FIRST_WEIGHTS, _TARGET_MOVES, _TARGET_MOVES[0]),
    }
    rows = [
        {
            "Ingredients": name,
            "Error at first": f"{each['first']:.3g}",
            "Error at the end": f"{each['errors'][-1]:.3g}",
            "Largest value at the end": f"{each['largest']:.3g}",
        }
        for name, each in data.items()
    ]
    notes = [
        "No reward is ever given, so every true value is 0, which the features can represent. The "
        "error is the root mean square over the states that are trained on.",
        "Shared weights raise the last state's value along with the others. Bootstrapping makes "
        "that value their target. Off-policy data rarely visits it to pull it back down. Together "
        "these feed on each other, and the values diverge.",
        "A table, Monte Carlo targets or the target policy's own data each break the loop. dqn, "
        "ddpg, td3 and sac have all three ingredients, which their target networks only slow down.",
    ]
    tables = {f"After {_UPDATES:,} updates": rows}
    return Findings("The deadly triad", tables, notes, {"deadly-triad": _draw(data)}, data)


def _learn(
    features: Float[np.ndarray, "states weights"],
    weights: Float[np.ndarray, " weights"],
    bootstrap: Float[np.ndarray, "states states"],
    visits: Float[np.ndarray, " states"],
) -> dict[str, Any]:
    """Semi-gradient updates towards γ·bootstrap·V. With no bootstrap, that is the return, 0."""
    errors_of = (_GAMMA * bootstrap - np.eye(_STATES)) @ features
    update = np.eye(len(weights)) + _RATE * (features.T * visits) @ errors_of
    values = np.array([features @ np.linalg.matrix_power(update, n) @ weights for n in _SHOWN])
    errors = np.sqrt(np.square(values) @ visits)
    first = float(np.sqrt(np.square(features @ weights) @ visits))
    return {"first": first, "errors": errors.tolist(), "largest": float(np.abs(values[-1]).max())}


def _draw(data: dict[str, Any]) -> Figure:
    figure, ((panel,),) = grid("Baird's counterexample", 1, 1, (5.5, 3.5))
    for name, each in data.items():
        panel.loglog(_SHOWN, each["errors"], label=name)
    panel.set(xlabel="updates", ylabel="error of the values", ylim=(1e-3, 1e6))
    panel.legend()
    return figure
