"""How much an update improves a policy, and how much of that an imperfect critic can promise."""

from typing import NamedTuple

import numpy as np

from anps.exact.mdp import MDP, Table


class Improvement(NamedTuple):
    """With d′ the next policy's occupancy, q the critic, and μ the critic's training data."""

    actual: float
    """(1 − γ)·(J(π′) − J(π)). It equals `promised + surprise`."""
    promised: float
    """E_d′[q − V^π]."""
    surprise: float
    """E_d′[Q^π − q]."""
    training_error: float
    """E_μ|Q^π − q|."""
    mismatch: float
    """TV(μ, d′), which sampling the next policy shrinks."""
    worst_error: float
    """max|Q^π − q|."""

    @property
    def bound(self) -> float:
        """At most `actual`. The update is safe if this is positive."""
        return self.promised - self.training_error - self.mismatch * self.worst_error


def improvement(mdp: MDP, policy: Table, next_policy: Table, q: Table, data: Table) -> Improvement:
    """`q` estimates the action values of `policy`, and was fitted on the distribution `data`."""
    visits, error = mdp.occupancy(next_policy), mdp.action_values(policy) - q
    return Improvement(
        actual=(1 - mdp.gamma) * (mdp.start_value(next_policy) - mdp.start_value(policy)),
        promised=float((visits * (q - mdp.values(policy)[:, None])).sum()),
        surprise=float((visits * error).sum()),
        training_error=float((data * np.abs(error)).sum()),
        mismatch=float(np.abs(data - visits).sum() / 2),
        worst_error=float(np.abs(error).max()),
    )
