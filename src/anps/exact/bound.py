"""How much an update improves a policy, and how much of that an imperfect critic can promise."""

from typing import NamedTuple

import numpy as np

from anps.exact.mdp import MDP, Table


class Improvement(NamedTuple):
    """With d′ the next policy's occupancy, q the critic, and μ the critic's training data.

    No critic is trained on the time after an episode's end, so d′ leaves that time out.
    """

    horizon: float
    """The discounted length of the next policy's episodes: 1 / (1 − γ) if they never end."""
    actual: float
    """(J(π′) − J(π)) / horizon. It equals `promised + surprise`."""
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
    goes_on = ~mdp.is_terminal[:, None]
    time = goes_on * mdp.occupancy(next_policy) / (1 - mdp.gamma)
    horizon = float(time.sum())
    visits, error = time / horizon, goes_on * (mdp.action_values(policy) - q)
    return Improvement(
        horizon=horizon,
        actual=(mdp.start_value(next_policy) - mdp.start_value(policy)) / horizon,
        promised=float((visits * (q - mdp.values(policy)[:, None])).sum()),
        surprise=float((visits * error).sum()),
        training_error=float((data * np.abs(error)).sum()),
        mismatch=float(np.abs(data - visits).sum() / 2),
        worst_error=float(np.abs(error).max()),
    )
