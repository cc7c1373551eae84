"""Estimating one policy's return from another's episodes, as the two policies part."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from anps.exact import MDP, random_mdp
from anps.exact.mdp import Table
from anps.labs.result import Findings, grid
from anps.labs.walks import walk
from anps.maths.importance import effective_sample_size, estimates, weigh

_HORIZON, _EPISODES, _DATASETS = 8, 100, 1000
_MIXES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)


def run(seed: int) -> Findings:
    random = np.random.default_rng(seed)
    mdp = random_mdp(random, states=10)
    target = 0.8 * mdp.optimal_policy() + 0.2 * mdp.uniform_policy()
    exact = _exact_return(mdp, target)
    behaviours = [(1 - mix) * target + mix * mdp.uniform_policy() for mix in _MIXES]
    rows = [_measure(mdp, target, behaviour, exact, random) for behaviour in behaviours]
    tables = {
        title: [
            {"Total variation": f"{row['distance']:.2f}"}
            | {name.replace("_", "-"): f"{x:.3f}" for name, x in row[part].items()}
            | ({"Effective episodes": f"{row['effective']:.0f}"} if part == "deviation" else {})
            for row in rows
        ]
        for title, part in {"Bias": "bias", "Standard deviation": "deviation"}.items()
    }
    notes = [
        f"The target policy's exact return over {_HORIZON} steps is {exact:.3f}. Each row "
        f"estimates it from {_EPISODES} episodes of a behaviour policy, {_DATASETS:,} times over.",
        "The plain average is the behaviour policy's return, so its bias grows as the policies "
        "part, and no amount of data removes it.",
        "Weighting each episode by how much likelier the target was to play it removes the bias. "
        "But a weight is a product over steps, so a few episodes come to carry the estimate, and "
        "its variance grows fast.",
        "Per-decision weights leave out the actions after each reward, which lowers the variance. "
        "Dividing by the sum of the weights lowers it far more, for a small bias.",
    ]
    figures = {"importance-sampling": _draw(rows)}
    return Findings("Importance sampling", tables, notes, figures, {"exact": exact, "rows": rows})


def _exact_return(mdp: MDP, policy: Table) -> float:
    values = np.zeros(len(policy))
    for _ in range(_HORIZON):
        values = (policy * (mdp.rewards + mdp.transitions @ values)).sum(axis=1)
    return float(mdp.start @ values)


def _measure(
    mdp: MDP, target: Table, behaviour: Table, exact: float, random: np.random.Generator
) -> dict[str, Any]:
    walks = walk(mdp, behaviour, random, (_HORIZON, _DATASETS * _EPISODES))
    log_ratios = np.log(target / behaviour)[walks.states, walks.actions]
    shape = (_DATASETS, _EPISODES, _HORIZON)
    episodes = weigh(log_ratios.T.reshape(shape), walks.rewards.T.reshape(shape), 1.0)
    found = {"plain": episodes.total.mean(axis=1)} | estimates(episodes)
    return {
        "distance": float(np.abs(target - behaviour).sum(axis=1).mean() / 2),
        "bias": {name: float(x.mean() - exact) for name, x in found.items()},
        "deviation": {name: float(x.std()) for name, x in found.items()},
        "effective": float(effective_sample_size(episodes).mean()),
    }


def _draw(rows: list[dict[str, Any]]) -> Figure:
    figure, ((bias, spread, size),) = grid("As the policies part", 1, 3, (3.4, 3.0))
    distances = [row["distance"] for row in rows]
    for name in rows[0]["bias"]:
        for panel, part in ((bias, "bias"), (spread, "deviation")):
            values = [row[part][name] for row in rows]
            panel.plot(distances, values, marker=".", label=name.replace("_", "-"))
    size.plot(distances, [row["effective"] for row in rows], "k", marker=".")
    titles = "Bias", "Standard deviation", f"Effective episodes, of {_EPISODES}"
    for panel, title in zip((bias, spread, size), titles, strict=True):
        panel.set(title=title, xlabel="total variation between the policies")
    bias.legend()
    return figure
