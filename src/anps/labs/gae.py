"""Advantage estimators against the exact advantage, and what a baseline does to a gradient."""

from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from anps.exact import MDP, random_mdp
from anps.exact.mdp import Table
from anps.labs.result import Findings, grid
from anps.labs.walks import advantages, exact_gradient, score_terms, walk
from anps.maths.returns import gae, n_step_returns, td_residuals

_GAMMA, _HORIZON, _REPEATS, _GRADIENT_SAMPLES = 0.95, 128, 200, 20_000
_CRITIC_ERRORS = (0.0, 0.5, 2.0)
_SWEEPS: dict[str, list[Any]] = {
    "lambda": [0.0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 1.0],
    "n": [1, 2, 4, 8, 16, 32, 64],
    "gamma": [0.0, 0.2, 0.4, 0.6, 0.8, 0.9, _GAMMA],
}
_LABELS = {"lambda": "λ", "n": "n", "gamma": "the estimator's γ"}
_PARTS = {"bias": "Squared bias", "variance": "Variance", "error": "Their sum"}


def run(seed: int) -> Findings:
    random = np.random.default_rng(seed)
    mdp = random_mdp(random, gamma=_GAMMA)
    policy = random.dirichlet(np.full(4, 2.0), len(mdp.start))
    sweeps, gradients = _sweep(mdp, policy, random), _baselines(mdp, policy, random)
    tables = {
        "The setting with the least error": _best(sweeps),
        "The policy gradient": [
            {
                "Baseline": name,
                "Variance": f"{each['variance']:.3g}",
                "Mean's distance from the exact gradient, in standard errors": f"{each['gap']:.2f}",
            }
            for name, each in gradients.items()
        ],
    }
    notes = [
        f"On a random MDP with γ = {_GAMMA}, each estimator is compared with the exact advantage "
        "of every state and action. The critic is the true value plus fixed noise. Bias that is "
        "the same for all of a state's actions is left out, since it does not bias a gradient.",
        "A small λ or n trusts the critic: a good one gives little variance, and a poor one gives "
        "bias and its own noise. A large one trusts the rewards: no bias, and all their variance. "
        "So the best λ or n grows with the critic's error.",
        "A γ below the task's own also trades variance for bias. It is shown at λ = 1, where the "
        "critic makes no difference and the three lines coincide.",
        "A baseline leaves the gradient's mean where it was, about one standard error from the "
        "exact gradient, and removes most of its variance.",
    ]
    data = {"sweeps": sweeps, "gradients": gradients}
    return Findings("Advantage estimates", tables, notes, {"gae": _draw(sweeps)}, data)


def _sweep(mdp: MDP, policy: Table, random: np.random.Generator) -> dict[str, Any]:
    """By setting, then by the critic's error: each part of the error at each value."""
    first = np.indices(policy.shape).reshape(2, -1).repeat(_REPEATS, axis=1)
    walks = walk(mdp, policy, random, (_HORIZON, first.shape[1]), (first[0], first[1]))
    noise, exact = random.standard_normal(len(policy)), advantages(mdp, policy)
    results: dict[str, Any] = {name: {} for name in _SWEEPS}
    for size in _CRITIC_ERRORS:
        critic = (mdp.values(policy) + size * noise / noise.std()).astype(np.float32)
        steps = walks.rewards, critic[walks.states], critic[walks.next_states], walks.never
        for name, values in _SWEEPS.items():
            estimates = [_ESTIMATORS[name](steps, value) for value in values]
            errors = [_errors(np.reshape(x, (*exact.shape, -1)), exact, policy) for x in estimates]
            results[name][str(size)] = dict(zip(_PARTS, np.array(errors).T.tolist(), strict=True))
    return results


@jax.jit
def _first_gae(steps: tuple[Any, Any, Any, Any], gamma: float, lam: float) -> Any:
    return gae(td_residuals(*steps, gamma), steps[-1], gamma, lam)[0]


@partial(jax.jit, static_argnums=1)
def _first_n_step(steps: tuple[Any, Any, Any, Any], n: int) -> Any:
    rewards, values, next_values, never = (x[:n] for x in steps)
    return n_step_returns(rewards, next_values, never, never, _GAMMA, n)[0] - values[0]


_ESTIMATORS: dict[str, Any] = {
    "lambda": lambda steps, lam: _first_gae(steps, _GAMMA, lam),
    "n": _first_n_step,
    "gamma": lambda steps, gamma: _first_gae(steps, gamma, 1.0),
}


def _errors(
    estimates: Float[np.ndarray, "states actions repeats"], exact: Table, policy: Table
) -> tuple[float, float, float]:
    gaps, variance = estimates.mean(axis=2) - exact, estimates.var(axis=2, ddof=1).mean()
    gaps -= (policy * gaps).sum(axis=1, keepdims=True)
    bias = max(0.0, np.square(gaps).mean() - variance / _REPEATS)  # Less the means' own noise.
    return bias, variance, bias + variance


def _baselines(mdp: MDP, policy: Table, random: np.random.Generator) -> dict[str, Any]:
    picks = random.choice(policy.size, _GRADIENT_SAMPLES, p=mdp.occupancy(policy).ravel())
    states, actions = np.divmod(picks, policy.shape[1])
    walks = walk(mdp, policy, random, (_HORIZON, _GRADIENT_SAMPLES), (states, actions))
    values = mdp.values(policy)
    returns = walks.returns(_GAMMA, values[walks.next_states].astype(np.float32))[0]

    def measure(baseline: Any) -> dict[str, float]:
        mean, variance = score_terms(policy, states, actions, returns - baseline)
        gap = np.linalg.norm(mean - exact_gradient(mdp, policy))
        return {"variance": variance, "gap": float(gap / np.sqrt(variance / len(returns)))}

    return {"none": measure(0), "the state's value": measure(values[states])}


def _best(sweeps: dict[str, Any]) -> list[dict[str, str]]:
    return [
        {"Critic's error": size}
        | {_LABELS[x]: str(_SWEEPS[x][np.argmin(sweeps[x][size]["error"])]) for x in _SWEEPS}
        for size in sweeps["lambda"]
    ]


def _draw(sweeps: dict[str, Any]) -> Figure:
    figure, panels = grid("Error against the exact advantage", 3, 3, (3.2, 2.3), sharex="col")
    for column, (name, by_size) in zip(panels.T, sweeps.items(), strict=True):
        for panel, (part, title) in zip(column, _PARTS.items(), strict=True):
            for size, each in by_size.items():
                panel.plot(_SWEEPS[name], each[part], marker=".", label=f"critic's error {size}")
            panel.set(ylabel=title, xscale="log" if name == "n" else "linear")
        column[-1].set_xlabel(_LABELS[name])
    panels[0, 0].legend()
    return figure
