"""The exact bias of each estimator of π's advantages from β's data, on Four Rooms."""

import argparse

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax
from tables import markdown, publish

from anps.envs.four_rooms import FourRooms
from anps.exact import MDP

_GAMMA, _LAMBDA, _OVERLAPS = 0.99, 0.95, (0.93, 0.8)
_CRITIC_ERROR, _DRAWS = 0.1, 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--publish", action="store_true", help="Write the table into the docs.")
    arguments = parser.parse_args()
    mdp = FourRooms().model(_GAMMA)
    target = _improved(mdp, mdp.uniform_policy(), overlap=0.85)
    rows: dict[str, dict[str, str]] = {}
    for overlap in _OVERLAPS:
        behaviour = _improved(mdp, target, overlap)
        truth = _advantages(mdp, target)
        weights = mdp.occupancy(behaviour) * ~mdp.is_terminal[:, None]
        for critic, error in (("exact", 0), ("noisy", _CRITIC_ERROR)):
            draws = [_expected(mdp, target, behaviour, error, seed) for seed in range(_DRAWS)]
            for name in draws[0]:
                bias = np.mean([_size(each[name] - truth, behaviour, weights) for each in draws])
                share = bias / _size(truth, behaviour, weights)
                row = rows.setdefault(name, {"Estimator": name})
                row[f"Overlap {overlap}, {critic} critic"] = f"{share:.0%}"
    table = markdown(list(rows.values()))
    print(table)
    if arguments.publish:
        publish("estimators", table)


def _advantages(mdp: MDP, policy: np.ndarray) -> np.ndarray:
    return mdp.action_values(policy) - mdp.values(policy)[:, None]


def _improved(mdp: MDP, policy: np.ndarray, overlap: float) -> np.ndarray:
    """A step along the true advantages, of the length that leaves this overlap."""

    def stepped(log_length: float) -> np.ndarray:
        return softmax(np.log(policy) + np.exp(log_length) * _advantages(mdp, policy), axis=1)

    def excess(log_length: float) -> float:
        return _overlap(mdp, policy, stepped(log_length)) - overlap

    return stepped(brentq(excess, -5, 8))


def _overlap(mdp: MDP, target: np.ndarray, behaviour: np.ndarray) -> float:
    visits = mdp.occupancy(behaviour).sum(axis=1) * ~mdp.is_terminal
    return float(np.average(np.minimum(target, behaviour).sum(axis=1), weights=visits))


def _expected(
    mdp: MDP, target: np.ndarray, behaviour: np.ndarray, error: float, seed: int
) -> dict[str, np.ndarray]:
    """E[Â | s, a], when each of the critic's values is off by about this share of itself."""
    random, true_q = np.random.default_rng(seed), mdp.action_values(target)
    v = mdp.values(target) * (1 + error * random.normal(size=len(target)))
    advantages = _advantages(mdp, target) * (1 + error * random.normal(size=true_q.shape))
    advantages -= (target * advantages).sum(axis=1, keepdims=True)
    residuals = mdp.rewards + mdp.gamma * mdp.transitions @ v - v[:, None]
    capped = np.minimum(1, target / behaviour)
    raised = min(1, _LAMBDA / _overlap(mdp, target, behaviour))

    def summed(terms: np.ndarray, now: np.ndarray | float, then: np.ndarray | float) -> np.ndarray:
        """x(s, a) = terms + γ·now(s, a)·E[then(s′, a′)·x(s′, a′)], solved over states."""
        onward = mdp.gamma * np.broadcast_to(now, terms.shape)[..., None] * mdp.transitions
        chain = np.einsum("sa,sat->st", behaviour * then, onward)
        later = np.linalg.solve(np.eye(len(chain)) - chain, (behaviour * then * terms).sum(axis=1))
        return terms + onward @ later

    head = advantages + summed(residuals - advantages, _LAMBDA, capped)
    return {
        "cₜ, as printed": summed(residuals, _LAMBDA * capped, 1),
        "cₜ₊₁, as in Retrace": summed(residuals, _LAMBDA, capped),
        "cₜ₊₁, λ raised to suit the overlap": summed(residuals, raised, capped),
        "cₜ₊₁, with an action-value head": head,
        "Ratios with no cap": summed(residuals, _LAMBDA, target / behaviour),
        "No ratios": summed(residuals, _LAMBDA, 1),
    }


def _size(table: np.ndarray, policy: np.ndarray, weights: np.ndarray) -> float:
    """The root mean square, less each state's mean, which can't steer a policy."""
    centred = table - (policy * table).sum(axis=1, keepdims=True)
    return float(np.sqrt(np.average(centred**2, weights=weights)))


if __name__ == "__main__":
    main()
