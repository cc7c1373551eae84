"""SARSA and Q-learning on the cliff of Sutton and Barto's Example 6.6."""

from typing import Any

import gymnasium
import numpy as np
from matplotlib.figure import Figure

from anps.exact import MDP, greedy
from anps.exact.mdp import Table
from anps.labs.result import Findings, grid
from anps.runs.results import Run
from anps.runs.start import train

_ENV, _ROWS, _COLUMNS = "CliffWalking-v1", 4, 12
_EPSILON, _SEEDS, _BINS = 0.1, 3, 25
_SETTINGS: dict[str, Any] = {
    "steps": 50_000,
    "num_envs": 8,
    "rollout_steps": 8,
    "gamma": 1.0,
    "learning_rate": 0.5,
    "epsilon_start": _EPSILON,
    "epsilon_end": _EPSILON,
    "eval_every": 10**9,
    "eval_episodes": 1,
    "processes": 1,
}


def run(seed: int) -> Findings:
    mdp = _model()
    data: dict[str, Any] = {
        algo: _measure(mdp, [train(_ENV, algo, seed=seed + n, **_SETTINGS) for n in range(_SEEDS)])
        for algo in ("sarsa", "q-learning")
    }
    best = {
        "exploring": _best_while_exploring(mdp),
        "greedy": mdp.start_value(mdp.optimal_policy()),
    }
    rows = [
        {
            "Policy": name,
            "Return while exploring": f"{np.mean(each['exploring']):.1f}",
            "Return when greedy": f"{np.mean(each['greedy']):.1f}",
        }
        for name, each in (data | {"the best possible": best}).items()
    ]
    notes = [
        f"Each step costs 1, and a fall costs 100. Both learners act at random {_EPSILON:.0%} of "
        f"the time. The returns are exact, for the learned tables, and means over {_SEEDS} seeds.",
        "Q-learning learns the values of the greedy policy, which never slips, so it takes the "
        "edge and keeps falling off while it explores.",
        "SARSA learns the values of the policy that it follows, slips included. It takes a longer, "
        "safer path, and so earns more while exploring and less once exploration is turned off.",
    ]
    figure = _draw(data, best["exploring"])
    return Findings(
        "The cliff", {"Exact returns": rows}, notes, {"cliff": figure}, data | {"best": best}
    )


def _model() -> MDP:
    """From the environment's own table of transitions."""
    env: Any = gymnasium.make(_ENV).unwrapped
    states = len(env.P)
    transitions, rewards = np.zeros((states, 4, states)), np.zeros((states, 4))
    for state, action in np.ndindex(states - 1, 4):
        ((_, reached, rewards[state, action], _),) = env.P[state][action]
        transitions[state, action, reached] = 1
    transitions[-1, :, -1] = 1
    return MDP(transitions, rewards, env.initial_state_distrib, 1 - 1e-9)


def _exploring(policy: Table) -> Table:
    return (1 - _EPSILON) * policy + _EPSILON / policy.shape[1]


def _best_while_exploring(mdp: MDP) -> float:
    policy = mdp.uniform_policy()
    for _ in range(len(policy)):
        policy = _exploring(greedy(policy, mdp.action_values(policy)))
    return mdp.start_value(policy)


def _measure(mdp: MDP, runs: list[Run]) -> dict[str, Any]:
    policies = [np.eye(4)[run.policy.act(np.arange(len(mdp.start)))] for run in runs]
    return {
        "exploring": [mdp.start_value(_exploring(policy)) for policy in policies],
        "greedy": [mdp.start_value(policy) for policy in policies],
        "paths": [_path(mdp, policy) for policy in policies],
        "curve": _curve(runs),
    }


def _path(mdp: MDP, policy: Table) -> list[tuple[int, int]]:
    """The (row, column) of each square on the greedy way."""
    states = [int(mdp.start.argmax())]
    while not mdp.is_terminal[states[-1]] and len(states) < len(policy):
        states.append(int((policy[states[-1]] @ mdp.transitions[states[-1]]).argmax()))
    return [divmod(state, _COLUMNS) for state in states]


def _curve(runs: list[Run]) -> list[float]:
    """The mean return of the training episodes that ended in each stretch of the runs."""
    counts = sum(run.metrics["episodes"] for run in runs)
    totals = sum(np.nan_to_num(x.metrics["behaviour_return"]) * x.metrics["episodes"] for x in runs)
    stretches = zip(np.array_split(totals, _BINS), np.array_split(counts, _BINS), strict=True)
    return [float(total.sum() / max(1, count.sum())) for total, count in stretches]


def _draw(data: dict[str, Any], best: float) -> Figure:
    figure, ((paths, curves),) = grid("The cliff", 1, 2, (5.0, 3.0))
    ground = np.zeros((_ROWS, _COLUMNS))
    ground[-1, 1:-1] = 1
    paths.imshow(ground, cmap="Greys", vmax=1.5)
    paths.set(title="Greedy paths, from left to right", xticks=[], yticks=[])
    steps = (np.arange(_BINS) + 0.5) * _SETTINGS["steps"] / _BINS
    for index, (algo, each) in enumerate(data.items()):
        for number, path in enumerate(each["paths"]):
            rows, columns = np.array(path).T + 0.07 * (number + _SEEDS * index - _SEEDS + 0.5)
            paths.plot(columns, rows, f"C{index}")
        curves.plot(steps, each["curve"], f"C{index}", label=algo)
    curves.axhline(best, color="grey", linestyle="--", label="the best possible")
    curves.set(title="Return while exploring", xlabel="steps", ylim=(-100, 0))
    curves.legend(loc="lower right")
    return figure
