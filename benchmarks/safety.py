"""How often each scheme of policy iteration makes the policy worse, with an imperfect critic."""

import argparse
from functools import partial
from itertools import islice

import numpy as np
from scipy import stats
from tables import markdown, publish

from anps import exact

_MDPS, _UPDATES, _ROUNDS, _SAMPLES, _NOISE = 300, 20, 8, 100, 1.0

# With a threshold of 0 every commit takes `max_hold` rounds, so all schemes get the same data.
_SCHEMES = {
    "Approximate policy iteration": partial(exact.policy_iteration, rounds=_ROUNDS),
    "Conservative, step 0.1": partial(
        exact.policy_iteration, rounds=_ROUNDS, improve=exact.conservative(0.1)
    ),
    "SV-API, greedy step": partial(exact.stable_value_iteration, threshold=0, max_hold=_ROUNDS),
    "SV-API, step 0.1": partial(
        exact.stable_value_iteration, threshold=0, max_hold=_ROUNDS, improve=exact.conservative(0.1)
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--publish", action="store_true", help="Write the table into the docs.")
    arguments = parser.parse_args()
    rows = []
    for name, scheme in _SCHEMES.items():
        trials = [_trial(scheme, seed) for seed in range(_MDPS)]
        rows.append({"Scheme": name} | {k: _mean([t[k] for t in trials]) for k in trials[0]})
    print(markdown(rows))
    if arguments.publish:
        publish("safety", markdown(rows))


def _trial(scheme: partial, seed: int) -> dict[str, float]:
    random = np.random.default_rng(seed)
    mdp = exact.random_mdp(random)
    updates = list(islice(scheme(mdp, exact.NoisyCritic(random, _NOISE, _SAMPLES)), _UPDATES))
    floor, ceiling = map(mdp.start_value, (mdp.uniform_policy(), mdp.optimal_policy()))
    changes = (
        np.array([u.improvement.actual for u in updates]) / (1 - mdp.gamma) / (ceiling - floor)
    )
    return {
        "Updates that are worse, %": 100 * (changes < -1e-9).mean(),
        "Worst fall, %": -100 * min(changes.min(), 0),
        "Final score, %": 100 * changes.sum(),
        "TV(μ, d′), %": 100 * np.mean([u.improvement.mismatch for u in updates]),
    }


def _mean(values: list[float]) -> str:
    return f"{np.mean(values):.1f} ± {1.96 * stats.sem(values):.1f}"


if __name__ == "__main__":
    main()
