"""REINFORCE (Williams, 1992): the policy gradient from Monte Carlo returns.

The critic is the baseline, if there is one. It also stands in for the rest of an episode that a
time limit or the rollout's end has cut short, since dropping those would favour short episodes.
"""

from anps.algos.a2c import A2C
from anps.algos.rollouts import PerStep, next_values_of, values_of
from anps.envs.protocols import Transition
from anps.maths.returns import monte_carlo_returns
from anps.networks.agent import Agent
from anps.settings.on_policy import ReinforceSettings


class Reinforce(A2C):
    settings: ReinforceSettings

    def estimate(self, agent: Agent, rollout: Transition) -> tuple[PerStep, PerStep]:
        values = values_of(agent, rollout)
        returns = monte_carlo_returns(
            rollout.reward,
            next_values_of(agent, rollout, values),
            rollout.terminated,
            rollout.ended,
            self.settings.gamma,
        )
        return returns - values if self.settings.baseline else returns, returns
