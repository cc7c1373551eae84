"""What old data does to a policy gradient, to PPO and to Q-learning."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import softmax

from anps.exact import MDP, random_mdp
from anps.labs import table_learners as learners
from anps.labs.result import Findings, grid
from anps.labs.walks import advantages, exact_gradient, score_terms, walk

_AGES = (0, 1, 2, 4, 8)
_LARGE_BATCH = (60, 10_000)
_SEEDS, _ROUNDS, _MANY_PASSES = 20, 30, 200
_STEP_SIZES = (1.0, 3.0, 10.0, 30.0, 100.0)
_DIALS = {
    "policy gradient": _STEP_SIZES,
    "PPO": _STEP_SIZES,
    "Q-learning": (0.05, 0.1, 0.2, 0.5, 1.0),
}
_ROUND_STEPS = learners.ROUND[0] * learners.ROUND[1]


def run(seed: int) -> Findings:
    random = np.random.default_rng(seed)
    mdp = random_mdp(random, states=10, gamma=0.8)
    data = {
        "ages": _by_age(mdp, random),
        "drift": _drift(mdp, random),
        "efficiency": {method: _efficiency(mdp, method, random) for method in _DIALS},
    }
    notes = [
        "A policy gradient assumes that the data is the current policy's. On older trajectories "
        "its estimate points elsewhere, however many there are. Q-learning's target does not "
        "depend on who acted, so it finds the best policy from data of any age.",
        "Reusing a batch makes it stale too. Without clipping, each pass takes the policy further "
        "from the one that collected it. With clipping, a sample stops pushing once its ratio has "
        "moved by 0.2, and the drift levels off.",
        "So Q-learning can replay all that it has seen, and needs the fewest steps. Each method's "
        f"step size or ε is the best of five on {_SEEDS} seeds, and is reported on as many others.",
        "Scores are exact, for greedy policies, from 0% for the uniform policy to 100% for the "
        "optimal one. This is a table on a random MDP; with a network, see the deadly-triad lab.",
    ]
    return Findings("Stale data", _tables(data), notes, {"stale-data": _draw(data)}, data)


def _scores(mdp: MDP, policies: Any) -> np.ndarray:
    worst, best = map(mdp.start_value, (mdp.uniform_policy(), mdp.optimal_policy()))
    return (np.array([*map(mdp.start_value, policies)]) - worst) / (best - worst)


def _by_age(mdp: MDP, random: np.random.Generator) -> list[dict[str, float]]:
    """The policies are those of exact natural gradient ascent from the uniform one."""
    logits, history = np.zeros(mdp.rewards.shape), []
    for _ in range(max(_AGES) + 1):
        history.append(softmax(logits, axis=1))
        logits += 0.5 * advantages(mdp, history[-1])
    now, rows = history[-1], []
    exact, discounts = exact_gradient(mdp, now), mdp.gamma ** np.arange(_LARGE_BATCH[0])[:, None]
    for age in _AGES:
        walks = walk(mdp, history[-1 - age][None], random, _LARGE_BATCH)
        gains = (walks.returns(mdp.gamma) - mdp.values(now)[walks.states])[:, 0]
        weights = gains * discounts * (1 - mdp.gamma) * len(discounts)
        found, _ = score_terms(now, walks.states.ravel(), walks.actions.ravel(), weights.ravel())
        greedy = learners.ReplayedQ(mdp, 1).learn(walks, sweeps=100)
        error = float(np.linalg.norm(found - exact) / np.linalg.norm(exact))
        rows.append({"age": age, "gradient_error": error, "q_score": _scores(mdp, greedy).item()})
    return rows


def _drift(mdp: MDP, random: np.random.Generator) -> dict[str, list[float]]:
    """The mean total variation from the policy that collected the batch, after each pass."""
    logits = np.zeros((_SEEDS, *mdp.rewards.shape))
    walks = walk(mdp, softmax(logits, axis=-1), random, learners.ROUND)

    def distances(clip: float) -> list[float]:
        moved = learners.after_each_pass(
            logits, walks, mdp.gamma, np.full(_SEEDS, 3.0), clip, _MANY_PASSES
        )
        gaps = np.abs(softmax(moved, axis=-1) - mdp.uniform_policy()).sum(axis=-1) / 2
        return gaps.mean(axis=(0, 2)).tolist()

    return {"no clipping": distances(np.inf), "clipped": distances(learners.CLIP)}


def _efficiency(mdp: MDP, method: str, random: np.random.Generator) -> dict[str, Any]:
    def curves(dials: np.ndarray) -> np.ndarray:
        rounds = learners.learn_online(mdp, method, dials, _ROUNDS, random)
        return np.array([_scores(mdp, policies) for policies in rounds])

    tried = curves(np.repeat(_DIALS[method], _SEEDS)).reshape(_ROUNDS, -1, _SEEDS)
    dial = _DIALS[method][tried.mean(axis=(0, 2)).argmax()]
    scores = curves(np.full(_SEEDS, dial))
    margins = 1.96 * scores.std(axis=1, ddof=1) / np.sqrt(_SEEDS)
    return {"dial": dial, "scores": scores.mean(axis=1).tolist(), "margins": margins.tolist()}


def _tables(data: dict[str, Any]) -> dict[str, list[dict[str, str]]]:
    return {
        "Learning from an older policy's trajectories": [
            {
                "Age, in updates": str(row["age"]),
                "The gradient's relative error": f"{row['gradient_error']:.0%}",
                "Q-learning's score": f"{row['q_score']:.0%}",
            }
            for row in data["ages"]
        ],
        "Total variation after passes over one batch": [
            {"Loss": name} | {str(n): f"{each[n - 1]:.2f}" for n in (1, 10, 50, _MANY_PASSES)}
            for name, each in data["drift"].items()
        ],
        "Score by environment steps": [
            {"Method": method}
            | {f"{n * _ROUND_STEPS:,}": _score_at(each, n - 1) for n in (1, 3, 10, _ROUNDS)}
            for method, each in data["efficiency"].items()
        ],
    }


def _score_at(curve: dict[str, Any], index: int) -> str:
    return f"{curve['scores'][index]:.0%} ± {curve['margins'][index]:.0%}"


def _draw(data: dict[str, Any]) -> Figure:
    figure, ((ages, drift, efficiency),) = grid("Stale data", 1, 3, (3.6, 3.0))
    for key, label in {
        "gradient_error": "gradient's error",
        "q_score": "Q-learning's score",
    }.items():
        ages.plot(_AGES, [row[key] for row in data["ages"]], marker=".", label=label)
    for name, distances in data["drift"].items():
        drift.plot(np.arange(_MANY_PASSES) + 1, distances, label=name)
    steps = (np.arange(_ROUNDS) + 1) * _ROUND_STEPS
    for method, each in data["efficiency"].items():
        scores, margins = np.array([each["scores"], each["margins"]])
        efficiency.plot(steps, scores, label=method)
        efficiency.fill_between(steps, scores - margins, scores + margins, alpha=0.2)
    ages.set(title="Old trajectories", xlabel="age, in updates")
    drift.set(title="Drift, in total variation", xlabel="passes over one batch")
    efficiency.set(title="Score, with 95% bands", xlabel="environment steps")
    for panel in (ages, drift, efficiency):
        panel.legend()
    return figure
