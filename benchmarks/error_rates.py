"""How often the verified gate's test passes a candidate, on finite MDPs with known values."""

import argparse

import numpy as np
from tables import markdown, publish

from anps.algos.verified import Finding, finding_of
from anps.exact import MDP, random_mdp
from anps.maths.paired import mean_gain
from anps.settings.on_policy import SVPPOSettings

_MDPS, _TESTS, _HORIZON, _EPISODES = 200, 50, 30, (8, 32, 128)
_RISK = SVPPOSettings().test_risk
_DISASTER = 0.02


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--publish", action="store_true", help="Write the table into the docs.")
    arguments = parser.parse_args()
    passes: dict[str, dict[int, list[bool]]] = {}
    for seed in range(_MDPS):
        for case, differences in _cases(np.random.default_rng(seed)).items():
            for count in _EPISODES:
                findings = (finding_of(mean_gain(test[:count], _RISK)) for test in differences)
                tally = passes.setdefault(case, {}).setdefault(count, [])
                tally += [finding is Finding.BETTER for finding in findings]
    rows = [
        {"The candidate is": case} | {f"{n} episodes": f"{np.mean(x):.1%}" for n, x in by.items()}
        for case, by in passes.items()
    ]
    print(markdown(rows))
    if arguments.publish:
        publish("error-rates", markdown(rows))


def _cases(random: np.random.Generator) -> dict[str, np.ndarray]:
    """Paired differences in return, with axes (test, episode), for two random policies."""
    mdp = random_mdp(random)
    states, actions = mdp.rewards.shape
    one = random.integers(actions, size=states)
    other = np.where(random.random(states) < 0.3, random.integers(actions, size=states), one)
    other[0] = (one[0] + 1) % actions
    worse, better = sorted([one, other], key=lambda policy: _expected_return(mdp, policy))
    chance = random.random((_HORIZON, _TESTS, max(_EPISODES)))
    gains = _returns(mdp, better, chance) - _returns(mdp, worse, chance)
    true_gain = _expected_return(mdp, better) - _expected_return(mdp, worse)
    # As if the candidate's first action cost its whole gain: always, or all at once and rarely.
    level = (gains - true_gain) * random.choice([-1, 1])
    disasters = (random.random(gains.shape) < _DISASTER) * true_gain / _DISASTER
    return {
        "Worse": -gains,
        "Exactly as good": level,
        f"Exactly as good, with a disaster in {_DISASTER:.0%} of episodes": gains - disasters,
        "Better": gains,
    }


def _expected_return(mdp: MDP, policy: np.ndarray) -> float:
    taken, values = (np.arange(len(policy)), policy), np.zeros(len(policy))
    for _ in range(_HORIZON):
        values = mdp.rewards[taken] + mdp.transitions[taken] @ values
    return float(mdp.start @ values)


def _returns(mdp: MDP, policy: np.ndarray, chance: np.ndarray) -> np.ndarray:
    state, total = np.full(chance.shape[1:], mdp.start.argmax()), np.zeros(chance.shape[1:])
    thresholds = mdp.transitions.cumsum(axis=-1)[..., :-1]
    for draws in chance:
        total += mdp.rewards[state, policy[state]]
        state = (draws[..., None] > thresholds[state, policy[state]]).sum(axis=-1)
    return total


if __name__ == "__main__":
    main()
